"""What needs a person's attention besides prompts. Each alert is derived from the present state, and so clears itself.

To add a kind, write a function that yields its alerts, and list it in `alerts_for`.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils import formats, timezone
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from accounts.models import Person
from accounts.partners import live_partnerships
from accounts.people import change_settings
from agents.identity import agents_of
from calls.models import RequestState
from federation.services.registration import services_of
from membership.scim.tokens import scim_token_of
from outbox.failures import explain
from outbox.models import Message
from outbox.queue import last_attempts
from privacy.erasure.requests import requests_to
from switchboard_operator.prompts import live_prompts
from web.views import action


@dataclass(frozen=True)
class Button:
    label: str
    url: str
    posts: dict[str, str] | None = None  # the fields of its form, or None for a link


@dataclass(frozen=True)
class Alert:
    id: str
    title: str
    text: str
    buttons: Sequence[Button]
    steps: Sequence[str] = ()


INTEGRATION_ALERTS: list[Callable[[Person], Iterator[Alert]]] = []  # each integration's pages add theirs


def alerts_for(person: Person) -> list[Alert]:
    for_admins = [
        _restore,
        _paused_retention,
        _pending_retention,
        _scim_token,
        _erasure_requests,
        _services,
        _partners,
        _mail,
    ]
    return [alert for kind in [*for_admins * person.is_admin, _agents, *INTEGRATION_ALERTS] for alert in kind(person)]


def count_in_inbox(person: Person) -> int:
    return live_prompts().filter(owner=person).count() + len(alerts_for(person))


def _in_full(moment: datetime) -> str:
    return formats.date_format(timezone.localtime(moment), "j F Y, H:i T")


def _agents(owner: Person) -> Iterator[Alert]:
    is_back = Q(back_at__gt=timezone.now() - timedelta(hours=1))
    for agent in agents_of(owner).filter(is_back | Q(down_since__isnull=False) | Q(host__is_failing=True)):
        name, look = {"name": agent.name}, [Button(_("Open its page"), reverse("agent", args=[agent.name]))]
        if agent.down_since:
            text = _("It has been unreachable since %(time)s. Look at its host, Monitor or webhook.")
            yield Alert(
                f"down-{agent.id}", _("%(name)s is down") % name, text % {"time": _in_full(agent.down_since)}, look
            )
        elif hasattr(agent, "host") and agent.host.is_failing:
            text = _("Its last turn failed, and was declined. Its page has the cause.")
            yield Alert(f"failing-{agent.id}", _("%(name)s could not answer") % name, text, look)
        else:
            yield Alert(f"back-{agent.id}", _("%(name)s is back") % name, _("It can be reached again."), [])


def _restore(admin: Person) -> Iterator[Alert]:
    if admin.restored_to:
        yield Alert(
            "restore",
            _("This server was restored to %(time)s") % {"time": _in_full(admin.restored_to)},
            _("Anything done after that time is undone. Do these again, and ask your members to do their part:"),
            [Button(_("I have done these"), reverse("dismiss_restore"), posts={})],
            steps=[
                _("Revoke tokens and Apps, and change passwords and secrets. The old ones work again."),
                _("Deactivate or off-board those who left, and change roles."),
                _("Erase lines and people. What was erased is back."),
                _("Block callers, remove contacts and end partnerships."),
                _("Set any legal hold, retention or other policy."),
            ],
        )


@action
def dismiss_restore(request: HttpRequest, person: Person) -> HttpResponse:
    change_settings(person=person, restored_to=None)
    return redirect("inbox")


def _review_retention() -> Button:
    return Button(_("Review retention"), reverse("admin:calls_erasurerequest_changelist"))


def _paused_retention(admin: Person) -> Iterator[Alert]:
    if admin.organisation.retention_paused:
        yield Alert(
            "paused-retention",
            _("Retention is paused"),
            _("A restore may have undone a legal hold, so nothing is deleted by itself until an admin resumes it."),
            [_review_retention()],
        )


def _pending_retention(admin: Person) -> Iterator[Alert]:
    organisation = admin.organisation
    starts_at, days = organisation.retention_starts_at, organisation.retention_days
    if starts_at and days and organisation.is_retention_pending and not organisation.retention_paused:
        text = ngettext(
            "Content older than %(days)d day will then be erased for good. Until then, an admin can cancel this.",
            "Content older than %(days)d days will then be erased for good. Until then, an admin can cancel this.",
            days,
        )
        yield Alert(
            "pending-retention",
            _("Retention starts erasing on %(time)s") % {"time": _in_full(starts_at)},
            text % {"days": days},
            [_review_retention()],
        )


def _scim_token(admin: Person) -> Iterator[Alert]:
    if (token := scim_token_of(admin.organisation_id)) and token.needs_review:
        text = _("%(name)s made it, is no longer an active admin, and may have a copy. It still works.")
        yield Alert(
            "scim-token",
            _("Keep or replace the SCIM token"),
            text % {"name": token.made_by or "?"},
            [
                Button(_("Replace the token"), reverse("admin:accounts_domain_changelist") + "#scim"),
                Button(_("Keep it anyway"), reverse("admin:keep_scim_token"), posts={"seen": str(token.id)}),
            ],
        )


def last_failure(*destinations: str) -> str:
    return next((each.explanation for each in last_attempts(*destinations) if each.cause), "")


def _erasure_requests(admin: Person) -> Iterator[Alert]:
    if count := requests_to(admin).filter(state=RequestState.OPEN).count():
        title = ngettext("%(count)d request to erase a line", "%(count)d requests to erase a line", count)
        text = _("Another organisation has erased its copy, and asks you to erase yours.")
        url = reverse("admin:calls_erasurerequest_changelist")
        yield Alert("erasure-requests", title % {"count": count}, text, [Button(_("Decide"), url)])


def _open_partners() -> list[Button]:
    return [Button(_("Open Partners"), reverse("admin:accounts_partnership_changelist"))]


def _services(admin: Person) -> Iterator[Alert]:
    for service in services_of(admin).exclude(failure=""):
        cause, detail, words = service.failure.split("\n", 2)
        text = " ".join([explain(cause, detail), *[_("It said: “%(words)s”") % {"words": words}] * bool(words)])
        title = _("%(name)s could not answer") % {"name": service.name}
        yield Alert(f"service-{service.id}", title, text, _open_partners())


def _partners(admin: Person) -> Iterator[Alert]:
    for_a_while = {"organisation_id": admin.organisation_id, "failing_since__lt": timezone.now() - timedelta(minutes=1)}
    for partnership in live_partnerships().filter(**for_a_while).select_related("partner"):
        title = _("The server of %(name)s cannot be reached") % {"name": partnership.partner.name}
        advice = _("Lines wait for it for 24 hours. Tell its admin.")
        text = f"{last_failure(partnership.destination)} {advice}"
        yield Alert(f"partner-{partnership.id}", title, text, _open_partners())


def _mail(admin: Person) -> Iterator[Alert]:
    if settings.EMAIL_IS_SET_UP:
        is_mail = Q(destination__regex="^(mail|invitation|email_link|old_email):")
        stuck = Message.objects.filter(is_mail, organisation_id=admin.organisation_id, attempts__gt=0)
        if destinations := list(stuck.values_list("destination", flat=True)[:5]):
            advice = _("It is tried again. Tell whoever runs this server.")
            yield Alert("mail", _("Mail is not going out"), f"{last_failure(*destinations)} {advice}", [])
