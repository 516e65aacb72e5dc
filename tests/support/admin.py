"""An admin's actions and invitations, through the admin pages."""

import re
from html import unescape

from tests.support.doors import PASSWORD, Pages

INVITE = "/admin/accounts/invitation/add/"


def act(owner, model, action, *ids):
    path = f"/admin/{model._meta.app_label}/{model._meta.model_name}/"
    return owner.pages.submit(path, action=action, _selected_action=list(ids), confirmed="")


def pk(model, **match):
    return model.objects.get(**match).pk


def invite(owner, addresses, role="member"):
    preview = owner.pages.submit(INVITE, addresses=addresses, role=role).text
    send = unescape(re.search('name="send" value="(.*?)"', preview)[1])
    return re.findall(r"/join/\w+/", owner.pages.submit(INVITE, addresses=addresses, role=role, send=send).text)


def join(site, link, name="Tom Berg"):
    visitor = Pages(site)
    visitor.get(link)
    visitor.submit("/accounts/signup/", name=name, email="other@example.com", password1=PASSWORD)
    return visitor
