"""Held lines that will never be delivered. Any number of them take the same few statements."""

from collections import defaultdict

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from accounts.models import person_topic
from agents.models import Agent
from calls.entry_states import update_minutes
from calls.files.attachments import detach
from calls.items import notice, notify_all
from calls.locks import LockedCall
from calls.models import Artifact, Delivery, Gate, Kind, Line, Outcome
from calls.notices import Reason
from calls.transports import transport_of
from core.checkpoints import scrub_log
from core.hub import hub
from switchboard_operator.lines.budgets import withdraw_idle_budget_prompt
from switchboard_operator.models import Prompt, Rule
from switchboard_operator.prompts import close_prompts, findings_on


def held_on(locked: LockedCall) -> QuerySet[Delivery]:
    # Naming the speakers lets the index of held deliveries be used, whatever the call's length.
    return Delivery.objects.filter(call=locked.call, speaker_id__in=list(locked.parties), held_until__isnull=False)


def drop(locked: LockedCall, which: Q, reason: Reason, *, note: str = "", rule: Rule | None = None) -> None:
    """Drops the held deliveries that match, and tells each speaker once for each line, with its own owner's `note`.

    If later lines were waiting behind these, call `gates.settle` next.
    """
    dropping = held_on(locked).filter(which)
    unreached: dict[int, list[int]] = defaultdict(list)
    for line_id, listener_id in dropping.order_by("id").values_list("line_id", "listener_id"):
        unreached[line_id].append(listener_id)
    if not unreached:
        return
    close_prompts(Prompt.objects.filter(delivery__in=dropping))
    dropping.update(outcome=Outcome.UNDELIVERED, settled_at=timezone.now(), held_until=None)

    agents = {agent.id: agent for agent in locked.agents}
    notices: list[tuple[Agent, Line]] = []
    why = {"reason": reason.value, **({"note": note} if note else {}), **({"rule": rule.public_id} if rule else {})}
    lines = Line.objects.filter(id__in=unreached)
    rows = list(lines.order_by("id").values("id", "public_id", "speaker", "person", "gate", "in_minutes"))
    found = findings_on([row["id"] for row in rows if row["gate"] == Gate.SECRET])
    for row in rows:
        if row["person"] is None:  # an owner sees on the page what became of their own line
            speaker, recipients = agents[row["speaker"]], [agents[each].address for each in unreached[row["id"]]]
            facts = {"line_id": row["public_id"], "recipients": recipients, **why, **found.get(row["id"], {})}
            notices.append((speaker, notice(speaker.id, locked.call.id, Kind.UNDELIVERED, **facts)))
    notify_all(notices)
    update_minutes(locked, Line.objects.filter(id__in=[row["id"] for row in rows if row["in_minutes"]]).defer("text"))
    hub.announce(*{person_topic(row["person"]) for row in rows if row["person"]})

    unwanted = lines.exclude(id__in=held_on(locked).values("line_id"))  # no listener is left for them
    close_prompts(Prompt.objects.filter(line__in=unwanted))
    if any(row["gate"] == Gate.SECRET for row in rows):
        _erase(unwanted.filter(gate=Gate.SECRET))
    for speaker in {agents[row["speaker"]] for row in rows}:
        line_ids = [row["public_id"] for row in rows if row["speaker"] == speaker.id]
        transport_of(speaker).report_outcome(locked.call, line_ids, Outcome.UNDELIVERED, reason)
        withdraw_idle_budget_prompt(speaker)


def _erase(secrets: QuerySet[Line]) -> None:
    Artifact.objects.filter(line__in=secrets).delete()
    detach(secrets)
    no_artifact = {"artifact_name": "", "artifact_media_type": "", "artifact_length": 0}
    if secrets.update(gate=Gate.ERASED, text="", files=None, **no_artifact):
        transaction.on_commit(scrub_log, robust=True)
