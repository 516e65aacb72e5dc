"""Settings → Email: verifying one's address, and changing it."""

from typing import Any

from allauth.account.adapter import get_adapter
from allauth.account.decorators import reauthentication_required
from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.utils.translation import gettext_lazy as _

from accounts.models import Person
from accounts.people import has_lost_address, must_verify
from core.refusals import Refusal
from membership.emails import verification
from membership.emails.verification import destination_of
from outbox.queue import last_attempts
from web.forms import refusals_as_warnings, refusals_on
from web.views import action, form_page, posted, status_for_form

_SENDING = _("A link is on its way to %(email)s. It works for three days.")


class NewAddressForm(forms.Form):
    email = forms.EmailField(label=_("New email"), max_length=254)


def email_context(person: Person) -> dict[str, Any]:
    link = verification.open_link_of(person)
    attempts = last_attempts(destination_of(link)) if link else []
    return {
        "email_link": link,
        "email_problem": attempts[0].explanation if attempts else "",
        "must_verify": must_verify(person),
        "has_lost_address": has_lost_address(person),
    }


@action
def send_link(request: HttpRequest, person: Person) -> HttpResponse:
    with refusals_as_warnings(request):
        verification.ask_to_verify(person=person, network=get_adapter().get_client_ip(request))
        messages.success(request, _SENDING % {"email": person.email})
    return redirect("you")


@form_page
def change(request: HttpRequest, person: Person) -> HttpResponseBase:
    verification.check_may_change(person)
    if not person.has_usable_password():
        raise Refusal("forbidden", str(_("Changing your email needs a password. Set one in Settings first.")))
    response: HttpResponseBase = reauthentication_required(_change)(request, person)
    return response


def _change(request: HttpRequest, person: Person) -> HttpResponse:
    form = NewAddressForm(posted(request))
    if form.is_valid():
        with refusals_on(form):
            email = form.cleaned_data["email"].lower()
            verification.ask_to_change(person=person, email=email, network=get_adapter().get_client_ip(request))
            messages.success(request, _SENDING % {"email": email})
            return redirect("you")
    return render(request, "account/change_address.html", {"form": form}, status=status_for_form(request))


@action
def cancel(request: HttpRequest, person: Person, link_id: str) -> HttpResponse:
    if verification.cancel_change(person=person, link_id=link_id):
        messages.success(request, _("That link no longer works, and your address stays as it is."))
    else:
        messages.warning(request, _("That link had been used or replaced already."))
    return redirect("you")


@form_page
def confirm(request: HttpRequest, person: Person, token: str) -> HttpResponse:
    if request.method != "POST":
        return render(request, "account/confirm_address.html", {"link": verification.access_link(person, token)})
    link = verification.confirm_address(person=person, token=token)
    done = _("You now sign in as %(email)s.") if link.is_for_change else _("%(email)s is verified.")
    messages.success(request, done % {"email": link.email})
    return redirect("you")
