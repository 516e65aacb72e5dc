"""Files as an operator meets them: the storage's setting, the record's check, and backups."""

import shutil
import sqlite3

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.core.files.storage import default_storage
from django.db import connection

from calls import verification
from calls.files.folder import FolderStorage
from calls.models import File, Line
from config.doctor.storage import check_files
from config.environment import file_storage
from config.management.commands.backup import _copy_database_and_files
from tests.support.doors import App
from tests.support.processes import Server
from tests.support.record import findings, on_page
from tests.support.samples import BINARY, SECRET


def test_a_files_url_is_read_or_refused_without_being_quoted(monkeypatch):
    def read(url):
        monkeypatch.setenv("SWITCHBOARD_FILES_URL", url)
        return file_storage.file_storage()["OPTIONS"]

    assert read("s3://calls") == {"bucket_name": "calls"}
    assert read("s3://k:a%2Fb+@calls/x/y/")["secret_key"] == "a/b+"
    assert str(read("file:///srv/my%20files")["location"]) == "/srv/my files"
    for url, advice in {
        "https://k:hidden@calls": "s3://",
        "file://hidden": "file:///",
        "s3://k:hid/den@calls": "%2F",
        "s3://k:hid?den@calls": "%2F",
        "s3://hidden@calls": "or neither",
        "s3://k:hidden@": "bucket",
        "s3://k:hidden@[calls": "as a URL",
        "s3://k:hidden@calls:9000": "endpoint",
        "s3://calls?secret=hidden": "no options",
        "s3://calls?endpoint=hidden": "https://HOST",
        "s3://calls?region=hid/den": "eu-west-1",
    }.items():
        with pytest.raises(ImproperlyConfigured, match=f"^SWITCHBOARD_FILES_URL .*{advice}") as refusal:
            read(url)
        assert "hid" not in str(refusal.value)
    monkeypatch.setattr(file_storage, "find_spec", lambda name: None)
    with pytest.raises(ImproperlyConfigured, match="s3 extra"):
        read("s3://calls")


def test_the_doctor_warns_of_several_processes_until_told_that_they_share_a_folder(settings, monkeypatch):
    assert [each.level for each in check_files()] == ["warning" if settings.REDIS_URL else "ok"]
    settings.REDIS_URL = "redis://127.0.0.1"
    assert [each.level for each in check_files()] == ["warning"]
    monkeypatch.setenv("SWITCHBOARD_FILES_URL", default_storage.folder.as_uri())
    assert [each.level for each in check_files()] == ["ok"]


def test_the_check_names_each_file_that_disagrees_with_its_line(monkeypatch, maya, omar, caller, callee, call):
    names = ["intact", "changed", "cut", "missing", "renamed", "swapped", "unlinked", "doomed"]
    ids = {name: caller.upload(name, b"one") for name in [*names, "added"]}
    line, bare = caller.say("Here", files=[ids[name] for name in names])["id"], caller.say("No files")["id"]
    caller.say("Held", files=[caller.upload(".env", SECRET.encode())])
    assert findings(maya) == findings(omar) == []

    def row(name):
        return File.objects.filter(public_id=ids[name])

    (default_storage.folder / ids["changed"]).write_bytes(b"two")
    (default_storage.folder / ids["cut"]).write_bytes(b"o")
    default_storage.delete(ids["missing"])
    row("renamed").update(name="other"), row("swapped").update(sha256="0" * 64)
    row("doomed").update(delete_at=row("added").get().delete_at)
    row("unlinked").get().lines.clear()
    row("added").get().lines.add(Line.objects.get(public_id=bare))

    found = on_page(omar)
    faults = dict.fromkeys(["renamed", "swapped", "doomed"], "its row no longer agrees with its line")
    faults |= {"changed": "its bytes were changed", "cut": "its bytes were changed", "missing": "its bytes are missing"}
    faults |= {"unlinked": "it was removed, or taken off its line"}
    assert found.keys() == set(findings(maya))
    assert found.pop(f"File {ids['added']} on line {bare}: it was not sent with that line.")
    link = f"/audit/calls/{call}/?at={line}#{line}"
    assert found == {f"File {ids[name]} ('{name}') on line {line}: {fault}.": link for name, fault in faults.items()}
    monkeypatch.setattr(verification, "FILE_SECONDS", 0)
    assert len(on_page(omar)) == 5, "with no time for bytes, the page still checks rows and links"
    organisation = row("intact").get().organisation
    assert len(list(verification.verify_organisation(organisation, every_byte=True))) == 8


def test_a_backup_agrees_with_itself_when_a_file_is_redacted_meanwhile(monkeypatch, tmp_path, maya, caller, call):
    if connection.vendor != "sqlite":
        pytest.skip("backup is for SQLite")
    lost = caller.upload("lost", b"lost")
    default_storage.delete(lost)
    caller.say("Held", files=[secret := caller.upload(".env", SECRET.encode())])
    opened = default_storage.open

    def redact_first(name):
        monkeypatch.undo()
        maya.decide("redact")
        return opened(name)

    monkeypatch.setattr(default_storage, "open", redact_first)
    copy = sqlite3.connect(":memory:")

    assert _copy_database_and_files(copy, FolderStorage(tmp_path)) == {lost}
    [kept] = tmp_path.iterdir()
    assert {name for (name,) in copy.execute("SELECT public_id FROM calls_file")} == {lost, kept.name}
    assert kept.name != secret and b"[redacted]" in kept.read_bytes()


def test_a_restored_folder_serves_its_files(server, tmp_path):
    maya = server.person("Maya")
    caller, callee = maya.agent("caller"), maya.agent("callee")
    caller.calls(callee)
    caller.say("Here", files=[file := caller.upload("build", BINARY)])

    server.command("backup", tmp_path / "restored/data")
    server.kill(), shutil.rmtree(server.data)

    with Server(tmp_path / "restored") as restored:
        assert callee.through(App(restored, callee.app.token)).download(file) == BINARY
        (restored.data / "files" / file).write_bytes(BINARY[::-1])
        done = restored.run("verify_record")
    assert done.returncode == 1 and done.stdout.startswith(f"File {file} ('build')")
