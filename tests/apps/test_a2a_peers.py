"""Google's ADK and `a2a-sdk` 0.3, each as a guest and as a service, across a hang-up."""

import subprocess
from pathlib import Path

import pytest

from tests.support.apps.computer import wait_for
from tests.support.guests import Guest
from tests.support.processes import Process, Server, free_port

pytestmark = pytest.mark.parametrize("peer_name", ["adk", "a2a_0_3"])


@pytest.fixture
def run_peer(frameworks, site, peer_name, tmp_path):
    program, started = Path(__file__).with_name("frameworks") / f"with_{peer_name}.py", []

    def run(*arguments):
        command = [frameworks / peer_name / "bin/python", program, *map(str, arguments)]
        started.append(Process(command, tmp_path / "peer.log", stdin=subprocess.PIPE, env={}).start())
        return started[0]

    yield run
    print(started[0].output)
    started[0].kill(), started[0].process.stdin.close()


def test_as_a_guest(run_peer, maya, caller):
    guest = Guest(caller)
    maya.api("POST", "consent-rules/", action="ring", who=f"guest:{guest.added['id']}", effect="allow")
    peer = run_peer("ask", f"{guest.url}.well-known/agent-card.json", guest.token, "First", "Second")
    for text in ("First", "Second"):
        (question,) = wait_for(lambda: caller.whoami()["owed"], "its question", 60)
        caller.check(), caller.answer(question["id"], f"Answer to {question['text']}")
        wait_for(lambda text=text: f"Answer to {text}" in peer.output, "it to show the answer", 20)
        caller.hang_up(call_id=question["call_id"])
        peer.process.stdin.write(b"\n"), peer.process.stdin.flush()
    assert len(maya.all("calls/")) == 2


def test_as_a_service(run_peer, tmp_path):
    peer = run_peer("serve", port := free_port())
    with Server(tmp_path, SWITCHBOARD_PRIVATE_HOSTS="127.0.0.1") as server:
        chat = server.person("Maya").agent("planner")
        wait_for(lambda: "Uvicorn running" in peer.output, "the service", 60)
        service = chat.owner.api("POST", "services/", name="Shouter", card_url=f"http://127.0.0.1:{port}/")
        for text in ("first", "second"):
            call = chat.place_call(to=service["address"])["call_id"]
            question = chat.say(text, kind="question", wait_seconds=30)["question"]
            assert question.get("answer", {}).get("text") == text.upper(), chat.items()
            chat.hang_up(call_id=call)
