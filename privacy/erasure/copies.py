"""What an organisation keeps beside its lines that quotes them, or that its people and Agents wrote to each other."""

from django.db.models import Q, QuerySet

from agents.outsiders import with_outsiders
from calls.models import Gate, HostReport, Kind, Line
from core.id_lists import listed
from projects.models import ProjectDecision
from switchboard_operator.models import Prompt

# A notice with any of these facts has someone's words, or says where a line's secrets were.
_QUOTING = ("note", "choice", "findings")
NOTICES_THAT_QUOTE = (Kind.UNDELIVERED, Kind.REDACTED, Kind.RESPONSE)
HAS_WORDS = ~Q(text="", note="", choice="")


def erase_copies(organisation_id: int, line_ids: list[int]) -> None:
    """Of these lines: its prompts' findings and notes, its notices and hosts' reports, and copies in projects."""
    lines = Line.objects.filter(id__in=listed(line_ids))
    ours = with_outsiders(organisation_id)
    prompts = Prompt.objects.filter(HAS_WORDS, line_id__in=listed(line_ids), owner__organisation__in=ours)
    # The note on a budget's prompt is passed on with each line that it drops.
    noted = lines.filter(Q(id__in=prompts.values("line_id")) | Q(gate=Gate.BUDGET))
    if rows := list(noted.values_list("id", "call_id", "public_id")):
        ids, call_ids, public_ids = zip(*rows, strict=True)
        about = Line.objects.filter(call_id__in=set(call_ids), id__gt=min(ids), facts__line_id__in=public_ids)
        blank_notices(about.filter(written_for__organisation__in=ours))
        blank_prompts(prompts)
    HostReport.objects.filter(line_id__in=listed(line_ids), agent__organisation_id=organisation_id).delete()
    decisions = lines.filter(in_minutes=True).values("public_id")
    ProjectDecision.objects.filter(project__organisation_id=organisation_id, copied_from__in=decisions).delete()


def blank_prompts(prompts: QuerySet[Prompt]) -> None:
    prompts.update(text="", findings=[], options=[], note="", choice="")


def blank_notices(lines: QuerySet[Line]) -> None:
    """A notice has no seal. The first release stored its sentence too, which is made again from the facts."""
    notices = list(lines.filter(kind__in=NOTICES_THAT_QUOTE).only("kind", "facts", "text"))
    quoting = [each for each in notices if any((each.facts or {}).get(name) for name in _QUOTING)]
    for each in quoting:
        facts = {name: value for name, value in (each.facts or {}).items() if name not in _QUOTING}
        each.facts = facts | {"note": None, "choice": None} if each.kind == Kind.RESPONSE else facts
        each.text = ""
    Line.objects.bulk_update(quoting, ["facts", "text"])
