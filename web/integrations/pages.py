"""The notification channels' part of the Settings page."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _

from accounts.models import Person
from integrations.mail.notifications import mailbox_of
from integrations.push import notifications as push
from integrations.push.client import public_key
from integrations.slack.installation import app_of
from integrations.slack.links import link_of
from outbox.queue import last_attempts
from web.views import action


def notification_settings(person: Person) -> dict[str, Any]:
    """For integrations/parts/notifications.html."""
    browsers = [each.destination for each in person.push_subscriptions.all()]
    return {
        "push_key": public_key(),
        "browsers": len(browsers),
        "attempts": last_attempts(mailbox_of(person.id), *browsers),
        "has_slack": app_of(person.organisation_id) is not None,
        "slack_link": link_of(person),
    }


@action
def start_push(request: HttpRequest, person: Person) -> HttpResponse:
    push.subscribe(person=person, **{name: request.POST.get(name, "") for name in ("endpoint", "p256dh", "auth")})
    messages.success(request, _("This browser will be notified."))
    return redirect("you")


@action
def stop_push(request: HttpRequest, person: Person) -> HttpResponse:
    push.unsubscribe_all(person=person)
    messages.success(request, _("No browser will be notified."))
    return redirect("you")
