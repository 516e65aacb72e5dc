"""Checks lines against their seals just before their content goes, so that erasing one hides no tampering."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

from django.db.models import Q

from accounts import chains
from calls.models import Artifact, Delivery, Line, MessageSeal
from calls.seals import line_content, message_content
from calls.verification.calls import stored_delivery, with_sealed_values
from calls.verification.erased import digest_of_remains
from core.id_lists import listed
from core.tokens import digest


@dataclass
class SealCheck:
    damaged: set[int] = field(default_factory=set)  # lines' ids
    remains: dict[int | None, dict[str, str]] = field(default_factory=lambda: defaultdict(dict))  # by call, then link


def check_seals(line_ids: Collection[int]) -> SealCheck:
    """Of a version-2 seal only the content is checked, since the rest can still be checked afterwards."""
    found, empty = SealCheck(), digest("")
    stored = Artifact.objects.filter(line_id__in=listed(line_ids)).values_list("line_id", "content")
    artifacts = {line_id: digest(content) for line_id, content in stored.iterator(10)}
    columns = ("text", "artifact_name", "artifact_media_type", "artifact_length", "files")
    lines = {row[0]: row[1:] for row in Line.objects.filter(id__in=listed(line_ids)).values_list("id", *columns)}

    version_1 = []
    sealed = Delivery.objects.filter(line_id__in=listed(line_ids), link__isnull=False)
    for pk, line_id, version, salt, sealed_digest in sealed.values_list(
        "id", "line_id", "seal_version", "salt", "content_digest"
    ):
        text, *artifact, files = lines[line_id]
        if version == 1:
            version_1.append(pk)
        elif not chains.is_content_of(
            salt, sealed_digest, line_content(text, [*artifact, artifacts.get(line_id, empty)], files)
        ):
            found.damaged.add(line_id)
    messages = MessageSeal.objects.filter(line_id__in=listed(line_ids)).values_list("line_id", "salt", "content_digest")
    for line_id, salt, content_digest in messages:
        if not chains.is_content_of(salt, content_digest, message_content(lines[line_id][0], lines[line_id][-1])):
            found.damaged.add(line_id)
    if version_1:
        _check_version_1(version_1, found)
    return found


def _check_version_1(delivery_ids: list[int], found: SealCheck) -> None:
    """Such a seal cannot be checked without the text, so the tombstone vouches for the row from now on."""
    deliveries = Delivery.objects.filter(id__in=delivery_ids)
    links_before = defaultdict(list)
    for call_id, link in deliveries.values_list("call_id", "link"):
        links_before[call_id].append((link or 0) - 1)
    before = Q(*(Q(call_id=call_id, link__in=links) for call_id, links in links_before.items()), _connector=Q.OR)
    seals = {row[:2]: row[2] for row in Delivery.objects.filter(before).values_list("call_id", "link", "seal")}
    for row in with_sealed_values(deliveries, "call_id", "call__public_id").iterator(10):
        call = row["call__public_id"]
        stored, heads = (
            stored_delivery(call, row),
            chains.heads_after(seals.get((row["call_id"], row["link"] - 1), call)),
        )
        if head := next(filter(stored.follows, heads), None):
            found.remains[row["call_id"]][str(row["link"])] = digest_of_remains(
                stored_delivery(call, row, bare=True), head
            )
        else:
            found.damaged.add(row["line_id"])
