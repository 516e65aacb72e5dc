"""Two partners' servers under traffic, as each is killed, frozen, cut off and restored."""

import contextlib
import itertools
import sqlite3
import subprocess

import psycopg

from tests.support.cluster import killed
from tests.support.doors import kinds, together
from tests.support.in_process import eventually
from tests.support.partner_servers import PartnerServers
from tests.support.partner_traffic import traffic_between
from tests.support.processes import require


def on_sqlite(server, statement):
    with contextlib.closing(sqlite3.connect(server.data / "switchboard.sqlite3", timeout=30)) as database, database:
        return database.execute(statement).fetchall()


def on_postgresql(url, statement):
    with psycopg.connect(url) as database:
        cursor = database.execute(statement)
        return cursor.fetchall() if cursor.description else None


def next_item(chat, kind):
    read = []

    def found():
        read.extend(chat.listen(wait_seconds=1)["items"])
        return kind in kinds(read)

    eventually(found, 150)
    return read[kinds(read).index(kind)]


def test_no_line_goes_astray_and_a_restore_is_told_on_a_silent_call(tmp_path):
    with PartnerServers(tmp_path, "-c", "fsync=off") as both:
        with traffic_between(both.servers, between_lines=1.5) as traffic:
            for fault in itertools.islice(both.faults(seed=1, brief=True), 7):
                print(f"{fault}, after {traffic.line_count} lines")
                traffic.flows()

        (here, there), unsent = both.servers, "SELECT 1 FROM operator_callevent"
        eventually(lambda: not on_sqlite(here, unsent) and not on_postgresql(both.database, unsent), 90)
        backup = subprocess.check_output([require("pg_dump"), both.database])
        speaker, listener, *_, bystander = traffic.chats
        speaker.say("Lost by the restore"), next_item(listener, "line"), next_item(speaker, "line.delivered")
        eventually(lambda: not on_sqlite(here, unsent), 90)

        with killed(both.worker), killed(there):
            on_postgresql(both.database, "DROP SCHEMA public CASCADE; CREATE SCHEMA public")
            subprocess.run([require("psql"), both.database], input=backup, check=True, capture_output=True)
        on_sqlite(here, "UPDATE accounts_partnership SET checked_at = '2000-01-01'")  # or it would wait a minute

        for ended in together(*(lambda chat=chat: next_item(chat, "call.ended") for chat in (speaker, listener))):
            assert ended["data"]["cause"] == "out_of_step" and "restore from a backup" in ended["data"]["text"]
        bystander.say("This call had not moved")
        assert next_item(traffic.listener_of[bystander], "line")["data"]["text"] == "This call had not moved"
