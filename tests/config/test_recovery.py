"""Work that is cut short is finished or undone."""

import sys
from unittest import mock

import httpx2
import pytest
from django.core.files.storage import default_storage
from django.db import OperationalError

from calls.models import File, FileState
from config.server.recovery import recover
from config.tasks import send_messages
from tests.support.doors import kinds
from tests.support.filling import form_on
from tests.support.in_process import in_own_connection
from tests.support.peers import Peer


def pair(one, other):
    return other.api("POST", "partners/", link=one.api("POST", "partners/")["link"])


def test_a_pairing_whose_reply_was_lost_is_undone(site, settings, clock, maya):
    settings.PRIVATE_HOSTS = ["127.0.0.1"]
    with Peer(site, "zebra234") as zebra:
        zebra.pair(maya)
        zebra.script = [(401, {}, b"")]  # it never stored its side

        clock.skip(seconds=21), send_messages()

        assert maya.all("partners/") == []
        zebra.pair(maya)
        clock.skip(seconds=21), send_messages()
        zebra.script = [(401, {}, b"")]  # once it has answered, one refusal ends nothing
        clock.skip(seconds=61), send_messages()
        assert [each["status"] for each in maya.all("partners/")] == ["failing"]


def test_the_calls_of_an_ended_partnership_end_and_later_ones_do_not(maya, omar, caller, callee, peer):
    partnership = pair(maya, omar)
    caller.calls(callee)
    with mock.patch("federation.partners.endings.lock_call", side_effect=OperationalError):
        assert omar.request("DELETE", f"partners/{partnership['id']}/").status_code == 503
    later = peer.calls(callee)

    recover()

    assert "call.ended" in kinds(caller.items())
    peer.say("Still here", call_id=later)
    assert callee.hears() == ["Still here"]


def test_a_form_whose_process_died_after_acting_does_not_act_again(clock, maya):
    form = form_on(maya.pages, "/admin/accounts/partnership/", "/links/")
    with mock.patch("web.repeats.zlib.compress", side_effect=OperationalError):  # so its answer is not kept
        form.send()
    clock.skip(minutes=3)

    repeat = form.send()

    assert repeat.status_code == 409 and "may have been done" in repeat.text
    assert maya.pages.text("/admin/accounts/partnership/").count("/withdraw/") == 1


def test_an_upload_under_way_is_left_alone(caller, callee, call, monkeypatch):
    save = default_storage.save

    def save_while_another_server_starts(name, content):
        save(name, content)
        in_own_connection(recover).result()
        assert File.objects.get(public_id=name).state == FileState.STORING

    monkeypatch.setattr(default_storage, "save", save_while_another_server_starts)
    caller.say("Here", files=[file := caller.upload("notes", b"Notes")])

    assert callee.download(file) == b"Notes"


DIES = """
import os
from calls.files.folder import FolderStorage
from config import cli

def dying(storage, name, *content, real=FolderStorage.{method}):
    if content:
        real(storage, name, *content)
    if storage.exists(name):
        os._exit(9)

FolderStorage.{method} = dying
cli.main()
"""


def restart_to_die_in(server, method):
    """As soon as it has saved a file, or is about to delete one."""
    server.kill()
    usual = server.arguments
    server.arguments = [sys.executable, "-c", DIES.format(method=method), *usual[1:]]
    server.up()
    server.arguments = usual


def test_a_killed_upload_is_undone_and_a_killed_erasure_is_finished(server):
    maya = server.person("Maya")
    caller, callee = maya.agent("caller"), maya.agent("callee")
    caller.calls(callee)
    begun, files = caller.file(name="notes"), server.data / "files"

    restart_to_die_in(server, "save")
    with pytest.raises(httpx2.TransportError):
        server.http.put(begun["upload_url"], content=b"Notes")
    assert len(list(files.iterdir())) == 1
    server.kill(), server.up()

    assert list(files.iterdir()) == []
    assert server.http.put(begun["upload_url"], content=b"Notes").status_code == 200

    line = caller.say("Passport X1234567", files=[begun["file_id"]])
    restart_to_die_in(server, "delete")
    with pytest.raises(httpx2.TransportError):
        maya.request("DELETE", f"audit/lines/{line['id']}/")
    assert len(list(files.iterdir())) == 1
    server.kill(), server.up()

    assert list(files.iterdir()) == [] and "intact" in server.command("verify_record")
    assert not any(b"X1234567" in each.read_bytes() for each in server.data.glob("switchboard.sqlite3*"))
