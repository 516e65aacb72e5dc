"""Every form is sent twice, and from a stale page. A form or POST route with no row in `every_form` fails."""

import re
import traceback
from types import SimpleNamespace
from unittest import mock
from urllib.parse import urlsplit

from django import forms
from django.apps import apps
from django.urls import URLResolver, get_resolver, resolve

from accounts.models import Person
from tests.support.every_form import RETENTION, TABLE, Act, Edit, filled, open_tab
from tests.support.filling import form_in, form_on
from web.admin.site import site as admin_site
from web.forms.stale import NoticesChanges

# Audit's filters are sent by GET. The last two are single sign-on's, and are sent in its tests.
NEVER_POSTED = {"Filters", "LineFilters", "EventFilters", "SetPassword", "WhatIfForm", "WorkEmailForm"}
# How the routes that need no row begin, and why.
NO_ROW = {
    "admin/": "admin's forms and actions are listed from its registry",
    "accounts/sso/": "it only leads to the provider, whose answer works once",
    "audit/$": "it only reads the record, and a reload must read it again",
    r"api/|identity/o/api/|claude-code/|slack/|.?scim/|.{1,2}well-known/|metrics": "for programs",
    "for-agents|(partners/)?join/|accounts/2fa/recovery-codes/$": "it only shows a page",
    r"accounts/(\(\?:)?(email/|confirm-email/|reauthenticate/code/|login/code/|password/set/)": "it only redirects",
}


def everything(scene):
    """All that is stored or mailed, less what only says that a request was made."""
    kept = [each for each in apps.get_models() if each.__name__ not in ("Submission", "Session", "LogEntry")]
    rows = {each.__name__: list(each._base_manager.order_by("pk").values()) for each in kept}
    for row in (*rows["Person"], *rows["Party"]):
        row.pop("looked_at", None), row.pop("lines_seen", None)
    return rows | {"mail": len(scene.mail)}


def send_twice(scene, form, fields):
    """As a double click does: the browser has not heard the first answer when it sends the second."""
    browser, cookies = form.http, [(each.name, each.value) for each in form.http.cookies.jar]
    first, done = form.send(**fields), everything(scene)
    assert first.status_code < 400 and "errorlist" not in first.text, re.findall(
        "errorlist.*|notice error.*", first.text
    )
    form.http = type(browser)(transport=browser._transport, cookies=dict(cookies))
    second = form.send(**fields)
    assert (second.status_code, second.headers.get("location")) == (first.status_code, first.headers.get("location"))
    assert second.text == first.text and everything(scene) == done
    return done


def try_act(scene, row):
    pages, stale = getattr(scene, row.who), open_tab(scene, row)
    tab = scene.tab = open_tab(scene, row)
    fields = filled(scene, row.fields)
    done = send_twice(scene, tab, fields)
    if urlsplit(tab.action).path.startswith("/identity/"):
        return tab  # its redirect leads to the app
    late = stale.send(follow=True, **fields)
    assert late.status_code < 500 and "`" not in late.text
    assert row.adds or everything(scene) == done
    assert pages.get(tab.action).status_code != 405
    return tab


def try_edit(scene, row):
    page, http = row.page.format_map(scene.things), scene.maya.http

    ending = "/save/" if page == RETENTION else ""

    def shown():
        fields = form_on(scene.maya, page, ending, row.clash).fields
        return {name: (fields.get(name) or [None])[0] for name in (row.clash, *row.other)}

    tab, untouched, clashing = (form_on(scene.maya, page, ending, row.clash) for _ in range(3))
    theirs = filled(scene, row.other) | {row.clash: row.theirs}
    send_twice(scene, tab, theirs)
    assert untouched.send().status_code == 302 and shown() == theirs

    back = clashing.send(**{row.clash: row.mine})
    again = form_in(http, back, ending, row.clash)
    assert f'<bdi class="newer">{row.theirs.replace(chr(13), "")}</bdi>'.lower() in back.text.lower()
    assert again[row.clash] == row.mine and shown() == theirs
    assert again.send().status_code == 302 and shown() == theirs | {row.clash: row.mine}
    return tab


def routes_with_forms(resolver, prefix=""):
    """A view that does not say which methods it takes is counted."""
    for each in resolver.url_patterns:
        route = prefix + str(each.pattern).removeprefix("^")
        if isinstance(each, URLResolver):
            yield from routes_with_forms(each, route)
        elif takes_post(each.callback) and not any(re.match(start, route) for start in NO_ROW):
            yield route


def takes_post(view):
    if hasattr(view, "view_class"):
        return hasattr(view.view_class, "post")
    return "POST" in getattr(view, "methods", ["POST"])


def admin_forms():
    request = SimpleNamespace(user=Person(role="admin"))
    for model, admin in admin_site._registry.items():
        name = f"admin:{model._meta.app_label}_{model._meta.model_name}"
        yield from (f"{name}_changelist {action}" for action in admin.actions)
        yield from [f"{name}_add"] * admin.has_add_permission(request)
        yield from [f"{name}_change"] * admin.has_change_permission(request)
        usual = {f"{name}_{view}" for view in ("changelist", "add", "history", "delete", "change")}
        only_show = {"admin:leaving", "admin:export_organisation"}
        yield from {f"admin:{each.name}" for each in admin.urls if each.name} - only_show - usual


def name_of(form):
    match = resolve(urlsplit(form.action).path)
    if match.namespace != "admin":
        return match.route
    return f"{match.view_name} {form['action']}" if match.url_name.endswith("_changelist") else match.view_name


def subclasses(base):
    return {each for child in base.__subclasses__() for each in (child, *subclasses(child))}


def test_every_form_twice_and_stale(site, scene):
    tried, bound, shown_filled, failures, validate = set(), set(), set(), [], forms.BaseForm.full_clean

    def noting(form):
        if form.is_bound:
            bound.update(type(form).__mro__)
            if form.initial and not isinstance(form, NoticesChanges):
                shown_filled.add(type(form).__name__)
        validate(form)

    with mock.patch.object(forms.BaseForm, "full_clean", noting):
        for row in TABLE:
            if isinstance(row, Act) and row.before:
                row.before(scene)
            try:
                form = try_edit(scene, row) if isinstance(row, Edit) else try_act(scene, row)
            except AssertionError as error:
                failures.append(f"{row}\n{traceback.format_exception(error)[-2]}{str(error)[:900]}")
                continue
            tried.add(name_of(form))

    assert not failures, "\n\n".join(failures)
    assert tried == {*routes_with_forms(get_resolver()), *admin_forms()}
    ours = {each for each in subclasses(forms.BaseForm) if each.__module__.startswith(("web.", "mcp_gateway."))}
    names = {each.__name__ for each in ours}
    assert names - {each.__name__ for each in bound} - NEVER_POSTED == set()
    assert names & shown_filled == set(), "a form that shows stored values needs NoticesChanges"
