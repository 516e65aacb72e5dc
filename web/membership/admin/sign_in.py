"""The Sign-in page: domains, single sign-on and SCIM. Each section has a module and a template of its own."""

from django.contrib import admin
from django.utils.translation import gettext_lazy as _

from accounts.models import Domain
from web.admin.pages import AdminPage
from web.admin.site import site
from web.membership.admin import domains, scim, single_sign_on


@admin.register(Domain, site=site)
class SignInAdmin(AdminPage):
    title = _("Sign-in")
    summary = _("Your email domains, single sign-on, two-factor and SCIM.")
    template = "admin/sign_in.html"
    contexts = [domains.context, single_sign_on.context, scim.context]
    posts = [*domains.POSTS, *single_sign_on.POSTS, *scim.POSTS]
