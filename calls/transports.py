"""The one interface to a party that is elsewhere. Guests, services and partners implement it in `federation/`."""

from collections.abc import Callable

from agents.models import Agent
from calls.content import Content
from calls.locks import LockedCall
from calls.models import Call, Delivery, Line, Minute, Outcome
from calls.notices import Reason

SendRing = Callable[[Call, Agent, str], None]  # takes the call, the caller and the address


class Transport:
    """How one kind of party is reached. These defaults are for a chat on this server, which reads its own items.

    A method that tells of an event runs in the transaction that causes it.
    """

    has_owner_here = True  # to ask whom it may hear, and whether its secrets may go
    answers_every_ring = False
    is_told_of_declines = False  # even as a stranger, since it knows that the Agent exists
    has_one_call_per_pair = True

    def route_rings(self, caller: Agent, addresses: list[str], call: Call | None) -> SendRing | None:
        """What sends these rings, if another server answers them. It refuses a call that it could not carry."""
        return None

    def ring_answered(self, locked: LockedCall, caller: Agent, callee: Agent) -> None:
        """This party's ring was answered, and everyone has been told."""

    def forward(self, locked: LockedCall, delivery: Delivery) -> bool:
        """A line for this party has passed every gate here. True if it now waits at one on another server."""
        return False

    def check_supported(self, locked: LockedCall, content: Content, *, is_about_another_call: bool) -> None:
        """Refuses a line that this party could not be given as it is."""

    def questions_ended(self, agent: Agent, minutes: list[Minute]) -> None:
        """These questions of this party's have come to their last state."""

    def count_forwarded(self, locked: LockedCall) -> int:
        """The lines that `forward` took, and whose outcome is not known yet."""
        return 0

    def hand_over(self, agent: Agent, line: Line) -> None:
        """This party has been given a line or a notice, as an item."""

    def report_outcome(self, call: Call, line_ids: list[str], outcome: Outcome, reason: Reason | None = None) -> None:
        """What has become of lines that this party said."""

    def report_read(self, call_id: int, line_ids: list[str]) -> None:
        """A listener has read lines that this party said."""

    def dependants_of(self, agent_ids: list[int]) -> list[int]:
        """The ids of parties of this kind that exist only to call these Agents, and go out of service with them."""
        return []

    def hang_up(self, call: Call) -> None:
        """Someone has left this call, or its last ring ended. Every transport is told: a rung party has no row yet."""


TRANSPORTS: dict[str, Transport] = {}  # by `AgentKind`; `config/features.py` fills it
_LOCAL = Transport()


def transport_of(agent: Agent) -> Transport:
    return TRANSPORTS.get(agent.kind, _LOCAL)


def route_rings(caller: Agent, addresses: list[str], call: Call | None) -> SendRing | None:
    return next(filter(None, (each.route_rings(caller, addresses, call) for each in TRANSPORTS.values())), None)
