"""Saying a line, once, however often the request is repeated."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from django.db import IntegrityError, transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.models import Person, person_topic
from agents.identity import lock_agent
from agents.lookups import patterns_for
from agents.models import Agent, Binding
from calls.content import Content, check_key_not_reused
from calls.entry_states import WITHDRAWN
from calls.files.attachments import attach, listing, lock_own_files
from calls.files.inspection import inspect_before_sending, is_stale
from calls.locks import LockedCall, lock_call
from calls.minutes import questions_owed
from calls.models import OWED, QUESTION, Artifact, Coverage, Delivery, File, Gate, Kind, Line, Minute, Party
from calls.receipts import (
    Unconfirmed,
    after_marking,
    after_retry,
    count_unread,
    mark_handled,
    progress_on,
    unanswered_handings,
)
from calls.references import resolve_references
from calls.routing import Route, call_ended, route, wrong_call
from calls.transports import transport_of
from core import limits
from core.batches import batch, insert, insert_later, new, update
from core.database import leave_quick_thread
from core.hub import hub
from core.inspection.findings import NOT_CHECKED, UNINSPECTED, UNOPENED
from core.inspection.places import bars_redaction
from core.refusals import Refusal
from core.rows import first, prepared
from core.sizes import Json
from core.tokens import digest
from switchboard_operator.lines.budgets import budget_left
from switchboard_operator.lines.gates import Consent, send, take_back
from switchboard_operator.lines.outgoing_review import ask_if_outgoing, gate_after_secret, rules_on_line
from switchboard_operator.lines.undelivered import held_on
from switchboard_operator.models import PromptKind
from switchboard_operator.policy import check_own_policy
from switchboard_operator.prompts import ask_about_line
from switchboard_operator.rules.evaluation import denial_among
from switchboard_operator.rules.sentences import not_allowed


@dataclass(frozen=True)
class Said:
    line: Line
    call_id: str
    deliveries: list[Delivery]
    present: Collection[int]  # Agents on the call with the speaker now
    handled: list[str]
    owed: list[str]  # open questions to the speaker on this call, less those whose answer is on its way
    unconfirmed: Unconfirmed
    unread: int
    budget_left: int | None
    repeat: bool


@prepared
def _with_key(speaker_id: int, key_digest: str) -> QuerySet[Line]:
    return Line.objects.filter(speaker_id=speaker_id, key_digest=key_digest)


def talk(
    *,
    binding: Binding,
    content: Content,
    to: str | None,
    call_id: str | None,
    key: str | None,
    since: int | None = None,
    usage: Mapping[str, int] | None = None,
) -> Said:
    """`since` is the newest item that the speaker has seen, if it says. `usage` has the line's counts of tokens."""
    key_digest = digest(key) if key else None
    try:
        if sum(map(len, content.parts.values())) > 2 * limits.TEXT:
            leave_quick_thread()  # inspecting a large artifact takes a while
        content.check()
        findings = content.find_secrets(patterns_for(binding))
        inspect_before_sending(content.files, binding.agent.owner_id)
        where = route(agent=binding.agent, to=to, call_id=call_id, about=content.about)
        return _say(binding, content, findings, where, since, {"key_digest": key_digest, **(usage or {})})
    except (Refusal, IntegrityError):
        # A used key breaks its constraint. It outranks routing, call state and limits: a line said stays said.
        if key_digest and (earlier := first(_with_key(binding.agent_id, key_digest))):
            with transaction.atomic():
                return _repeat(binding, lock_agent(binding.agent), earlier, content)
        raise


@batch()
def _say(
    binding: Binding, content: Content, findings: list[Json], where: Route, since: int | None, columns: Json
) -> Said:
    locked = lock_call(where.call_id)
    party = locked.parties.get(binding.agent_id)
    if party is None:
        raise call_ended()
    if where.addressee_id and where.addressee_id not in locked.parties:  # it left this instant
        raise wrong_call()
    speaker, to = party.agent, locked.parties[where.addressee_id].agent if where.addressee_id else None
    if earlier := None if columns["key_digest"] else _just_said(party, content):
        return _repeat(binding, speaker, earlier, content)

    progress = progress_on(binding, where.call_id)
    handings = unanswered_handings(progress)
    line, deliveries = say_on(locked, party, content, findings=findings, to=to, **columns)
    update(party, last_fingerprint=line.fingerprint)
    owed = questions_owed(party)
    spared = {each.line_id for each in owed}
    marked = mark_handled(binding=binding, progress=progress, handings=handings, line=line, since=since, spared=spared)
    return Said(
        line=line,
        call_id=locked.call.public_id,
        deliveries=deliveries,
        present=locked.parties,
        handled=[item.line.public_id for item in marked],
        owed=_not_yet_settled(owed, speaker),
        unconfirmed=after_marking(binding, marked) if since is None else Unconfirmed(),
        unread=count_unread(progress=progress, party=party),
        budget_left=budget_left(speaker),
        repeat=False,
    )


