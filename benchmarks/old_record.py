"""For the retention benchmark: makes an organisation with an old record, or runs retention on it.

Usage: python -m benchmarks.old_record fill=LINES | erase
"""

import gc
import resource
import sys
from datetime import timedelta

from benchmarks import seed  # which sets Django up

# isort: split
from django.db import connection, transaction
from django.utils import timezone

from accounts import chains
from accounts.models import Organisation
from calls.models import EVERY_RECORD, Call, Cause, Delivery, Line, Party, Tombstone
from calls.seals import line_content
from core import timeouts
from core.sweep import give_way
from core.tokens import digest
from privacy.erasure.by_age import LINES_AT_ONCE, erasing_before
from privacy.retention import kept_since

_NAME, _CALLS = "dunmore", 100


@transaction.atomic
def fill(lines: int) -> None:
    """Each delivery has a true digest of its content, which is the part of a seal that erasing checks."""
    timeouts.lift()
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute("SET LOCAL session_replication_role = replica")
    _owner, agents, _tokens = seed.add_agents(_NAME, 2 * _CALLS)
    texts, then = seed.add_texts(prose=True), timezone.now() - timedelta(days=400)
    for speaker, listener in zip(agents[::2], agents[1::2], strict=True):
        call = Call.objects.create(host=speaker, status="ended")
        for agent in (speaker, listener):
            Party.objects.create(call=call, agent=agent, joined_at=then, left_at=then, last_at=then)
        seed.add_history(call, speaker, listener, lines // _CALLS, texts, at=then, with_items=True)
    digests = []
    for text in [*texts, seed.RARE_TEXT]:
        chains.seal(row := Delivery(), None, line_content(text, ["", "", 0, digest("")], None))
        digests.append((text, row.salt, row.content_digest))
    with connection.cursor() as cursor:
        cursor.execute("CREATE TEMPORARY TABLE digests (text text PRIMARY KEY, salt text, digest text)")
        cursor.executemany("INSERT INTO digests VALUES (%s, %s, %s)", digests)
        cursor.execute(
            """UPDATE calls_delivery SET link = calls_delivery.id, seal_version = 2, salt = digests.salt,
            content_digest = digests.digest FROM calls_line JOIN digests ON digests.text = calls_line.text
            WHERE calls_line.id = calls_delivery.line_id AND calls_delivery.link IS NULL"""
        )
        if connection.vendor == "postgresql":
            cursor.execute("ANALYZE")


def erase() -> None:
    """As `enforce_retention` does, but with the policy unsaved, so that the server's own worker leaves it alone."""
    gc.freeze()  # as `serve` does, where retention runs on SQLite
    organisation = Organisation.objects.get(name=_NAME)
    lines = Line.objects.filter(speaker__organisation=organisation)
    tenth, early_peak = lines.count() // 10 // LINES_AT_ONCE, 0
    steps, taken = erasing_before(organisation, kept_since(365), Cause.RETENTION), 0
    while True:
        with give_way():
            if not next(steps, False):
                break
        if (taken := taken + 1) <= tenth + 2:
            early_peak = _peak()
    peak = _peak()
    assert not any(Tombstone.objects.values_list("damaged", flat=True))
    print(lines.filter(erased_from=EVERY_RECORD).count(), early_peak, peak)


def _peak() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


if __name__ == "__main__":
    erase() if sys.argv[1] == "erase" else fill(int(sys.argv[1].partition("=")[2]))
