"""The Partners page's section for other organisations."""

from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import path
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from accounts.models import Person
from accounts.partners import Partnership
from accounts.people import check_admin
from core.refusals import Refusal
from federation.partners import pairing
from outbox.models import Attempt
from web.admin.site import admin_of, site
from web.federation.admin import PAGE, show
from web.forms import refusals_on

_ATTEMPTS_SHOWN = 5


class LinkForm(forms.Form):
    link = forms.CharField(
        label=_("A link from another organisation"),
        max_length=2000,
        help_text=_("Paste only a link that you know is theirs. Their server chooses the name that you will see."),
        widget=forms.TextInput({"autocomplete": "off", "autocapitalize": "none", "spellcheck": "false"}),
    )


def _with_health(partnership: Partnership) -> dict[str, Any]:
    if not partnership.url:
        return {"partnership": partnership}
    return {
        "partnership": partnership,
        "server": urlsplit(partnership.url).netloc,
        "waiting": pairing.count_waiting(partnership),
        "attempts": Attempt.objects.filter(destination__organisation_id=partnership.partner_id).order_by("-id")[
            :_ATTEMPTS_SHOWN
        ],
    }


def context(request: HttpRequest) -> dict[str, Any]:
    admin = admin_of(request)
    return {
        "partners": [_with_health(each) for each in pairing.partnerships_of(admin).order_by("id")],
        "open_links": pairing.open_links(admin.organisation_id),
        "link_form": LinkForm(),
    }


def _post(act: Callable[..., HttpResponse | None]) -> Callable[..., HttpResponse]:
    def view(request: HttpRequest, **ids: str) -> HttpResponse:
        check_admin(admin_of(request))
        try:
            response = act(request, admin_of(request), **ids) if request.method == "POST" else None
        except Refusal as refusal:
            messages.warning(request, refusal.message)
            response = None
        return response or redirect(PAGE)

    return site.admin_view(view)


def _make(request: HttpRequest, admin: Person) -> HttpResponse:
    shown = {"title": _("Your partner link"), "link": pairing.make_link(by=admin)}
    return TemplateResponse(request, "admin/partner_link.html", site.each_context(request) | shown)


def _withdraw(request: HttpRequest, admin: Person, link_id: str) -> None:
    pairing.withdraw_link(by=admin, link_id=link_id)
    messages.success(request, gettext("The link no longer works."))


def _complete(request: HttpRequest, admin: Person) -> HttpResponse | None:
    form = LinkForm(request.POST)
    if form.is_valid():
        with refusals_on(form):
            partner = pairing.complete_link(by=admin, link=form.cleaned_data["link"]).partner
            messages.success(request, gettext("%(name)s is now a partner.") % {"name": partner.name})
            return None
    return show(request, link_form=form)


def _check(request: HttpRequest, admin: Person, partnership_id: str) -> None:
    pairing.check_now(partnership=pairing.access_partnership(admin, partnership_id))
    messages.success(request, gettext("A check is on its way. Reload this page in a few seconds."))


def _rotate(request: HttpRequest, admin: Person, partnership_id: str) -> None:
    pairing.rotate_credentials(partnership=pairing.access_partnership(admin, partnership_id), by=admin)
    messages.success(request, gettext("The credentials are being replaced. Calls go on meanwhile."))


def _end(request: HttpRequest, admin: Person, partnership_id: str) -> None:
    partnership = pairing.access_partnership(admin, partnership_id)
    pairing.end_partnership(partnership=partnership, by=admin)
    messages.success(request, gettext("%(name)s is no longer a partner.") % {"name": partnership.partner.name})


urlpatterns = [
    path("links/", _post(_make), name="make_partner_link"),
    path("links/<link_id>/withdraw/", _post(_withdraw), name="withdraw_partner_link"),
    path("complete/", _post(_complete), name="complete_partner_link"),
    path("partners/<partnership_id>/check/", _post(_check), name="check_partner"),
    path("partners/<partnership_id>/rotate/", _post(_rotate), name="rotate_partner"),
    path("partners/<partnership_id>/end/", _post(_end), name="end_partnership"),
]