def say_on(
    locked: LockedCall,
    party: Party,
    content: Content,
    *,
    findings: list[Json] | None,
    to: Agent | None = None,
    person: Person | None = None,
    uploader: Agent | None = None,
    **columns: Any,
) -> tuple[Line, list[Delivery]]:
    """Writes the line and sends it through the gates, whether the Agent says it or `person`, its owner.

    `findings` are the secrets in its texts, or None if the speaker's own server has run the secret gate. `columns` may
    give the line its `key_digest`, `public_id`, `fingerprint` or usage. Any refusal comes before anything is written.
    """
    speaker, consent = party.agent, Consent(locked, party.agent)
    if _count_held(locked, speaker, consent) >= limits.HELD_LINES:
        message = _("%(count)d of your lines are held on this call. Wait for a `line.delivered` item.")
        raise Refusal("too_many", message % {"count": limits.HELD_LINES})
    check_own_policy(speaker.owner, [listener.owner for listener in locked.others(speaker)])
    stored, minute = resolve_references(content, locked, speaker, to, person)
    files = lock_own_files(content.files, uploader or person or speaker)
    if files and findings is not None:
        findings = _add_file_findings(findings, files, speaker, locked.agents)

    line = new(
        Line,
        call_id=locked.call.id,
        kind=Kind.LINE,
        speaker_id=speaker.id,
        sender=speaker.address,
        person_id=person.id if person else None,
        entry_id=minute.line_id if minute else None,
        guidance_version=speaker.guidance_version,
        files=listing(files),
        **stored.as_columns() | {"fingerprint": content.fingerprint} | columns,
    )
    rules = rules_on_line(speaker, line, locked.others(speaker), consent.contact_ids)
    if rule := denial_among(rules):
        raise not_allowed(rule, to_owner=bool(person))
    line.gate = Gate.SECRET if findings else gate_after_secret(party, line, rules)
    insert(line)
    if content.artifact:
        insert_later(Artifact(line=line, content=content.artifact.content))
    attach(line, files)
    if findings:
        _ask_about_secret(locked, speaker, line, findings)
    ask_if_outgoing(party, line, rules)
    hub.announce(person_topic(speaker.owner_id))
    deliveries = send(locked, speaker, line, consent)
    if minute and (minute.kind, content.state) == (QUESTION, WITHDRAWN):
        take_back(locked, speaker, line, deliveries)
    if not person:  # an owner's line counts as one that their Agent heard
        update(party, lines_said=party.lines_said + 1, last_at=line.at)
    return line, deliveries


def _ask_about_secret(locked: LockedCall, speaker: Agent, line: Line, findings: list[Json]) -> None:
    """The speaker's owner decides. If it has none here, a listener's does."""
    decider = next((each for each in (speaker, *locked.agents) if transport_of(each).has_owner_here), speaker)
    found = {"text": findings[0]["kind"], "findings": findings[: limits.FINDINGS]}
    ask_about_line(PromptKind.SECRET, line, speaker, owner_id=decider.owner_id, **found)


def _add_file_findings(findings: list[Json], files: list[File], speaker: Agent, on_the_call: list[Agent]) -> list[Json]:
    """Those that bar a redaction come first, since a prompt keeps only so many."""
    organisation = speaker.owner.organisation
    in_files = [{**place, "file": file.public_id} for file in files for place in file.findings]
    is_held = bool(findings or in_files)  # a redaction could not tell whether an unopened archive has a copy
    has_outsiders = any(each.organisation_id != organisation.id for each in on_the_call)

    def unread(file: File) -> str | None:
        if is_stale(file, organisation.patterns):  # the rules changed a moment ago, or while the call rang
            return NOT_CHECKED
        if file.coverage == Coverage.UNOPENED and (has_outsiders or is_held or organisation.hold_uninspected_files):
            return UNOPENED
        return UNINSPECTED if organisation.hold_uninspected_files and not file.is_inspected else None

    whole = {"line": 1, "start": 0, "end": 0}
    held = [
        {"kind": kind, "where": file.name, **whole, "file": file.public_id} for file in files if (kind := unread(file))
    ]
    return sorted([*held, *findings, *in_files], key=lambda place: not bars_redaction(place))


def _count_held(locked: LockedCall, speaker: Agent, consent: Consent) -> int:
    count = held_on(locked).filter(speaker=speaker).values("line_id").distinct().count() if consent.queued else 0
    return count + sum(transport_of(each).count_forwarded(locked) for each in locked.others(speaker))


def _not_yet_settled(questions: list[Minute], speaker: Agent) -> list[str]:
    return [each.line.public_id for each in questions if each.pending.get(speaker.address, "open") in OWED]


def _just_said(party: Party, content: Content) -> Line | None:
    if party.last_fingerprint != content.fingerprint or timezone.now() - party.last_at >= limits.REPEAT_WINDOW:
        return None
    return Line.objects.filter(call_id=party.call_id, speaker_id=party.agent_id, person=None).latest("id")


def _repeat(binding: Binding, speaker: Agent, line: Line, content: Content) -> Said:
    check_key_not_reused(line, content)
    party = Party.objects.select_related("call").get(call=line.call_id, agent=speaker, is_latest=True)
    present = [] if party.left_at else list(party.call.parties.filter(left_at=None).values_list("agent_id", flat=True))
    deliveries = list(line.deliveries.select_related("listener").order_by("id"))
    progress = progress_on(binding, party.call_id)
    return Said(
        line=line,
        call_id=party.call.public_id,
        deliveries=deliveries,
        present=present,
        handled=[],
        owed=[] if party.left_at else _not_yet_settled(questions_owed(party), speaker),
        # A retry means that the first reply was lost, and its notice with it.
        unconfirmed=after_retry(binding, progress) if progress.marked_by_id == line.id else Unconfirmed(),
        unread=count_unread(progress=progress, party=party),
        budget_left=budget_left(speaker),
        repeat=True,
    )
