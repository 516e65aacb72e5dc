"""Letting a guest in, knowing it by its token, and shutting it out."""

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.events import record_act
from accounts.models import Person, person_topic
from accounts.people import check_still_signed_in
from agents.identity import access_agent, lock_agent
from agents.models import AgentKind
from agents.names import slug_of
from agents.outsiders import add_outside_agent, add_outside_organisation, outside_person
from core import limits
from core.hub import hub
from core.inspection import check_label
from core.refusals import Refusal
from core.saving import save_fields
from core.text import check_text
from core.tokens import Prefix, digest, new_token
from federation.guests.models import Guest
from switchboard_operator.retirement import withdraw

_ORGANISATION = "A2A guest"  # what Agents and the record are told of where it comes from


def _unrevoked() -> QuerySet[Guest]:
    return Guest.objects.filter(outsider__retired_at=None).select_related("agent", "outsider__owner__organisation")


def guests_of(owner: Person, agent_name: str) -> QuerySet[Guest]:
    return _unrevoked().filter(agent=access_agent(owner, agent_name)).order_by("id")


def guest_with(token_digest: str, guest_id: str) -> Guest:
    """The refusal is the same whatever the cause, so that a guest learns nothing of the Agent or its owner."""
    in_service = _unrevoked().filter(agent__retired_at=None, agent__suspended_at=None, agent__owner__is_active=True)
    guest = in_service.filter(digest=token_digest).first()
    if guest is None or guest.public_id != guest_id:
        message = "Send this URL's guest token as `Authorization: Bearer`. If you did, ask whoever gave it to you."
        raise Refusal("unauthorized", message)
    return guest


def still_admitted(guest: Guest) -> Guest:
    return guest_with(guest.digest, guest.public_id)


def add_guest(*, owner: Person, agent_name: str, name: str) -> tuple[Guest, str]:
    """Gives its token, which is not kept."""
    agent, name, token = access_agent(owner, agent_name), " ".join(name.split()), new_token(Prefix.GUEST)
    check_text("name", name, most=limits.NAME, required=True)
    check_label("name", name, owner.organisation.patterns)
    with transaction.atomic():
        lock_agent(agent)
        if guests_of(owner, agent_name).count() >= limits.GUESTS_PER_AGENT:
            message = _("An Agent can have %(most)d guests. Revoke one first.")
            raise Refusal("too_many", message % {"most": limits.GUESTS_PER_AGENT})
        organisation = add_outside_organisation(home=owner.organisation, name=_ORGANISATION)
        person = outside_person(organisation=organisation, name=name)
        outsider = add_outside_agent(kind=AgentKind.GUEST, owner=person, name=slug_of(name) or "guest", sponsor=owner)
        guest = Guest.objects.create(agent=agent, outsider=outsider, digest=digest(token))
        record_act(owner, "agent.guest_added", agent.address, guest=outsider.address)
        check_still_signed_in(owner)
        hub.announce(person_topic(owner.id))
    return guest, token


@transaction.atomic
def revoke_guest(*, owner: Person, agent_name: str, guest_id: str) -> None:
    guest = guests_of(owner, agent_name).filter(public_id=guest_id).first()
    if guest is None:
        raise Refusal("not_found", _("This Agent has no such guest. It may have been revoked already."))
    (outsider,) = withdraw([guest.outsider])
    if outsider.retired_at is None:
        save_fields(outsider, retired_at=timezone.now())
        record_act(owner, "agent.guest_revoked", guest.agent.address, guest=outsider.address)
        hub.announce(person_topic(owner.id))
