"""SQLite's write-ahead log stays small, loses erased text, and is never checkpointed in the way that can corrupt it."""

import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from django.db import connection

from core import checkpoints
from tests.support.in_process import eventually

pytestmark = pytest.mark.skipif(connection.vendor != "sqlite", reason="PostgreSQL keeps its own log")

SECRET = "AKIA" + "Q7ZP4XN2LM5RT3VB"


def stored():
    path = connection.settings_dict["NAME"]
    # In another process: closing a file in this one would drop SQLite's locks on it.
    return subprocess.run(["cat", path, f"{path}-wal"], capture_output=True, check=True).stdout


def test_connections_flush_fully_and_never_checkpoint_by_themselves(site):
    with connection.cursor() as cursor:
        values = [cursor.execute(f"PRAGMA {name}").fetchone()[0] for name in ("fullfsync", "wal_autocheckpoint")]

    assert values == [1, 0]


def test_a_log_that_has_grown_is_cut_back(site):
    log = Path(f"{connection.settings_dict['NAME']}-wal")
    with connection.cursor() as cursor:
        cursor.execute(f"CREATE TABLE ballast AS SELECT randomblob({checkpoints.LOG_BYTES + 2**20})")
        cursor.execute("DROP TABLE ballast")

    eventually(lambda: log.stat().st_size <= checkpoints.LOG_BYTES)


def test_no_writer_can_rewind_the_log_as_a_checkpoint_starts(site, maya, monkeypatch):
    """Rewinding is what corrupts, and shows as a new salt in the log's header."""
    path, connect, rewound = connection.settings_dict["NAME"], sqlite3.connect, []

    def salt():
        return Path(f"{path}-wal").read_bytes()[16:24]

    def write_first(statement):
        if "wal_checkpoint" in statement:
            before = salt()
            with closing(connect(path)) as writer:
                writer.executescript("PRAGMA wal_autocheckpoint=0; PRAGMA user_version=0")
            rewound.append(salt() != before)

    def traced(*arguments, **options):
        database = connect(*arguments, **options)
        database.set_trace_callback(write_first)
        return database

    monkeypatch.setattr(sqlite3, "connect", traced)
    checkpoints.scrub_log(), checkpoints.scrub_log()

    assert len(rewound) >= 4 and not any(rewound)


@pytest.mark.parametrize("long_reader", [False, True])
def test_a_dropped_secret_leaves_the_files(caller, call, maya, long_reader):
    assert caller.say(f"The key is {SECRET}")["status"] == "held" and SECRET.encode() in stored()

    with closing(sqlite3.connect(connection.settings_dict["NAME"])) as reader:
        if long_reader:
            reader.execute("BEGIN")
            reader.execute("SELECT count(*) FROM calls_line")
        maya.decide("deny")
        assert (SECRET.encode() in stored()) == long_reader

    eventually(lambda: SECRET.encode() not in stored())
