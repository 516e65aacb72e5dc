"""One page, which sets up the organisation's Slack app."""

import json
from collections.abc import Iterator
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.http import HttpRequest
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from accounts.models import Event, Person
from integrations.slack import installation
from integrations.slack.models import SlackApp
from outbox.queue import last_attempts
from web.admin.pages import AdminPage, Result
from web.admin.site import admin_of, site
from web.forms import refusals_on
from web.inbox.alerts import INTEGRATION_ALERTS, Alert, Button


def _secret(label: Any, help_text: Any) -> forms.CharField:
    # Browsers ignore "off", and would fill in the admin's own password.
    return forms.CharField(
        label=label, help_text=help_text, widget=forms.PasswordInput({"autocomplete": "new-password"})
    )


class SlackForm(forms.Form):
    token = _secret(_("Bot token"), _("In Slack, under OAuth & Permissions. It starts with xoxb-."))
    signing_secret = _secret(_("Signing secret"), _("In Slack, under Basic Information."))


def _context(request: HttpRequest) -> dict[str, Any]:
    admin = admin_of(request)
    app = installation.app_of(admin.organisation_id)
    destinations = [link.destination for link in app.links.all()] if app else []
    return {
        "form": SlackForm(),
        "slack": app,
        "linked": len(destinations),
        "attempts": last_attempts(*destinations),
        "manifest": json.dumps(installation.manifest_for(admin.organisation), ensure_ascii=False),
    }


def _connect(request: HttpRequest, admin: Person) -> Result:
    form = SlackForm(request.POST)
    if form.is_valid():
        with refusals_on(form):
            installation.connect_slack(by=admin, **form.cleaned_data)
            messages.success(request, _("Slack accepted the token. Members link their accounts in Settings."))
            return None
    return {"form": form}


def _disconnect(request: HttpRequest, admin: Person, app_id: int) -> None:
    installation.disconnect_slack(by=admin, app_id=app_id)
    messages.success(request, _("Slack is disconnected. You can now delete the app in Slack."))


def _failing(admin: Person) -> Iterator[Alert]:
    """It clears with the next message that Slack takes, or with a new token."""
    app = installation.app_of(admin.organisation_id) if admin.is_admin else None
    attempts = last_attempts(*(link.destination for link in app.links.all())) if app else []
    replaced = Event.objects.filter(organisation_id=admin.organisation_id, kind="slack.secrets_replaced")
    if attempts and attempts[0].cause and not replaced.filter(at__gt=attempts[0].at).exists():
        look = Button(str(_("Open its page")), reverse("admin:operator_slackapp_changelist"))
        yield Alert("slack", str(_("Messages are not reaching Slack")), attempts[0].explanation, [look])


INTEGRATION_ALERTS.append(_failing)


@admin.register(SlackApp, site=site)
class SlackAdmin(AdminPage):
    title = "Slack"
    summary = _("Let members answer rings from Slack.")
    template = "admin/slack.html"
    contexts = [_context]
    posts = [
        ("connect/", _connect, "connect_slack"),
        ("<int:app_id>/disconnect/", _disconnect, "disconnect_slack"),
    ]
