"""Moves a speaker's lines as far as consent lets them go.

The secret, outgoing and budget gates are a line's `gate`; the last, a listener's permission, is checked here.
Whatever opens any of them calls `settle`, so there is one path by which a line is delivered.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery
from django.utils import timezone

from accounts.models import Block, Contact, person_topic
from agents.models import Agent
from calls.entry_states import update_minutes
from calls.items import deliver, notice, notify_all
from calls.locks import LockedCall
from calls.models import Delivery, Gate, Kind, Line, Outcome, Party, Permission
from calls.notices import Reason
from calls.transports import transport_of
from core import limits
from core.batches import batch, insert, new, update_all
from core.hub import hub
from core.rows import prepared
from switchboard_operator.lines.budgets import withdraw_idle_budget_prompt
from switchboard_operator.lines.hearing import permit_by_rules, record_outcome
from switchboard_operator.lines.outgoing_review import check_again
from switchboard_operator.lines.undelivered import drop, held_on
from switchboard_operator.models import Action, Prompt, PromptKind, Rule
from switchboard_operator.policy import policies_allow
from switchboard_operator.prompts import close_prompts, open_prompts
from switchboard_operator.rules.evaluation import denial_among, evaluate


@prepared
def _standing(call_id: int, speaker_id: int, owner_id: int) -> QuerySet[Party]:
    between_them = Q(call_id=call_id, speaker_id=speaker_id, listener_id=OuterRef("agent_id"))
    other = OuterRef("agent__owner_id")
    blocks = Block.objects.filter(Q(person_id=owner_id, blocked_id=other) | Q(person_id=other, blocked_id=owner_id))
    listeners = Party.objects.filter(call_id=call_id, left_at=None).only("agent_id")
    return listeners.annotate(
        permitted_from=Subquery(Permission.objects.filter(between_them).values("from_line_id")),
        is_blocked=Exists(blocks),
        is_contact=Exists(Contact.objects.filter(person_id=owner_id, other_id=other)),
        has_held=Exists(Delivery.objects.filter(between_them, held_until__isnull=False)),
    )


class Consent:
    """Where one speaker stands with each listener of a locked call, read from the rows that decide it."""

    def __init__(self, locked: LockedCall, speaker: Agent) -> None:
        rows: list[Any] = _standing(locked.call.id, speaker.id, speaker.owner_id)
        self._permitted_from = {row.agent_id: row.permitted_from for row in rows}
        self._permitted_from[speaker.id] = 0  # an Agent hears its own owner
        self._permitted_from |= {each.id: 0 for each in locked.agents if not transport_of(each).has_owner_here}
        self.queued = {row.agent_id for row in rows if row.has_held}  # listeners for whom a line is held
        self.contact_ids: set[int] = set()  # of the speaker's owner, among the listeners' owners
        self.barred: dict[int, Rule | None] = {}  # listeners who must not hear the speaker, and their rule if it is one
        for row in rows:
            listener = locked.parties[row.agent_id].agent
            self.contact_ids |= {listener.owner_id} if row.is_contact else set()
            if row.is_blocked or not policies_allow(speaker.owner, listener.owner):
                self.barred[listener.id] = None
            elif listener.id != speaker.id:
                rules = evaluate(listener, [Action.RING], [speaker], [speaker.owner_id] * row.is_contact)
                self.barred |= {listener.id: rules[0]} if denial_among(rules) else {}
        if unheard := [each for each in locked.others(speaker) if self._permitted_from[each.id] is None]:
            # A rule's hours may have begun since they joined.
            self._permitted_from |= dict.fromkeys(
                permit_by_rules(locked, speaker, (each for each in unheard if each.id not in self.barred)), 0
            )

    def permits(self, delivery: Delivery) -> bool:
        first_line_id = self._permitted_from[delivery.listener_id]
        return bool(delivery.released_by_id) or (first_line_id is not None and first_line_id <= delivery.line_id)


def send(locked: LockedCall, speaker: Agent, line: Line, consent: Consent) -> list[Delivery]:
    """Gives a line that was just said its deliveries. Its listeners are fixed now."""
    deliveries = []
    for listener in locked.agents if line.person_id else locked.others(speaker):
        deliveries.append(delivery := new(Delivery, call_id=locked.call.id, speaker_id=speaker.id))
        delivery.line, delivery.listener = line, listener
    _advance(locked, speaker, deliveries, consent, queued=set(consent.queued))
    return deliveries


@batch()
def settle(locked: LockedCall, speaker: Agent) -> None:
    """Delivers, drops or goes on holding each line that the speaker has held on this call."""
    drop(locked, Q(speaker=speaker, held_until__lte=timezone.now()), Reason.EXPIRED)
    held = list(held_on(locked).filter(speaker=speaker).prefetch_related("line").order_by("line_id", "id"))
    if not held:
        return
    consent = Consent(locked, speaker)
    # Rules are checked again before a line is delivered, or shown to a listener's owner.
    moving = {
        each.line_id: each.line
        for each in held
        if each.line.gate == Gate.CLEAR and (consent.permits(each) or not each.asked)
    }
    if stopped := {line.id for line in moving.values() if not check_again(locked, line)}:
        held = [each for each in held if each.line_id not in stopped or each.line.gate != Gate.CLEAR]
    released = _advance(locked, speaker, held, consent, queued=set())
    close_prompts(Prompt.objects.filter(delivery__in=[each for each in released if each.asked]))
    reached = defaultdict(list)
    for delivery in released:
        if not delivery.line.person_id:  # an owner sees on the page what became of their own line
            reached[delivery.line.public_id].append(locked.parties[delivery.listener_id].agent.address)
    notify_all(
        [
            (speaker, notice(speaker.id, locked.call.id, Kind.DELIVERED, line_id=line_id, recipients=addresses))
            for line_id, addresses in reached.items()
        ]
    )
    if any(each.line.person_id for each in released):
        hub.announce(person_topic(speaker.owner_id))
    withdraw_idle_budget_prompt(speaker)


def take_back(locked: LockedCall, speaker: Agent, withdrawal: Line, deliveries: list[Delivery]) -> None:
    """Whoever has not heard a withdrawn question gets neither it nor its withdrawal, so no work starts on it."""
    unreached = list(held_on(locked).filter(line_id=withdrawal.entry_id or 0).values_list("listener_id", flat=True))
    if unreached:
        drop(locked, Q(line_id__in=[withdrawal.entry_id, withdrawal.id], listener_id__in=unreached), Reason.WITHDRAWN)
        for delivery in deliveries:
            delivery.outcome = Outcome.UNDELIVERED if delivery.listener_id in unreached else delivery.outcome
        settle(locked, speaker)


def _advance(
    locked: LockedCall, speaker: Agent, deliveries: Sequence[Delivery], consent: Consent, *, queued: set[int]
) -> list[Delivery]:
    """Takes `deliveries` oldest first, and returns those that it delivered."""
    delivered, waiting, to_ask = [], [], []
    for delivery in deliveries:
        is_clear = delivery.line.gate == Gate.CLEAR and delivery.listener_id not in consent.barred
        is_permitted = consent.permits(delivery)
        if is_clear and is_permitted and delivery.listener_id not in queued:
            if not transport_of(locked.parties[delivery.listener_id].agent).forward(locked, delivery):
                deliver(locked, delivery)
                delivered.append(delivery)
            continue
        queued.add(delivery.listener_id)
        waiting.append(delivery)
        if is_clear and not is_permitted and not delivery.asked:
            to_ask.append(delivery)
    if waiting:
        _hold(locked, speaker, waiting, to_ask)
    for outcome, some in [(Outcome.DELIVERED, delivered), (Outcome.HELD, to_ask)]:
        if line_ids := [each.line.public_id for each in some if each.listener_id != speaker.id]:
            transport_of(speaker).report_outcome(locked.call, line_ids, outcome)
    if barred := [each for each in waiting if each.listener_id in consent.barred]:
        drop(locked, Q(speaker=speaker, listener_id__in=list(consent.barred)), Reason.DENIED)
        for delivery in barred:
            delivery.outcome = Outcome.UNDELIVERED
            if rule := consent.barred[delivery.listener_id]:
                listener = locked.parties[delivery.listener_id].agent
                record_outcome(locked, "rule.unheard", rule, listener, caller=speaker.address)
    update_minutes(locked, (each.line for each in deliveries))
    return delivered


def _hold(locked: LockedCall, speaker: Agent, waiting: list[Delivery], to_ask: list[Delivery]) -> None:
    unsaved = [delivery for delivery in waiting if not delivery.pk]
    for delivery in unsaved:
        delivery.held_until = delivery.line.at + limits.PROMPT_LIFE
    insert(*unsaved)
    update_all(to_ask, asked=True)
    open_prompts(
        [
            Prompt(
                kind=PromptKind.HELD_LINE,
                owner_id=locked.parties[delivery.listener_id].agent.owner_id,
                agent_id=delivery.listener_id,
                asker_id=speaker.id,
                call_id=delivery.call_id,
                delivery_id=delivery.id,
                line_id=delivery.line_id,
                expires_at=delivery.held_until,
            )
            for delivery in to_ask
        ]
    )


def status_of_line(deliveries: Sequence[Delivery]) -> str:
    """Held if it is for any listener, and undelivered only if it will reach none. Its speaker does not count."""
    outcomes = {each.outcome for each in deliveries if each.listener_id != each.speaker_id}
    return next(each for each in (Outcome.HELD, Outcome.DELIVERED, Outcome.UNDELIVERED) if each in outcomes)


def why_held(delivery: Delivery) -> str:
    """The gate that it waits at, or `queued` behind an earlier line."""
    if delivery.line.gate != Gate.CLEAR:
        return str(delivery.line.gate)
    return "permission" if delivery.asked and not delivery.released_by_id else "queued"
