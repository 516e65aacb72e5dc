"""Whom a caller means, and what it may be told about them."""

from django.utils.translation import gettext as _

from accounts.contacts import is_stranger
from accounts.models import Person
from agents.directory import no_such_name
from agents.models import Acquaintance, Agent
from agents.names import ADDRESS, slug_of, unwrap
from agents.outsiders import find_callee
from calls.access import directory_of
from core.refusals import Refusal, invalid


def resolve(caller: Agent, to: str) -> tuple[str, Agent | None]:
    """The address to ring, and its Agent if there is one."""
    address = unwrap(to).lower()
    if "@" not in address:
        address = _address_of(caller, to)
    if not ADDRESS.fullmatch(address):
        raise invalid("to", _("is not an address. One looks like name@abcd1234.switchboard; a plain name works too."))
    if address == caller.address:
        raise invalid("to", _("is your own address. Name another Agent."))
    callee = find_callee(caller, address)
    if callee is None and address.endswith(f"@{caller.organisation.host}"):
        raise Refusal(
            "not_found", _("Your organisation has no such Agent. switchboard_list_agents shows who is there.")
        )
    return address, callee


def _address_of(caller: Agent, name: str) -> str:
    directory = directory_of(caller)
    known = directory.agents(past_parties=True)
    if slug_of(name) == caller.name and not known.filter(name=caller.name).exists():
        return caller.address
    if agent := directory.identify(name, known):
        return agent.address
    raise no_such_name()


def knows_organisation(owner: Person, address: str) -> bool:
    """It goes by what the owner knows already, so it shows nothing about who is there."""
    host = address.rpartition("@")[2]
    code, met = host.partition(".")[0], Acquaintance.objects.filter(agent__owner=owner, has_spoken=True)
    return (
        code == owner.organisation.code
        or owner.contacts.filter(other__organisation__code=code).exists()
        or met.filter(other__address__endswith=f"@{host}").exists()
    )


def owner_name(caller: Agent, callee: Agent | None) -> str:
    """Never a stranger's, even one heard before: the ring must read the same whether or not anyone is there."""
    if callee is None or is_stranger(caller.owner, callee.owner):
        return ""
    return directory_of(caller).names_of(callee).owner
