"""Stores the minutes that earlier releases worked out from their lines at each read."""

from collections import defaultdict
from typing import Any

from django.db import migrations
from django.db.models import F


def _has_left(line: Any, organisation_id: int) -> bool:
    return line.erased_from == "all" or f",{organisation_id}," in (line.erased_from or "")


def _as_heard(agent: Any, entry: Any, moves: list[Any], outcomes: dict[int, dict[str, str]]) -> dict[str, Any]:
    """The columns of one Agent's minute."""
    assignee = entry.facts["attention"][0] if entry.facts["kind"] == "task" else None
    heard_by = {address for address, outcome in outcomes[entry.id].items() if outcome == "delivered"}
    answers: dict[str, str] = {}
    pending: dict[str, str] = {}
    last = entry
    for move in moves:
        reached, state = outcomes[move.id], move.facts["state"]
        if move.speaker_id != agent.id and reached.get(agent.address) != "delivered":
            continue
        concerned = {entry.sender, assignee, *(heard_by if state == "agreed" else ())}
        missed = {outcome for address, outcome in reached.items() if address in concerned} - {"delivered"}
        if "delivered" in reached.values() and not missed:
            answers[move.sender], last = state, move
            pending.pop(move.sender, None)
        elif "held" in reached.values() and "undelivered" not in missed:
            pending[move.sender] = state
    if answers.get(entry.sender) == "withdrawn":
        state = "withdrawn"
    elif assignee:
        state = answers.get(assignee, "open")
    elif "disputed" in answers.values():
        state = "disputed"
    else:
        state = "agreed" if heard_by and heard_by <= answers.keys() else "proposed"
    side = {entry.sender: "to_us", assignee: "by_us"}.get(agent.address, "") if assignee else ""
    return {
        "state": state,
        "side": side,
        "answers": answers,
        "pending": pending,
        "last_line": last,
        "changed_at": last.at,
    }


def store_minutes(apps: Any, schema_editor: Any) -> None:
    Line, Minute, Party, Delivery = (apps.get_model("calls", name) for name in ("Line", "Minute", "Party", "Delivery"))
    Party.objects.update(lines_seen=F("lines_said") + F("lines_heard"))
    in_minutes = Line.objects.filter(in_minutes=True).defer("text")
    for call_id in set(in_minutes.values_list("call_id", flat=True)):
        lines, moves = in_minutes.filter(call_id=call_id).order_by("id"), defaultdict(list)
        outcomes: dict[int, dict[str, str]] = defaultdict(dict)
        to_others = Delivery.objects.filter(line__in=lines.values("id")).exclude(listener=F("speaker"))
        for line_id, address, outcome in to_others.values_list("line_id", "listener__address", "outcome"):
            outcomes[line_id][address] = outcome
        for line in lines:
            moves[line.facts.get("about")].append(line)
        agents = {stay.agent for stay in Party.objects.filter(call_id=call_id).select_related("agent")}
        for entry in moves[None]:
            Line.objects.filter(id__in=[move.id for move in moves[entry.public_id]]).update(entry_id=entry.id)
            reached = outcomes[entry.id]
            hearers = [
                each for each in agents if each.id == entry.speaker_id or reached.get(each.address) == "delivered"
            ]
            Minute.objects.bulk_create(
                Minute(
                    line=entry,
                    agent=agent,
                    owner_id=agent.owner_id,
                    call_id=call_id,
                    began_here=True,
                    kind=entry.facts["kind"],
                    **_as_heard(agent, entry, moves[entry.public_id], outcomes),
                )
                for agent in sorted(hearers, key=lambda each: each.id != entry.speaker_id)
                if set(reached.values()) - {"undelivered"} and not _has_left(entry, agent.organisation_id)
            )


class Migration(migrations.Migration):
    dependencies = [("calls", "0013_questions")]
    operations = [migrations.RunPython(store_minutes, migrations.RunPython.noop)]
