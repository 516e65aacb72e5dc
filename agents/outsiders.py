"""Rows for guests, services and remote Agents, which have no account here.

Each is given an organisation and an owner that nobody can sign in as. So blocks, policy, gates and seals apply to it as
they do to any stranger, with no rules of its own.
"""

from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _

from accounts.models import EventLog, Organisation, Person
from accounts.partners import live_partnerships
from agents.models import Agent, AgentKind
from core.refusals import Refusal
from core.tokens import digest, new_id

OUTSIDE_DOMAIN = "@outside.invalid"


def add_outside_organisation(*, home: Organisation, name: str, code: str = "") -> Organisation:
    """Only a partner brings its own `code`."""
    organisation = Organisation.objects.create(
        home=home, name=name, hourly_line_budget=0, **({"code": code} if code else {})
    )
    EventLog.objects.create(organisation=organisation)
    return organisation


def outside_person(*, organisation: Organisation, name: str, key: str = "") -> Person:
    """Found or made. `key` tells a partner's people apart."""
    email = f"{digest(f'{organisation.id} {key}')[:32]}{OUTSIDE_DOMAIN}"
    defaults = {"organisation": organisation, "name": name, "password": "!", "notify_by_email": False}
    return Person.objects.update_or_create(email=email, defaults={"name": name}, create_defaults=defaults)[0]


def add_outside_agent(*, kind: AgentKind, owner: Person, name: str, sponsor: Person | None = None) -> Agent:
    """`name` is a slug."""
    return Agent.objects.create(
        kind=kind,
        owner=owner,
        organisation=owner.organisation,
        sponsor=sponsor,
        name=name,
        address=f"{name}@{owner.organisation.host}",
        token_digest=digest(new_id() + new_id()),  # of no token: it only names the Agent's topic
        listed=False,
    )


def with_outsiders(organisation_id: int) -> QuerySet[Organisation]:
    """It, and those that stand for its guests, services and partners elsewhere. They hold no record of their own."""
    return Organisation.objects.filter(Q(id=organisation_id) | Q(home_id=organisation_id))


def known_to(organisation_id: int) -> QuerySet[Agent]:
    """Every Agent of this server, and the outsiders that this one organisation deals with."""
    return Agent.objects.filter(Q(kind=AgentKind.CHAT) | Q(organisation__home_id=organisation_id))


def find_callee(caller: Agent, address: str) -> Agent | None:
    """The Agent that a ring to this address is for. A guest cannot be rung, and only its own sponsor is told so."""
    partners = live_partnerships().filter(organisation_id=caller.organisation_id).values("partner_id")
    can_be_rung = Q(kind__in=[AgentKind.CHAT, AgentKind.SERVICE]) | Q(organisation_id__in=partners)
    found = known_to(caller.organisation_id).filter(can_be_rung, address=address, retired_at=None)
    callee = found.select_related("owner__organisation").first()
    if callee is None and Agent.objects.filter(address=address, sponsor_id=caller.owner_id).exists():
        raise Refusal("not_supported", _("That is a guest, which cannot be rung. Write to it when it next calls."))
    return callee
