"""The secret key: changing it, and refusing the wrong one. Real commands, on SQLite and PostgreSQL."""

import subprocess
import sys

import pytest

from tests.support.releases import Installation

OLD, NEW, WRONG = (f"made-up-{name}-key-" * 4 for name in ("old", "new", "wrong"))
ADD_PERSON = ["add_person", "--email", "ada@example.com", "--name", "Ada", "--organisation", "Acme"]


def refuses(site, *command):
    done = site.run(*command)
    assert done.returncode == 1 and "Traceback" not in done.stderr and "made-up" not in done.stdout + done.stderr
    return done.stdout + done.stderr


def test_a_generated_key_is_rotated_under_a_running_server(tmp_path):
    with Installation(tmp_path) as site:
        maya, omar = site.person("Maya"), site.person("Omar")
        caller, callee = maya.agent("planner"), omar.agent("builder")
        caller.calls(callee, title="Plans")
        said, attempt, pages = caller.say("One", key="first"), caller.app.attempt(), maya.pages
        old, sealed = (site.data / "secret_key").read_text(), site.sql("SELECT seal FROM calls_delivery")

        printed = site.command("rotate_key")
        caller.say("Two")
        site.stop(), site.up()
        caller.say("Three")

        assert "Restart every server" in printed and (site.data / "secret_key").read_text() not in printed + old
        assert (site.data / "secret_key").stat().st_mode & 0o777 == 0o600
        assert site.sql("SELECT seal FROM calls_delivery WHERE link = 1") == sealed
        assert site.sql("SELECT seal_key FROM calls_delivery ORDER BY link") == [(1,), (1,), (2,)]
        assert caller.say("One", key="first")["id"] == said["id"]
        assert caller.app.call("connect", attempt=attempt, intent="new", name="later")["name"] == "later"
        assert "The record is intact" in pages.submit("/audit/").text
        assert "does not match" in refuses(site.use(SWITCHBOARD_SECRET_KEY=old), "verify_record")


def test_a_key_in_the_environment_is_rotated(tmp_path, postgres):
    site = Installation(tmp_path, DATABASE_URL=postgres.migrated_database(), SWITCHBOARD_SECRET_KEY=OLD)
    site.command(*ADD_PERSON)
    assert "Set SWITCHBOARD_NEW_SECRET_KEY" in refuses(site, "rotate_key")
    assert "too short" in refuses(site.use(SWITCHBOARD_NEW_SECRET_KEY="made-up"), "rotate_key")

    site.use(SWITCHBOARD_NEW_SECRET_KEY=NEW)
    assert site.command("rotate_key") == site.command("rotate_key")  # a repeat, as after a lost terminal

    assert "does not match" in refuses(site, "serve", "--port", str(site.port))
    assert "intact" in site.use(SWITCHBOARD_SECRET_KEY=NEW).command("verify_record")
    assert not (site.data / "secret_key").exists()


def test_every_key_is_renewed_only_while_no_server_runs(tmp_path, storage):
    with Installation(tmp_path, **storage) as site:
        maya = site.person("Maya")
        caller, callee = maya.agent("planner"), maya.agent("builder")
        caller.calls(callee), caller.say("One")
        keys = site.sql("SELECT wrapped FROM accounts_key ORDER BY id")

        assert "Stop them all" in refuses(site, "rotate_key", "--all")
        assert site.sql("SELECT wrapped FROM accounts_key ORDER BY id") == keys
        site.stop()
        assert "Every key is new" in site.command("rotate_key", "--all")

        site.up(), caller.say("Two")
        assert callee.hears() == ["One", "Two"] and "intact" in site.command("verify_record")


CRASH = """
import os, sys
from config import cli
from config.environment import key_file
replace = key_file.replace
key_file.replace = lambda *given: ({replaces} and replace(*given), os._exit(9))
sys.argv[1:] = ["rotate_key"]
cli.main()
"""


@pytest.mark.parametrize("replaces", [False, True], ids=["before the file is replaced", "after"])
def test_a_crash_while_rotating_leaves_a_key_that_works(tmp_path, replaces):
    site = Installation(tmp_path).migrated()
    site.command(*ADD_PERSON)
    old = (site.data / "secret_key").read_text()

    assert subprocess.run([sys.executable, "-c", CRASH.format(replaces=replaces)], **site.options).returncode == 9

    assert ((site.data / "secret_key").read_text() != old) == replaces
    assert "intact" in site.command("verify_record")
    assert "cut short" in site.run("doctor", "--port", str(site.port)).stdout
    with site:
        assert site.sql("SELECT DISTINCT json_array_length(wrapped) FROM accounts_key") == [(1,)]
    assert site.use(SWITCHBOARD_SECRET_KEY=old).run("verify_record").returncode == replaces


def test_a_missing_key_file_is_not_replaced_and_a_wrong_one_is_refused(tmp_path, storage):
    site = Installation(tmp_path, **storage)
    site.command(*ADD_PERSON)
    key, serve, doctor = site.data / "secret_key", *([name, "--port", str(site.port)] for name in ("serve", "doctor"))
    right = key.read_text()

    key.unlink()
    assert "secret_key is missing. Restore" in refuses(site, *serve)
    assert "failure  Secret key" in refuses(site, *doctor)
    assert not key.exists()

    key.write_text(WRONG)
    for command in (serve, doctor, ADD_PERSON, ["verify_record"], ["rotate_key"], ["migrate"]):
        assert "The secret key does not match this database" in refuses(site, *command)

    key.write_text(right)
    assert "intact" in site.command("verify_record")


def test_a_released_database_is_upgraded_only_under_its_own_key_and_stays_guarded(tmp_path, first_release):
    with Installation(tmp_path, program=first_release, SWITCHBOARD_SECRET_KEY=OLD) as site:
        maya, omar = site.person("Maya"), site.person("Omar")
        noor, caller, callee = maya.colleague("Noor"), maya.agent("planner"), omar.agent("builder")
        maya.set(caller, guidance="Be careful.")
        caller.calls(callee, title="Plans"), caller.say("One", artifact={"name": "a", "content": "é"})
        pages, migrations = maya.pages, site.sql("SELECT count(*) FROM django_migrations")
        site.stop()

        assert "does not match" in refuses(site.use(SWITCHBOARD_SECRET_KEY=WRONG), "serve", "--port", str(site.port))
        assert site.sql("SELECT count(*) FROM django_migrations") == migrations

        site.use(SWITCHBOARD_SECRET_KEY=OLD).up()
        caller.say("Two")
        assert site.sql("SELECT seal_version FROM calls_delivery ORDER BY link") == [(1,), (2,)]
        assert "The record is intact" in pages.submit("/audit/").text
        site.stop()

    new_owner = f"(SELECT id FROM accounts_person WHERE email = '{noor.email}')"
    site.sql(f"UPDATE agents_app SET owner_id = {new_owner} WHERE public_id = '{caller.app.id}'")
    site.sql(f"UPDATE agents_agent SET owner_id = {new_owner} WHERE name = 'planner'")
    site.sql("UPDATE agents_guidance SET at = '2020-01-01 00:00:00'")
    site.sql("UPDATE calls_line SET text = 'Edited' WHERE text = 'One'")
    found = refuses(site, "verify_record")
    assert all(words in found for words in ("owner was changed", "another date", "(delivery 1) was edited", ": 3."))
