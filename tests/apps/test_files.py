"""Two real apps pass files by curl from their own shell tools, so that no model reads or writes the bytes."""

import hashlib
import json
import random

import pytest
from PIL import Image

from tests.apps.clients import ClaudeCode
from tests.apps.computer import Computer
from tests.apps.model import ScriptedModel
from tests.apps.test_wakes import approved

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


def test_claude_code_and_codex_pass_a_binary_a_picture_and_a_patch_both_ways(omars_claude, codex):
    claude = omars_claude

    def script(command, **options):
        arguments = json.dumps({"cmd": command, "yield_time_ms": 25_000} | options)
        return f"text((await tools.exec_command({arguments})).output)"

    def outside_the_sandbox(command):
        request = script(command, sandbox_permissions="require_escalated", justification="To move a file")
        return approved(codex, "exec", request, "Yes, proceed", "y")

    names = make_files(claude.computer)
    claude.install(), claude.allow_tools("Bash(curl:*)"), claude.start(), claude.connect()
    codex.install(), codex.open(), codex.connect()
    call = claude.tool("place_call", to=codex.address)["call_id"]
    codex.owner.decide("always_allow", kind="ring", call_id=call)
    for app in (claude, codex):
        app.tool("check")
    sandboxed = codex.script(script(f"curl -sS {codex.owner.site.url}/healthz"))
    assert "curl: (7)" in sandboxed, "the guide says that Codex's sandbox has no network"

    one = Side(claude, lambda command: claude.model.call("Bash", {"command": command}))
    other = Side(codex, outside_the_sandbox)
    contexts = [pass_file(one, other, name, name) for name in names]
    contexts += [pass_file(other, one, name, f"back-{name}") for name in names]

    assert max(map(max, contexts)) < CONTEXT, contexts
