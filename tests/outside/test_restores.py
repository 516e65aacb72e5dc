"""A restore or a rollback skips no line, whichever cursor a client holds from the history that was lost."""

import secrets
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psycopg
import pytest

from tests.support.doors import texts
from tests.support.in_process import eventually
from tests.support.machines import Machine, wakes
from tests.support.processes import SWITCHBOARD, require
from tests.support.releases import FIRST_RELEASE, RELEASES, Installation, unpack
from tests.support.services import Postgres


def postgres_tool(name, *arguments, **options):
    programs = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    subprocess.run([require(name, also_in=programs), *map(str, arguments)], check=True, **options)


def back_up(site, to):
    if site.database_url:
        postgres_tool("pg_dump", "--format=custom", f"--file={to}", site.database_url)
    else:
        site.command("backup", str(to))


def restore_elsewhere(site, backup, request):
    """As the manual says."""
    if site.database_url:
        site.use(DATABASE_URL=request.getfixturevalue("postgres").new_database())
        postgres_tool("pg_restore", "--no-owner", "--single-transaction", f"--dbname={site.database_url}", backup)
    else:
        site.use(SWITCHBOARD_DATA_DIR=str(shutil.copytree(backup, tempfile.mkdtemp(dir=backup.parent) + "/data")))


def restore_in_place(site, backup, request):
    site.use()
    if site.database_url:
        site.sql("DROP SCHEMA public CASCADE"), site.sql("CREATE SCHEMA public")
        postgres_tool("pg_restore", f"--dbname={site.database_url}", backup)
    else:
        data = Path(site.environment["SWITCHBOARD_DATA_DIR"])
        for log in data.glob("switchboard.sqlite3-*"):
            log.unlink()
        shutil.copytree(backup, data, dirs_exist_ok=True)


class Call:
    """A speaker, and three listeners who each keep their place in a different way."""

    def __init__(self, site):
        self.admin = maya = site.person("Maya")
        self.speaker, self.said = maya.agent("speaker"), 0
        self.listeners = self.checks, self.talks, self.forgets = [maya.agent(n) for n in ("checks", "talks", "forgets")]
        self.calls = [self.speaker.calls(listener) for listener in self.listeners]
        self.cursors = [listener.check()["cursor"] for listener in self.listeners]

    def say(self, count):
        lines = [f"Line {self.said + n}" for n in range(count)]
        self.said += count
        for line in lines:
            for call_id in self.calls:
                self.speaker.say(line, call_id=call_id)
        return lines

    def read(self, talk_has_since=True):
        read_too = self.talks.talk if talk_has_since else lambda text, since: self.talks.check(since=since)
        pages = [
            self.checks.check(since=self.cursors[0]),
            read_too(text="Go on", since=self.cursors[1]),
            self.forgets.check(),
        ]
        self.cursors = [page["cursor"] for page in pages]
        return [texts(page["items"]) for page in pages]


@pytest.mark.parametrize("made_by", ["this release", *RELEASES])
def test_a_backup_restored_again_and_again_skips_no_line_and_tells_the_admin(storage, made_by, tmp_path, request):
    is_old = made_by != "this release"
    with Installation(tmp_path, program=unpack(made_by, tmp_path) if is_old else SWITCHBOARD, **storage) as site:
        call = Call(site)
        machine = Machine(tmp_path / "home", call.checks)
        # The first release's script has no such flag, and always says that it is watching.
        monitor = machine.background(machine.monitor("run"), flags="" if made_by == FIRST_RELEASE else "--verbose")
        request.addfinalizer(monitor.kill)
        back_up(site, tmp_path / "backup")
        lost = call.say(5)
        eventually(lambda: wakes(monitor))
        assert call.read(talk_has_since=not is_old) == [lost] * 3

        restores = [(restore_in_place, 6), (restore_elsewhere, 2), (restore_in_place, 7)]
        for restore, count in restores[:1] if is_old else restores:  # each restore of an old backup migrates again
            # Paused, so that it next hears from the server when the new lines are there already.
            monitor.process.send_signal(signal.SIGSTOP)
            site.stop()
            restore(site, tmp_path / "backup", request)
            site.up()
            woken, lines = len(wakes(monitor)), call.say(count)
            monitor.process.send_signal(signal.SIGCONT)

            eventually(lambda woken=woken: len(wakes(monitor)) > woken, 30)
            assert call.read() == [lines] * 3
            assert call.admin.get("organisation/")["retention_paused"] is True
            call.admin.api("PATCH", "organisation/", retention_paused=False)

        assert "This server was restored to" in call.admin.pages.text("/")
        assert call.checks.refused("check", since=call.cursors[0] + 1)["code"] == "bad_cursor"
        assert "intact" in site.command("verify_record")


