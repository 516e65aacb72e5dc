"""What an admin does with the organisation's services."""

import re

from django.db import transaction
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from accounts.events import record_act
from accounts.models import Person
from accounts.people import check_admin, clean_name, lock_organisation
from agents.models import AgentKind
from agents.names import slug_of
from agents.outsiders import add_outside_agent, add_outside_organisation, outside_person
from core import limits
from core.inspection import check_label
from core.rate_limits import count_against
from core.refusals import Refusal, invalid
from core.saving import save_fields
from core.secrets import encrypt
from core.text import shorten
from federation.services.cards import read_card
from federation.services.client import refuses_token
from federation.services.conversations import forget_if_deleted
from federation.services.models import Service
from switchboard_operator.retirement import leave_most_calls, retire_together

_TOKEN = re.compile(r"[!-~]{0,4000}")
_CARDS_A_MINUTE = 30


def services_of(admin: Person) -> QuerySet[Service]:
    check_admin(admin)
    ours = Service.objects.filter(organisation_id=admin.organisation_id, agent__retired_at=None)
    return ours.select_related("agent").order_by("id")


def access_service(admin: Person, service_id: str) -> Service:
    service = services_of(admin).filter(public_id=service_id).first()
    if service is None:
        raise Refusal("not_found", _("No such service. It may have been deleted already."))
    return service


def register_service(*, by: Person, name: str, card_url: str, token: str = "") -> Service:
    """It reads the card, so call it outside any transaction."""
    check_admin(by)
    name = clean_name("name", name)
    check_label("name", name, by.organisation.patterns)
    if not (slug := slug_of(name)):
        raise invalid("name", _("needs a letter or a digit, since the service's address is made from it."))
    if not _TOKEN.fullmatch(token):
        raise invalid("token", _("must be up to 4,000 ASCII characters with no spaces. Leave out the word Bearer."))
    _check_room(by, slug)
    count_against(f"service-cards:{by.organisation_id}", most=_CARDS_A_MINUTE, what=_("That is too many tries."))
    card = read_card(card_url, token)
    if token and refuses_token(Service(url=card.url, version=card.version, tenant=card.tenant, token=encrypt(token))):
        raise invalid("token", _("was refused by the service. Copy it again."))
    purpose = _purpose(card.description)

    with transaction.atomic():
        home = lock_organisation(by.organisation_id)
        _check_room(by, slug)
        owner = outside_person(organisation=add_outside_organisation(home=home, name=name), name=name)
        agent = add_outside_agent(kind=AgentKind.SERVICE, owner=owner, name=slug)
        save_fields(agent, purpose=purpose)
        service = Service.objects.create(
            organisation=home,
            agent=agent,
            name=name,
            card_url=card_url,
            url=card.url,
            version=card.version,
            tenant=card.tenant,
            token=token and encrypt(token),
        )
        record_act(by, "service.added", agent.address, host=service.host)
    return service


def _check_room(by: Person, slug: str) -> None:
    taken = list(services_of(by).values_list("agent__name", flat=True))
    if slug in taken:
        raise Refusal("conflict", _("You have a service of that name. Choose another, or delete it."), argument="name")
    if len(taken) >= limits.SERVICES:
        message = _("You have %(most)d services, the limit. Delete one first.")
        raise Refusal("too_many", message % {"most": limits.SERVICES})


def _purpose(description: str) -> str:
    """A purpose passes no gate, so one that would be refused from an Agent is left out."""
    purpose = shorten(" ".join(description.split()), limits.LABEL)
    try:
        check_label("purpose", purpose)
    except Refusal:
        return ""
    return purpose


def delete_service(*, by: Person, service_id: str) -> Service:
    """Its calls end, and the worker then cancels their open tasks."""
    service = access_service(by, service_id)
    leave_most_calls([service.agent])
    with transaction.atomic():
        lock_organisation(by.organisation_id)
        retire_together(agents=[access_service(by, service_id).agent], by=by)
        forget_if_deleted(service.id)
        record_act(by, "service.deleted", service.agent.address, host=service.host)
    return service
