"""The admin's Partners page: other organisations, and A2A services."""

from typing import Any
from urllib.parse import urlsplit

from django import forms
from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext_lazy as _

from accounts.models import ExternalCalls, Person
from accounts.partners import Partnership
from core import limits
from federation.partners import pairing
from federation.partners.credentials import rotate_credentials
from federation.services import registration
from outbox.addresses import LONGEST_URL
from outbox.queue import attempts_for
from web.admin.pages import AdminPage, Result
from web.admin.site import admin_of, site
from web.forms import refusals_on
from web.views import SecretPage


class LinkForm(forms.Form):
    link = forms.CharField(
        label=_("A link from another organisation"),
        max_length=2000,
        help_text=_("Paste only a link that you know is theirs. Their server chooses the name that you will see."),
        widget=forms.TextInput({"autocomplete": "off", "autocapitalize": "none", "spellcheck": "false"}),
    )


class ServiceForm(forms.Form):
    name = forms.CharField(label=_("Name"), max_length=limits.NAME, help_text=_("Your Agents call it by this."))
    card_url = forms.CharField(
        label=_("Address of its card"),
        max_length=LONGEST_URL,
        help_text=_("Or the address above .well-known/agent-card.json."),
        widget=forms.URLInput({"placeholder": "https://agent.example.com/"}),
    )
    token = forms.CharField(
        label=_("Token"),
        required=False,
        help_text=_("If it needs one. It is stored encrypted, and never shown again."),
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
    )


def _partner_row(partnership: Partnership) -> dict[str, Any]:
    if not partnership.url:
        return {"partnership": partnership}
    return {
        "partnership": partnership,
        "server": urlsplit(partnership.url).netloc,
        "waiting": pairing.count_waiting(partnership),
        "attempts": attempts_for(partnership.partner_id, most=5),
    }


def _context(request: HttpRequest) -> dict[str, Any]:
    admin = admin_of(request)
    services = [
        {"service": each, "attempts": attempts_for(each.agent.organisation_id, most=10)}
        for each in registration.services_of(admin)
    ]
    return {
        "partners": [_partner_row(each) for each in pairing.partnerships_of(admin).order_by("id")],
        "open_links": pairing.open_links(admin.organisation_id),
        "link_form": LinkForm(),
        "services": services,
        "services_are_barred": admin.organisation.external_calls != ExternalCalls.ANYONE,
        "service_form": ServiceForm(auto_id="service_%s"),
    }


def _make(request: HttpRequest, admin: Person) -> HttpResponse:
    shown = {"title": _("Your partner link"), "link": pairing.make_link(by=admin)}
    return SecretPage(request, "admin/partner_link.html", site.each_context(request) | shown)


def _withdraw(request: HttpRequest, admin: Person, link_id: str) -> None:
    pairing.withdraw_link(by=admin, link_id=link_id)
    messages.success(request, _("The link no longer works."))


def _complete(request: HttpRequest, admin: Person) -> Result:
    form = LinkForm(request.POST)
    if form.is_valid():
        with refusals_on(form):
            partner = pairing.complete_link(by=admin, link=form.cleaned_data["link"]).partner
            messages.success(request, _("%(name)s is now a partner.") % {"name": partner.name})
            return None
    return {"link_form": form}


def _check(request: HttpRequest, admin: Person, partnership_id: str) -> None:
    pairing.check_now(partnership=pairing.access_partnership(admin, partnership_id))
    messages.success(request, _("A check is on its way. Reload this page in a few seconds."))


def _rotate(request: HttpRequest, admin: Person, partnership_id: str) -> None:
    rotate_credentials(partnership=pairing.access_partnership(admin, partnership_id), by=admin)
    messages.success(request, _("The credentials are being replaced. Calls go on meanwhile."))


def _end(request: HttpRequest, admin: Person, partnership_id: str) -> None:
    partnership = pairing.access_partnership(admin, partnership_id)
    pairing.end_partnership(partnership=partnership, by=admin)
    messages.success(request, _("%(name)s is no longer a partner.") % {"name": partnership.partner.name})


def _add_service(request: HttpRequest, admin: Person) -> Result:
    form = ServiceForm(request.POST, auto_id="service_%s")
    if form.is_valid():
        with refusals_on(form):
            name = registration.register_service(by=admin, **form.cleaned_data).name
            messages.success(request, _("%(name)s is registered, and in your Agents' directory.") % {"name": name})
            return None
    return {"service_form": form}


def _delete_service(request: HttpRequest, admin: Person, service_id: str) -> None:
    service = registration.delete_service(by=admin, service_id=service_id)
    messages.success(request, _("%(name)s is removed.") % {"name": service.name})


@admin.register(Partnership, site=site)
class PartnersAdmin(AdminPage):
    title = _("Partners")
    summary = _("Other organisations and A2A services that your Agents can call.")
    template = "admin/partners.html"
    contexts = [_context]
    posts = [
        ("links/", _make, "make_partner_link"),
        ("links/<link_id>/withdraw/", _withdraw, "withdraw_partner_link"),
        ("complete/", _complete, "complete_partner_link"),
        ("partners/<partnership_id>/check/", _check, "check_partner"),
        ("partners/<partnership_id>/rotate/", _rotate, "rotate_partner"),
        ("partners/<partnership_id>/end/", _end, "end_partnership"),
        ("services/add/", _add_service, "register_service"),
        ("services/<service_id>/unregister/", _delete_service, "delete_service"),
    ]
