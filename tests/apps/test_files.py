"""Two real apps pass files by curl from their own shell tools, so that no model reads or writes the bytes."""

import hashlib
import json
import random

import pytest
from PIL import Image

from tests.support.apps.clients import ClaudeCode
from tests.support.apps.computer import Computer
from tests.support.apps.model import ScriptedModel
from tests.support.apps.owner import approved
from tests.support.credentials import fill
from tests.support.doors import kinds

CONTEXT = 1_500  # characters that a model writes and reads, for each file


@pytest.fixture
def omars_claude(site, tmp_path, packages, omar):
    computer, model = Computer(tmp_path / "omar", packages), ScriptedModel(tmp_path / "omar.jsonl")
    yield ClaudeCode(computer, model, omar)
    computer.close()
    model.close()


class Side:
    """An app, with a count of its model's context."""

    def __init__(self, app, run):
        self.app, self.run, self.context = app, run, 0

    def tool(self, tool, **arguments):
        reply = self.app.tool(tool, **arguments)
        self.context += len(json.dumps({"as": self.app.token, **arguments})) + len(self.app.shown)
        return reply

    def shell(self, command):
        shown = self.run(command)
        self.context += len(command) + len(shown)

    def sha256(self, name):
        return hashlib.sha256((self.app.computer.project / name).read_bytes()).hexdigest()


def make_files(computer):
    chance = random.Random(1)
    (computer.project / "build.bin").write_bytes(chance.randbytes(20_000_000))
    Image.frombytes("RGB", (800, 600), chance.randbytes(800 * 600 * 3)).save(computer.project / "screen.png")
    computer.write("project/steps.py", "".join(f"print('étape {n}')\r\n" for n in range(5_000)))
    computer.run("git init -q . && git add steps.py && git diff --cached > change.patch")
    return ["build.bin", "screen.png", "change.patch"]


def pass_file(sender, receiver, name, saved_as):
    sender.context = receiver.context = 0
    begun = sender.tool("file", name=name)
    sender.shell(f"curl -sS -T {name} {begun['upload_url']}")
    assert sender.tool("talk", text="Here.", files=[begun["file_id"]])["status"] == "delivered"
    [[file]] = [item["data"]["files"] for item in receiver.tool("check")["items"]]
    receiver.shell(f"curl -fsS -o {saved_as} {receiver.tool('file', id=file['id'])['download_url']}")
    assert receiver.sha256(saved_as) == sender.sha256(name) == file["sha256"]
    print(f"{name}: {sender.context} characters to send, {receiver.context} to receive")
    return sender.context, receiver.context


def script(command, **options):
    """A command that takes a while comes back as a session, which is read until it ends."""
    return f"""
        let run = await tools.exec_command({json.dumps({"cmd": command} | options)}), output = run.output;
        while (run.session_id) output += (run = await tools.write_stdin({{session_id: run.session_id}})).output;
        text(output);
    """


def on_a_call(claude, codex):
    def outside_the_sandbox(command):
        request = script(command, sandbox_permissions="require_escalated", justification="To move a file")
        return codex.once_finished(approved(codex, "exec", request, "Yes, proceed", "y"))

    def in_bash(command):
        """Only its result. After a slow command, Claude Code adds a system message of its own."""
        claude.model.call("Bash", {"command": command})
        request = claude.model.request
        return request.text([each for each in request.body["messages"] if each["role"] == "user"][-1])

    claude.install(), claude.allow_tools("Bash(curl:*)"), claude.start(), claude.connect()
    codex.install(), codex.open(), codex.connect()
    call = claude.tool("place_call", to=codex.address)["call_id"]
    codex.owner.decide("always_allow", kind="ring", call_id=call)
    for app in (claude, codex):
        app.tool("check")
    return Side(claude, in_bash), Side(codex, outside_the_sandbox)


def test_claude_code_and_codex_pass_a_binary_a_picture_and_a_patch_both_ways(omars_claude, codex):
    names = make_files(omars_claude.computer)
    one, other = on_a_call(omars_claude, codex)
    sandboxed = codex.script(script(f"curl -sS {codex.owner.site.url}/healthz"))
    assert "curl: (7)" in sandboxed, "the guide says that Codex's sandbox has no network"

    contexts = [pass_file(one, other, name, name) for name in names]
    contexts += [pass_file(other, one, name, f"back-{name}") for name in names]

    assert max(map(max, contexts)) < CONTEXT, contexts


def deploy_log(key):
    """As a build tool colours it, with the key in a setting and again in an error 100 KiB later."""

    def entry(colour, level, message):
        return f"\x1b[2m2026-03-02T09:14:07Z\x1b[0m \x1b[{colour}m{level}\x1b[0m {message}\n"

    return "".join(
        [
            entry(34, "DEBUG", f"\x1b[1mPAYMENTS_API_KEY\x1b[0m=\x1b[33m{key}\x1b[0m"),
            *(entry(32, "INFO", f"✓ migrated café_orders, batch {n} (12 ms ±0.5)") for n in range(1_200)),
            entry(31, "ERROR", f"payments answered 401: \x1b[31m{key}\x1b[0m is not valid in this region"),
        ]
    ).encode()


def test_a_coloured_log_with_a_key_is_redacted_and_sent_from_one_app_to_another(omars_claude, codex):
    claude, key = omars_claude, fill("<a32>", random.Random(1))
    (claude.computer.project / "deploy.log").write_bytes(deploy_log(key))
    one, other = on_a_call(claude, codex)

    begun = one.tool("file", name="deploy.log")
    one.shell(f"curl -sS -T deploy.log {begun['upload_url']}")
    said = one.tool("talk", text=f"The deploy fails: {key} is refused.", files=[begun["file_id"]])
    assert said["status"] == "held" and other.tool("check")["items"] == []
    [prompt] = claude.owner.prompts(kind="secret")
    assert claude.owner.pages.submit(f"/prompts/{prompt['id']}/decide/", decision="redact").is_success

    [item] = other.tool("check")["items"]
    other.shell(f"curl -fsS -o deploy.log {other.tool('file', id=item['data']['files'][0]['id'])['download_url']}")
    assert item["data"]["text"] == "The deploy fails: [redacted] is refused."
    assert (codex.computer.project / "deploy.log").read_bytes() == deploy_log("[redacted]")
    assert kinds(one.tool("check")["items"]) == ["line.redacted", "line.delivered"]