def test_prompt_restarts_backups_and_upkeep_leave_no_gap(storage, tmp_path):
    with Installation(tmp_path, **storage) as site:
        call = Call(site)
        for how in (signal.SIGTERM, signal.SIGKILL if site.database_url else signal.SIGINT):
            call.say(1)
            back_up(site, tmp_path / how.name)
            site.stop(how)
            if site.database_url:
                with psycopg.connect(site.database_url, autocommit=True) as database:
                    database.execute("VACUUM (FULL, FREEZE)")
            site.up()
        call.say(1)

        numbers = [item["seq"] for item in call.checks.items(since=0)]
        assert len(numbers) >= 3 and numbers == list(range(2, 2 + len(numbers)))
        assert call.checks.refused("check", since=numbers[-1] + 1)["code"] == "bad_cursor"
        assert call.admin.get("organisation/")["retention_paused"] is False


def test_sqlite_files_put_back_in_place_skip_no_line(tmp_path):
    with Installation(tmp_path) as site:
        call = Call(site)
        for how in (signal.SIGKILL, signal.SIGTERM):
            site.stop(how)
            snapshot = shutil.copytree(site.data, tmp_path / how.name)
            site.up()
            assert [call.say(5)] * 3 == call.read()

            site.stop()
            for log in site.data.glob("switchboard.sqlite3-*"):
                log.unlink()
            shutil.copytree(snapshot, site.data, dirs_exist_ok=True)
            site.up()
            assert [call.say(6)] * 3 == call.read()


def test_postgres_going_back_under_a_running_server_skips_no_line(tmp_path):
    with tempfile.TemporaryDirectory(prefix="switchboard-rollback-") as folder:
        cluster, data = Postgres(folder, "-c", "fsync=off").up(), Path(folder, "data")
        try:
            storage = {"DATABASE_URL": cluster.migrated_database(), "SWITCHBOARD_SECRET_KEY": secrets.token_urlsafe(48)}
            with Installation(tmp_path, **storage) as site:
                call = Call(site)
                for is_replica in (False, True):
                    base = Path(folder, "base")
                    postgres_tool("pg_basebackup", "-d", cluster.url, "-D", base, "-c", "fast", "-N", **cluster.options)
                    assert [call.say(5)] * 3 == call.read()

                    cluster.stop(signal.SIGQUIT)
                    shutil.rmtree(data)
                    base.rename(data)
                    if is_replica:
                        (data / "standby.signal").touch()
                    cluster.up()
                    if is_replica:
                        with psycopg.connect(cluster.url, autocommit=True) as database:
                            database.execute("SELECT pg_promote()")
                    eventually(lambda: call.speaker.call("check").get("cursor"), 60)

                    assert [call.say(6)] * 3 == call.read()
                assert call.admin.get("organisation/")["retention_paused"] is True
        finally:
            cluster.stop(signal.SIGQUIT)


def test_point_in_time_recovery_skips_no_line_for_a_role_without_privileges(tmp_path):
    with tempfile.TemporaryDirectory(prefix="switchboard-recovery-") as folder:
        cluster = Postgres(folder, "-c", "fsync=off").up()
        try:
            with psycopg.connect(cluster.url, autocommit=True) as database:
                database.execute("CREATE ROLE plain LOGIN")
                database.execute("CREATE DATABASE calls OWNER plain")
            with Installation(tmp_path, DATABASE_URL=f"postgres://plain@127.0.0.1:{cluster.port}/calls") as site:
                call, base, data = Call(site), Path(folder, "base"), Path(folder, "data")
                postgres_tool("pg_basebackup", "-d", cluster.url, "-D", base, "-c", "fast", "-N", **cluster.options)
                call.say(5), call.read()
                site.stop(), cluster.stop(signal.SIGQUIT)

                shutil.rmtree(data)
                base.rename(data)
                (data / "recovery.signal").touch()
                cluster.arguments += ["-c", "restore_command=false", "-c", "hot_standby=off"]
                cluster.up(), site.up()

                assert [call.say(6)] * 3 == call.read()
        finally:
            cluster.stop(signal.SIGQUIT)
