"""Calls between two real servers."""

import random
import shutil

import pytest

from tests.support.doors import kinds, texts, together
from tests.support.in_process import eventually
from tests.support.processes import Server

SETTINGS = {"SWITCHBOARD_PRIVATE_HOSTS": "127.0.0.1"}


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("here"), **SETTINGS) as here:
        with Server(tmp_path_factory.mktemp("there"), **SETTINGS) as there:
            yield here, there
        assert "Traceback" not in here.output + there.output
        assert all("intact" in server.command("verify_record") for server in (here, there))


class Pair:
    """Maya's planner on one server, and Omar's builder on the other. It keeps what each has read."""

    def __init__(self, here, there):
        self.maya, self.omar = here.person("Maya", organisation="Acme"), there.person("Omar", organisation="Borealis")
        self.omar.api("POST", "partners/", link=self.maya.api("POST", "partners/")["link"])
        self.planner, self.builder = self.maya.agent("planner"), self.omar.agent("builder")
        self.read = {self.planner: [], self.builder: []}

    def next(self, chat, kind, seconds=40):
        """The next item of this kind. Those before it are passed over."""

        def found():
            self.read[chat] += [] if kind in kinds(self.read[chat]) else chat.listen(wait_seconds=1)["items"]
            return kind in kinds(self.read[chat])

        eventually(found, seconds)
        place = kinds(self.read[chat]).index(kind)
        item, self.read[chat] = self.read[chat][place], self.read[chat][place + 1 :]
        return item

    def connect(self, decision="always_allow", **arguments):
        call = self.planner.ring(self.builder, **arguments)
        eventually(lambda: self.omar.prompts(kind="ring"), 30)
        self.omar.decide(decision, kind="ring")
        self.next(self.planner, "call.connected"), self.next(self.builder, "call.connected")
        return call


@pytest.fixture
def pair(servers):
    return Pair(*servers)


def test_a_whole_call(pair):
    maya, omar, planner, builder = pair.maya, pair.omar, pair.planner, pair.builder
    for admin in (maya, omar):
        admin.api("PATCH", "organisation/", external_calls="partners")
    call = pair.connect("allow", title="Release")
    assert "Acme" in omar.pages.text(f"/calls/{call}/") and "Borealis" in maya.pages.text(f"/calls/{call}/")

    said = planner.say("First", key="1")
    assert [(each["status"], each["reason"]) for each in said["recipients"]] == [("held", "queued")]
    eventually(lambda: planner.say("First", key="1")["recipients"][0]["reason"] == "permission")
    assert builder.hears() == []
    omar.decide("deny")
    assert pair.next(planner, "line.undelivered")["data"]["reason"] == "denied"

    content = random.Random(1).randbytes(3_000_000)
    files, artifact = [planner.upload("build.bin", content)], {"name": "plan.md", "content": "# Plan"}
    decision = planner.say("Ship on Friday", kind="decision", files=files, artifact=artifact)["id"]
    eventually(omar.prompts, 30), omar.decide("always_allow")
    heard = pair.next(builder, "line")
    assert (heard["id"], heard["source"]["sender"]) == (decision, planner.address)
    assert heard["data"]["artifact"]["content"] == "# Plan"
    assert builder.download(heard["data"]["files"][0]["id"]) == content
    assert pair.next(planner, "line.delivered")["data"]["line_id"] == decision
    eventually(lambda: "Read receipt: builder" in str(planner.transcript(call)))

    builder.say("Agreed", about=decision, state="agreed"), pair.next(planner, "line")
    pair.next(builder, "line.delivered")
    assert [chat.get_call(call_id=call)["minutes"][0]["state"] for chat in (planner, builder)] == ["agreed"] * 2

    maya.speak(call, "Maya here")
    assert pair.next(builder, "line")["source"]["person"] is True
    assert planner.say("password = 'kT9x2LqW7vRm4Zp8'")["recipients"][0]["reason"] == "secret"
    maya.decide("redact", kind="secret")
    assert pair.next(builder, "line")["data"] == {"text": "password = '[redacted]'", "redacted": True}

    third = maya.agent("third")
    assert planner.refused("place_call", to=third.address, call_id=call)["code"] == "not_supported"
    assert third.refused("place_call", to=builder.address, also=[planner.address])["code"] == "not_supported"

    last = planner.say("Goodbye")["id"]
    planner.hang_up(call_id=call)
    assert texts([pair.next(builder, "line")]) == ["Goodbye"] and pair.next(builder, "call.ended")
    while pair.next(planner, "line.delivered")["data"]["line_id"] != last:
        pass


def test_declining_blocking_new_credentials_and_the_end(pair, servers):
    maya, omar, planner, builder = pair.maya, pair.omar, pair.planner, pair.builder
    real, nobody = (planner.place_call(to=to) for to in (builder.address, f"nobody@{omar.code}.switchboard"))
    assert real["message"] == nobody["message"] == "ringing — its owner has to answer in Switchboard."
    eventually(omar.prompts, 30), planner.hang_up(call_id=real["call_id"])
    eventually(lambda: not omar.prompts())

    (ours,), (theirs,) = maya.all("partners/"), omar.all("partners/")
    maya.api("POST", f"partners/{ours['id']}/rotate/")
    eventually(lambda: all("partner.rotated" in str(admin.all("audit/events/")) for admin in (maya, omar)), 30)
    call = pair.connect()
    planner.say("Hello"), pair.next(builder, "line"), builder.hang_up(call_id=call)
    pair.next(planner, "call.ended"), planner.ring(builder), eventually(omar.prompts, 30), omar.decide("deny")
    assert pair.next(planner, "call.unanswered")  # they have spoken, so a decline is no secret

    pair.connect(), omar.block(planner), planner.say("Blocked")
    assert pair.next(planner, "line.undelivered")["data"]["reason"] == "denied"

    omar.api("DELETE", f"partners/{theirs['id']}/")
    assert [pair.next(chat, "call.ended")["data"]["cause"] for chat in (builder, planner)] == ["partnership_ended"] * 2
    assert maya.all("partners/") == []
    assert planner.place_call(to=builder.address)["status"] == "ringing" and omar.prompts() == []


def test_a_restore_is_noticed_and_told_on_both_sides(pair, servers, tmp_path):
    here, planner, builder = servers[0], pair.planner, pair.builder
    pair.connect()
    planner.say("Before"), pair.next(builder, "line"), pair.next(planner, "line.delivered")
    here.command("backup", str(tmp_path / "backup"))
    planner.say("Lost by the restore"), pair.next(builder, "line")

    here.stop()
    for path in here.data.glob("switchboard.sqlite3*"):
        path.unlink()
    shutil.copy(tmp_path / "backup" / "switchboard.sqlite3", here.data)
    here.up()
    planner.call("talk", text="Under a number that was used")  # refused, if the servers have noticed already

    ended = together(*(lambda chat=chat: pair.next(chat, "call.ended") for chat in (planner, builder)))
    assert all("restore from a backup" in item["data"]["text"] for item in ended)
    assert "Under a number" not in str(builder.transcript(ended[0]["call_id"]))
    pair.connect(), planner.say("On a new call")
    assert texts([pair.next(builder, "line")]) == ["On a new call"]
