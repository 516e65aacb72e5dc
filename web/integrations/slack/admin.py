"""One page, which sets up the organisation's Slack app."""

import json
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path
from django.utils.translation import gettext_lazy as _

from core.refusals import Refusal
from integrations.slack import installation
from integrations.slack.models import SlackApp
from outbox.queue import last_attempts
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


@admin.register(SlackApp, site=site)
class SlackAdmin(Scoped):
    title = "Slack"
    summary = _("Let members answer rings from Slack.")

    def get_urls(self) -> list[URLPattern]:
        return [
            path("", site.admin_view(self.changelist_view), name="operator_slackapp_changelist"),
            path("connect/", site.admin_view(self.connect), name="connect_slack"),
            path("<int:app_id>/disconnect/", site.admin_view(self.disconnect), name="disconnect_slack"),
        ]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return self._show(request, SlackForm())

    def connect(self, request: HttpRequest) -> HttpResponse:
        if request.method != "POST":
            return redirect(_PAGE)
        form = SlackForm(request.POST)
        if form.is_valid():
            with refusals_on(form):
                installation.connect_slack(by=admin_of(request), **form.cleaned_data)
                messages.success(request, _("Slack accepted the token. Members link their accounts in Settings."))
                return redirect(_PAGE)
        return self._show(request, form)

    def disconnect(self, request: HttpRequest, app_id: int) -> HttpResponse:
        if request.method == "POST":
            try:
                installation.disconnect_slack(by=admin_of(request), app_id=app_id)
                messages.success(request, _("Slack is disconnected. You can now delete the app in Slack."))
            except Refusal as refusal:
                messages.warning(request, refusal.message)
        return redirect(_PAGE)

    def _show(self, request: HttpRequest, form: SlackForm) -> HttpResponse:
        if not self.has_module_permission(request):
            raise PermissionDenied
        organisation = admin_of(request).organisation
        app = installation.app_of(organisation.id)
        destinations = [link.destination for link in app.links.all()] if app else []
        context = {
            **site.each_context(request),
            "title": self.title,
            "site_url": settings.SITE_URL,  # Django admin has a variable of that name too
            "form": form,
            "slack": app,
            "linked": len(destinations),
            "attempts": last_attempts(*destinations),
            "manifest": json.dumps(installation.manifest_for(organisation), ensure_ascii=False),
        }
        return TemplateResponse(request, "admin/slack.html", context, status=status_for_form(request))
