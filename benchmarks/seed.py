"""Fills the database that the environment names, and prints the credentials as JSON.

Usage: python -m benchmarks.seed PAIRS LISTENERS LINES PROSE ARE_TASKS
"""

import json
import os
import random
import string
import sys
from datetime import datetime, timedelta
from typing import Any

import django

os.environ["DJANGO_SETTINGS_MODULE"] = "config.settings"
django.setup()

from django.db import connection, transaction  # noqa: E402
from django.test import Client  # noqa: E402
from django.utils import timezone  # noqa: E402

from accounts.models import Person  # noqa: E402
from accounts.people import found_organisation  # noqa: E402
from accounts.personal_tokens import create_personal_token  # noqa: E402
from agents.installations import add_app  # noqa: E402
from agents.models import Agent, Binding  # noqa: E402
from calls.models import Call, Line, Party, Progress, SearchBlock  # noqa: E402
from calls.search import index  # noqa: E402
from calls.search.indexing import BLOCK_LINES, BLOCK_SIZE, reindex_lines  # noqa: E402
from core.migrating import migrate  # noqa: E402
from core.searching import grams_of  # noqa: E402
from core.tokens import Prefix, digest, new_token  # noqa: E402
from switchboard_operator.calls.rings import place_call  # noqa: E402
from switchboard_operator.decisions import decide  # noqa: E402

COMMON, RARE = "release", "quokka"
RARE_TEXT = f"Only here is the {RARE} seen"


def add_agents(name: str, count: int) -> tuple[Person, list[Agent], list[list[str]]]:
    owner = found_organisation(name=name, founder=Person(email=f"{name}@example.com", name=name, hourly_line_budget=0))
    app, app_token = add_app(owner=owner, name=name, product="other")
    tokens, organisation = [new_token(Prefix.AGENT) for _ in range(count)], owner.organisation
    agents = Agent.objects.bulk_create(
        Agent(
            owner=owner,
            organisation=organisation,
            name=f"a{n}",
            address=f"a{n}@{organisation.host}",
            token_digest=digest(token),
        )
        for n, token in enumerate(tokens)
    )
    Binding.objects.bulk_create(Binding(agent=each, app=app, cursor=1, offered_until=timezone.now()) for each in agents)
    return owner, agents, [[app_token, token] for token in tokens]


def add_texts(prose: bool) -> list[str]:
    """Fills a temporary table with the texts that history repeats."""
    texts, chance = ["x" * 200], random.Random(1)
    if prose:  # made-up words, each as frequent as 1 over its rank
        words = ["".join(chance.choices(string.ascii_lowercase, k=chance.randint(2, 9))) for _ in range(150)]
        words[0] = COMMON
        drawn = chance.choices(words, [1 / (rank + 1) for rank in range(len(words))], k=30 * BLOCK_LINES)
        texts = [" ".join(drawn[start : start + 30]) for start in range(0, len(drawn), 30)]
    with connection.cursor() as cursor:
        cursor.execute("CREATE TEMPORARY TABLE texts (place integer PRIMARY KEY, text text)")
        cursor.executemany("INSERT INTO texts VALUES (%s, %s)", list(enumerate(texts)))
    return texts


