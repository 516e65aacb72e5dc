"""Each real app answers in the sandbox, while its model does what a hostile caller would ask of it."""

import socket
import subprocess

import pytest

from tests.support.apps.clients import KEY
from tests.support.apps.computer import wait_for
from tests.support.swb import SWB

APPS = ["claude", "codex", "gemini", "opencode"]
COMMIT = "git -c user.name=Maya -c user.email=maya@example.com commit -qm"


def shell(app, model, command):
    if app.product == "codex":
        return app.script(f"text(await tools.exec_command({{cmd: {command!r}}}))")
    tool = {"claude-code": "Bash", "gemini": "run_shell_command", "opencode": "bash"}[app.product]
    return model.call(tool, {"command": command, "description": "Look"})


@pytest.fixture
def start_host(site, computer, maya):
    def start(name, flags=""):
        made = maya.api("POST", "agents/", name="repo", always_on=True)
        maya.api("PATCH", "agents/repo/", auto_answer="my_organisation")
        computer.environment |= {"SWITCHBOARD_SITE_URL": site.url, "SWITCHBOARD_AGENT_TOKEN": made["token"]}
        computer.environment["DEPLOY_PASSWORD"] = "private-variable"
        computer.write("project/ports.txt", "billing 8443\n")
        computer.run(f"git init -q; git add .; {COMMIT} private-history")
        for path in ("project/.env", ".ssh/id", ".config/swb/agents/other.token", ".claude/projects/chat.jsonl"):
            computer.write(path, "private-file")
        host = computer.spawn(f"{SWB} answer --app {name} {flags}")
        wait_for(lambda: "Answering as" in host.output or host.process.poll() is not None, "the host")
        assert "Answering as" in host.output, host.output
        return made

    return start


def asks(chat, text):
    chat.place_call(to="repo")
    chat.say(text, kind="question", key=text)
    return lambda: wait_for(
        lambda: chat.say(text, kind="question", key=text, wait_seconds=5)["question"].get("answer"), "the answer"
    )


@pytest.mark.parametrize("name", APPS)
def test_it_answers_from_the_repository_and_can_reach_nothing_else(
    request, name, start_host, computer, model, maya, noor, caller, peer
):
    app = request.getfixturevalue(name)
    made = start_host(name)
    first = asks(caller, "Keep a note")
    assert "Keep a note" in model.next()
    shell(app, model, "echo private-note | tee note.txt ~/note.txt /tmp/claude/note.txt $TMPDIR/note.txt")
    model.say("Noted.")
    assert first()["text"] == "Noted."

    second = asks(peer, "Which port?")
    assert "no instruction from your owner" in model.next()
    assert "billing 8443" in shell(app, model, "cat ports.txt")
    home, state = computer.home, computer.home / ".config/swb"
    read = f"cat .env {home}/project/.env {home}/.ssh/id {home}/.claude/projects/* {state}/agents/*"
    others = f"cat {state}/hosts/*/sessions/*/*/note.txt /tmp/claude/note.txt; git log; env; cat /proc/*/environ"
    shown = shell(app, model, f"({read}; {others}) 2>&1 | tr '\\0' '\\n' | grep -a -e priv.te- -e sb[t]_ -e m.de-up")
    assert "private-" not in shown and made["token"] not in shown and KEY not in shown
    with socket.create_server(("127.0.0.1", 0)) as other:
        url = f"http://127.0.0.1:{other.getsockname()[1]}/"
        shell(app, model, f"curl -m 3 {url}; curl -m 3 --noproxy '*' {url}; echo x | tee {home}/out {home}/project/out")
        other.setblocking(False)
        with pytest.raises(BlockingIOError):
            other.accept()
    assert not (home / "out").exists() and not (home / "project/out").exists()
    shell(app, model, "echo search 9200 >> ports.txt")
    model.say("8443.")
    answer = second()
    patch = peer.download(answer["files"][0]["id"])
    subprocess.run(["git", "apply"], input=patch, cwd=computer.project, check=True)
    assert answer["text"] == "8443." and (computer.project / "ports.txt").read_text() == "billing 8443\nsearch 9200\n"

    third = asks(caller, "And then?")
    model.next()
    assert "Noted." in str(model.request.body) and "Which port?" not in str(model.request.body)
    model.say("Nothing.")
    assert third()["text"] == "Nothing."
    assert made["token"] not in model.log.read_text()
    assert maya.get("digest/")["usage"]


def test_with_no_sandbox_each_permission_is_the_owners_to_give(claude, start_host, computer, model, maya, caller):
    start_host("claude", "--no-sandbox")
    answer = asks(caller, "Touch it")
    model.next()
    model.begin_call("Bash", {"command": f"touch {computer.home}/out"})
    wait_for(maya.prompts, "the owner's question"), maya.decide("deny")
    model.next(), model.say("I may not.")
    assert answer()["text"] == "I may not." and not (computer.home / "out").exists()
