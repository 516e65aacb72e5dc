"""Settings → Webhooks."""

from collections.abc import Iterator
from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from accounts.models import Person
from agents.identity import agents_of
from integrations.webhooks import endpoints
from integrations.webhooks.endpoints import access_webhook
from integrations.webhooks.models import WebhookEvent
from outbox.addresses import LONGEST_URL
from outbox.queue import last_attempts
from web.forms import refusals_on
from web.forms.stale import NoticesChanges
from web.inbox.alerts import INTEGRATION_ALERTS, Alert, Button, last_failure
from web.views import SecretPage, action, form_page, posted, status_for_form


class WebhookForm(NoticesChanges, forms.Form):
    url = forms.CharField(
        label=_("Address to post to"),
        max_length=LONGEST_URL,
        widget=forms.URLInput({"placeholder": "https://example.com/switchboard"}),
    )
    events = forms.MultipleChoiceField(
        label=_("Events"), widget=forms.CheckboxSelectMultiple, error_messages={"required": _("Tick at least one.")}
    )
    agent = forms.ChoiceField(label=_("For"), required=False)

    def __init__(self, given: Any, person: Person, **initial: Any) -> None:
        super().__init__(given, initial=initial)
        fields: dict[str, Any] = self.fields
        fields["events"].choices = [
            (event.value, event.label) for event in WebhookEvent if event != WebhookEvent.AUDIT or person.may_audit
        ]
        names = agents_of(person).values_list("name", flat=True)
        fields["agent"].choices = [("", _("All my Agents")), *((name, name) for name in names)]


@form_page
def webhooks(request: HttpRequest, person: Person) -> HttpResponse:
    form = WebhookForm(posted(request), person)
    if form.is_valid():
        with refusals_on(form):
            added, secret = endpoints.create_webhook(owner=person, **form.cleaned_data)
            return SecretPage(request, "integrations/webhook_secret.html", {"webhook": added, "secret": secret})
    context = {"form": form, "webhooks": endpoints.webhooks_of(person)}
    return render(request, "integrations/webhooks.html", context, status=status_for_form(request))


def _failing(owner: Person) -> Iterator[Alert]:
    for each in endpoints.webhooks_of(owner).filter(
        Q(is_failing=True) | Q(disabled_at__isnull=False), agent__retired_at=None
    ):
        title = _("The webhook to %(host)s is off") if each.disabled_at else _("The webhook to %(host)s is failing")
        look = Button(str(_("Open its page")), reverse("webhook", args=[each.public_id]))
        yield Alert(f"webhook-{each.id}", title % {"host": each.host}, last_failure(each.destination), [look])


INTEGRATION_ALERTS.append(_failing)


@form_page
def webhook(request: HttpRequest, person: Person, webhook_id: str) -> HttpResponse:
    found = access_webhook(person, webhook_id)
    form = WebhookForm(
        posted(request), person, url=found.url, events=found.events, agent=found.agent and found.agent.name
    )
    if form.is_valid():
        with refusals_on(form):
            endpoints.change_webhook(webhook=found, **form.cleaned_data)
            messages.success(request, _("Saved."))
            return redirect("webhook", webhook_id)
    # Asked first: once it is false, the attempts hold the test's outcome.
    is_testing = endpoints.waiting_tests(found).filter(attempts=0).exists()
    found.refresh_from_db(fields=["is_failing", "disabled_at"])
    context = {"webhook": found, "is_testing": is_testing, "attempts": last_attempts(found.destination)}
    return render(request, "integrations/webhook.html", context | {"form": form}, status=status_for_form(request))


@action
def send_test(request: HttpRequest, person: Person, webhook_id: str) -> HttpResponse:
    endpoints.send_test(webhook=access_webhook(person, webhook_id))
    return redirect("webhook", webhook_id)


@action
def rotate(request: HttpRequest, person: Person, webhook_id: str) -> HttpResponse:
    found = access_webhook(person, webhook_id)
    context = {"webhook": found, "secret": endpoints.rotate_secret(webhook=found), "is_rotated": True}
    return SecretPage(request, "integrations/webhook_secret.html", context)


@action
def enable(request: HttpRequest, person: Person, webhook_id: str) -> HttpResponse:
    endpoints.enable_webhook(webhook=access_webhook(person, webhook_id))
    messages.success(request, _("This webhook is on again."))
    return redirect("webhook", webhook_id)


@action
def delete(request: HttpRequest, person: Person, webhook_id: str) -> HttpResponse:
    endpoints.delete_webhook(webhook=access_webhook(person, webhook_id))
    messages.success(request, _("The webhook is deleted."))
    return redirect("webhooks")
