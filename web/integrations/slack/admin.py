"""One page, which sets up the organisation's Slack app."""

import json
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import URLPattern, path
from django.utils.translation import gettext_lazy as _

from accounts.models import Person
from integrations.slack import installation
from integrations.slack.models import SlackApp
from outbox.queue import last_attempts
from web.admin.actions import post_view
from web.admin.site import Scoped, admin_of, site
from web.forms import refusals_on
from web.views import status_for_form

_PAGE = "admin:operator_slackapp_changelist"


def _secret(label: Any, help_text: Any) -> forms.CharField:
    # Browsers ignore "off", and would fill in the admin's own password.
    return forms.CharField(
        label=label, help_text=help_text, widget=forms.PasswordInput({"autocomplete": "new-password"})
    )


class SlackForm(forms.Form):
    token = _secret(_("Bot token"), _("In Slack, under OAuth & Permissions. It starts with xoxb-."))
    signing_secret = _secret(_("Signing secret"), _("In Slack, under Basic Information."))


def _show(request: HttpRequest, refused_form: SlackForm | None = None) -> HttpResponse:
    admin = admin_of(request)
    if not admin.is_admin:
        raise PermissionDenied
    app = installation.app_of(admin.organisation_id)
    destinations = [link.destination for link in app.links.all()] if app else []
    context = {
        **site.each_context(request),
        "title": SlackAdmin.title,
        "site_url": settings.SITE_URL,  # Django admin has a variable of that name too
        "form": refused_form or SlackForm(),
        "slack": app,
        "linked": len(destinations),
        "attempts": last_attempts(*destinations),
        "manifest": json.dumps(installation.manifest_for(admin.organisation), ensure_ascii=False),
    }
    return TemplateResponse(request, "admin/slack.html", context, status=status_for_form(request))


def _connect(request: HttpRequest, admin: Person) -> HttpResponse | None:
    form = SlackForm(request.POST)
    if form.is_valid():
        with refusals_on(form):
            installation.connect_slack(by=admin, **form.cleaned_data)
            messages.success(request, _("Slack accepted the token. Members link their accounts in Settings."))
            return None
    return _show(request, form)


def _disconnect(request: HttpRequest, admin: Person, app_id: int) -> None:
    installation.disconnect_slack(by=admin, app_id=app_id)
    messages.success(request, _("Slack is disconnected. You can now delete the app in Slack."))


@admin.register(SlackApp, site=site)
class SlackAdmin(Scoped):
    title = "Slack"
    summary = _("Let members answer rings from Slack.")

    def get_urls(self) -> list[URLPattern]:
        return [
            path("", site.admin_view(_show), name="operator_slackapp_changelist"),
            path("connect/", post_view(_connect, back=_PAGE), name="connect_slack"),
            path("<int:app_id>/disconnect/", post_view(_disconnect, back=_PAGE), name="disconnect_slack"),
        ]
