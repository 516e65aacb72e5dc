"""Which files go with which lines."""

from collections.abc import Iterable, Sequence

from accounts.models import Person
from calls.models import File, Line
from core import limits
from core.text import check_storable


def files_on(lines: Iterable[Line]) -> dict[int, list[File]]:
    """By line, in the order sent. The caller has checked that the reader may see these lines whole."""
    listed = {line.id: [each["id"] for each in line.files] for line in lines if line.files}
    wanted = {file_id for file_ids in listed.values() for file_id in file_ids}
    found = File.objects.defer("findings").in_bulk(wanted, field_name="public_id")
    return {line_id: [found[each] for each in file_ids if each in found] for line_id, file_ids in listed.items()}


def caption(names: Iterable[str]) -> str:
    """Every line has a text, so one that is only files has their names."""
    return ", ".join(names)


def text_or_caption(owner: Person, text: str, file_ids: Sequence[str]) -> str:
    if text.strip() or not file_ids:
        return text
    file_ids = list(dict.fromkeys(file_ids))[: limits.FILES_PER_LINE]
    for file_id in file_ids:
        check_storable("files", file_id)
    names = dict(owner.files.filter(public_id__in=file_ids).values_list("public_id", "name"))
    return caption(names.get(each, "?") for each in file_ids)  # an unknown id is refused when the line is said