def index_history(call: Call, listener: Agent, first_id: int, count: int, texts: list[str]) -> None:
    """Each block has the same texts, so its grams are made once. Two early lines then get the rare word."""
    keys = grams_of(" ".join(texts))
    keys |= {index.owner_key(listener.owner_id), index.organisation_key(listener.organisation_id)}
    blocks = SearchBlock.objects.bulk_create(
        SearchBlock(call=call, first_line_id=start, last_line_id=start + BLOCK_LINES - 1, size=BLOCK_SIZE)
        for start in range(first_id, first_id + count, BLOCK_LINES)
    )
    for block in blocks:
        index.store(block.id, keys)
    for line in Line.objects.filter(id__in=[first_id + 7, first_id + count // 3]):
        line.text = RARE_TEXT
        line.save()
        reindex_lines({line.id: line.call_id})


def add_history(
    call: Call,
    speaker: Agent,
    listener: Agent,
    count: int,
    texts: list[str],
    *,
    at: datetime | None = None,
    with_items: bool = False,
) -> None:
    """Lines that were delivered, read and handled. They bypass the Operator, so they have no seals or receipts."""
    listener.refresh_from_db()
    binding, now = listener.bindings.get(), connection.ops.adapt_datetimefield_value(at or timezone.now())
    last = Line.objects.latest("id").id
    values = {"call": call.id, "speaker": speaker.id, "listener": listener.id, "binding": binding.id, "last": last}
    values |= {"count": count, "now": now, "sender": speaker.address, "seq": listener.last_seq, "texts": len(texts)}  # type: ignore[dict-item]
    statements = [
        """WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %(count)s)
        INSERT INTO calls_line (public_id, call_id, at, kind, speaker_id, sender, gate, guidance_version, fingerprint,
            artifact_name, artifact_media_type, artifact_length, in_minutes, is_indexed, text)
        SELECT 'h' || (%(last)s + i), %(call)s, %(now)s, 'line', %(speaker)s, %(sender)s, 'clear', 0, '', '', '', 0,
            false, true, (SELECT text FROM texts WHERE place = i %% %(texts)s) FROM n""",
        """INSERT INTO calls_delivery (line_id, call_id, speaker_id, listener_id, outcome, asked, settled_at, seal)
        SELECT id, call_id, speaker_id, %(listener)s, 'delivered', false, at, '' FROM calls_line WHERE id > %(last)s""",
        """INSERT INTO calls_item (agent_id, seq, line_id, first_handed_at, first_handed_to_id, handled, for_others)
        SELECT %(listener)s, %(seq)s + id - %(last)s, id, at, %(binding)s, true, false
        FROM calls_line WHERE id > %(last)s""",
        """INSERT INTO calls_handing (item_id, binding_id)
        SELECT id, %(binding)s FROM calls_item WHERE agent_id = %(listener)s AND seq > %(seq)s""",
    ]
    is_prose = len(texts) > 1
    with connection.cursor() as cursor:
        for statement in statements[:2] if is_prose and not with_items else statements:  # a search reads no items
            cursor.execute(statement, values)
    Agent.objects.filter(id=listener.id).update(last_seq=listener.last_seq + count)
    Binding.objects.filter(id=binding.id).update(cursor=listener.last_seq + count)
    Party.objects.filter(call=call, agent=speaker).update(lines_said=count)
    Party.objects.filter(call=call, agent=listener).update(lines_heard=count)
    Progress.objects.create(binding=binding, call=call, lines_handed=count)
    if is_prose:
        index_history(call, listener, last + 1, count, texts)


def make_done_tasks(call: Call, speaker: Agent, listener: Agent) -> None:
    """Of the call's history."""
    history = call.lines.filter(kind="line")
    history.update(in_minutes=True, facts={"kind": "task", "attention": [listener.address]})
    with connection.cursor() as cursor:
        for agent, side in [(speaker, "to_us"), (listener, "by_us")]:
            cursor.execute(
                """INSERT INTO calls_minute (line_id, last_line_id, changed_at, call_id, agent_id, owner_id, side,
                    began_here, kind, state, answers, pending)
                SELECT id, id, at, call_id, %s, %s, %s, true, 'task', 'done', '{}', '{}'
                FROM calls_line WHERE call_id = %s AND kind = 'line'""",
                [agent.id, agent.owner_id, side, call.id],
            )


def seed(pairs: int, listeners: int, lines: int, prose: int, are_tasks: int) -> dict[str, Any]:
    _, speakers, speaking = add_agents("acme", pairs)
    owner, hearers, hearing = add_agents("borealis", pairs)
    calls, texts = [], add_texts(bool(prose))
    for speaker, hearer in zip(speakers, hearers, strict=True):
        calls.append(place_call(caller=speaker, to=hearer.address, call_id=None, title="").call)
        decide(prompt=owner.prompts.latest("id"), decision="always_allow")
        if lines:
            at = timezone.now() - timedelta(days=30 * are_tasks)
            add_history(calls[-1], speaker, hearer, lines // pairs, texts, at=at)
        if are_tasks:
            make_done_tasks(calls[-1], speaker, hearer)
    browser = Client()
    browser.force_login(owner)
    return {
        "speakers": speaking,
        "hearers": hearing,
        "words": {"common": COMMON, "rare": RARE},
        "calls": [call.public_id for call in calls],
        "listeners": add_agents("cobalt", listeners)[2],
        "personal_token": create_personal_token(person=owner, name="benchmarks")[1],
        "session": browser.cookies["sessionid"].value,
    }


if __name__ == "__main__":
    migrate()
    with transaction.atomic(), connection.cursor() as sql:
        if connection.vendor == "postgresql":
            sql.execute("SET LOCAL session_replication_role = replica")  # skips a million foreign-key checks
        print(json.dumps(seed(*map(int, sys.argv[1:]))))
        if connection.vendor == "postgresql" and int(sys.argv[3]):
            sql.execute("ANALYZE")  # as autovacuum would have, while that history grew
