"""Linking a person to a Slack user: they get a code here, send it from Slack, and confirm the sender here.

Nothing that an outsider sends can be opened or pasted to link the outsider's Slack account. That takes the person's
own code, and then their yes to a Slack name that is not theirs.
"""

from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from accounts.credentials import ALL_ACCESS_ENDS, Credential
from accounts.events import record_act
from accounts.models import Organisation, Person
from accounts.people import lock_organisation
from calls.export_rows import Rows, rows_of
from core.refusals import Refusal
from core.saving import save_fields
from core.sizes import Json
from integrations.slack.installation import app_of
from integrations.slack.models import SlackApp, SlackLink, SlackLinkRequest
from integrations.slack.notifications import retire_posts

_CODE_LIFE = timedelta(minutes=10)


def link_of(person: Person) -> SlackLink | None:
    return SlackLink.objects.filter(person=person).first()


def _live_requests() -> QuerySet[SlackLinkRequest]:
    return SlackLinkRequest.objects.filter(expires_at__gt=timezone.now(), person__is_active=True)


def request_of(person: Person) -> SlackLinkRequest | None:
    return _live_requests().filter(person=person).first()


def access_app(person: Person) -> SlackApp:
    app = app_of(person.organisation_id)
    if app is None:
        raise Refusal("not_found", _("Your organisation has not set up Slack. An admin can, under Admin."))
    return app


@transaction.atomic
def begin_link(*, person: Person) -> None:
    lock_organisation(person.organisation_id)
    app = access_app(person)
    if not link_of(person) and not request_of(person):
        SlackLinkRequest.objects.filter(person=person).delete()
        app.requests.create(person=person, expires_at=timezone.now() + _CODE_LIFE)


@transaction.atomic
def claim_code(*, app: SlackApp, code: str, user_id: str, user_name: str) -> Person | None:
    """For a request that Slack signed. Gives the code's person, or None if it is unknown, late or someone else's."""
    lock_organisation(app.organisation_id)
    request = _live_requests().filter(app=app, code=code, user_id__in=["", user_id]).first()
    if request is None:
        return None
    save_fields(request, user_id=user_id, user_name=user_name)
    return request.person


@transaction.atomic
def confirm_link(*, person: Person, code: str) -> None:
    """A code has one sender for good, so it names the Slack user that the page showed."""
    lock_organisation(person.organisation_id)
    request = request_of(person)
    if request is None or request.code != code or not request.user_id:
        raise Refusal("conflict", _("That code is no longer waiting to be confirmed. Nothing was changed."))
    if request.app.links.filter(user_id=request.user_id).exists():
        raise Refusal("conflict", _("That Slack account is linked to someone else here. They must unlink it first."))
    request.app.links.create(person=person, user_id=request.user_id, user_name=request.user_name)
    request.delete()
    record_act(person, "slack.linked", person.email, user=request.user_id, name=request.user_name)


@transaction.atomic
def cancel_link(*, person: Person, code: str) -> None:
    lock_organisation(person.organisation_id)
    if (request := request_of(person)) and request.code == code:
        request.delete()


@transaction.atomic
def unlink(*, person: Person, link_id: str) -> None:
    lock_organisation(person.organisation_id)
    link = link_of(person)
    if link is None or link.public_id != link_id:
        raise Refusal("not_found", _("That Slack account was unlinked already."))
    end_link(person)
    record_act(person, "slack.unlinked", person.email, user=link.user_id, name=link.user_name)


def end_link(person: Person) -> bool:
    """With their organisation locked. False if they had none."""
    SlackLinkRequest.objects.filter(person=person).delete()
    if link := link_of(person):
        retire_posts(link)
        link.delete()
    return link is not None


CREDENTIAL = Credential(
    gettext_lazy("the Slack link"), [SlackLink, SlackLinkRequest], ALL_ACCESS_ENDS, lambda person, by: end_link(person)
)


def add_to_export(organisation: Organisation, policy: Json, tables: dict[str, Rows]) -> None:
    policy["slack"] = SlackApp.objects.filter(organisation=organisation).values("team_id", "team_name").first()
    links = SlackLink.objects.filter(person__organisation=organisation)
    tables["slack-users"] = rows_of(links, "user_id", "user_name", email="person__email")
