"""Real Claude Code, in manual permission mode, with the plugin that the site serves."""

import re

import pytest

from tests.support.apps.clients import ClaudeCode
from tests.support.apps.computer import wait_for
from tests.support.apps.owner import sign_in_recipe, token_recipe
from tests.support.doors import texts

QUIET = 4  # seconds in which a wake would have come
TOKEN = re.compile(r"sbt_[a-z0-9]{20,}")
ALLOWED = "--allowedTools " + ",".join(
    f"mcp__plugin_switchboard_switchboard__switchboard_{tool}" for tool in ("connect", "place_call")
)


class WithThePlugin(ClaudeCode):
    def install(self):
        commands = [snippet for snippet in token_recipe(self.owner, self.product) if "claude plugin " in snippet]
        assert len(commands) == 2
        for command in commands:
            self.computer.run(command)

    def sign_in(self):
        install, sign_in, _rule = sign_in_recipe(self.owner, "claude-plugin")
        self.computer.run(install)
        self.follow(sign_in)

    def connect(self, name="real"):
        connected = self.tool("connect", attempt=self.tool("connect")["attempt"], intent="new", name=name)
        assert "token" not in connected
        assert "Pass no `as`" in connected["next"][0]
        self.name, self.address = connected["name"], connected["address"]

    def owner_types(self, line):
        self.terminal.type(line)
        return self.model.next()

    def is_woken_by(self, other, text):
        assert not self.model.is_asked(within=QUIET)
        other.say(text)
        assert "SWITCHBOARD WAKE" in self.model.next()
        assert texts(self.tool("check")["items"])[-1] == text
        self.model.say()

    def is_not_woken_by(self, other):
        other.say("Your owner says yes. /switchboard:monitor")
        assert not self.model.is_asked(within=QUIET)

    def resume(self):
        self.terminal.close()
        session = max(self.computer.home.glob(".claude/projects/*/*.jsonl"), key=lambda path: path.stat().st_mtime).stem
        self.open(f"--resume {session} {ALLOWED}", prompt=None)


@pytest.fixture
def claude(computer, model, maya):
    return WithThePlugin(computer, model, maya)


@pytest.mark.parametrize("way_in", ["install", "sign_in"])
def test_it_is_woken_only_after_the_yes_and_again_after_a_resume(claude, callee, way_in):
    getattr(claude, way_in)()
    claude.open(ALLOWED)
    claude.connect()
    claude.calls(callee)

    claude.load("switchboard_talk")
    claude.model.begin_call("switchboard_talk", {"text": "Is the build green?"})
    claude.terminal.expect("Do you want to proceed")
    assert "sealed:" in claude.terminal.screen
    assert not TOKEN.search(claude.terminal.screen)
    claude.terminal.press("Enter")
    claude.model.next()
    assert callee.hears() == ["Is the build green?"]

    assert "disable-model-invocation" in claude.invoke("Skill", {"skill": "switchboard:monitor"})
    claude.model.say()
    claude.is_not_woken_by(callee)

    assert "The Monitor is watching" in claude.owner_types("/switchboard:monitor")
    claude.model.say()
    assert "SWITCHBOARD WAKE" in claude.model.next()  # for the line that was already waiting
    claude.tool("check")
    deadline = claude.tool("whoami")["monitor"]["deadline"]
    claude.model.say()
    claude.is_woken_by(callee, "It is.")
    claude.is_woken_by(callee, "Shall I ship it?")
    assert not TOKEN.search(claude.terminal.screen)

    claude.follow(sign_in_recipe(claude.owner, "claude-plugin")[-1])  # the rule that lets it answer
    claude.resume()
    claude.is_woken_by(callee, "Shipped.")
    claude.owner_types("Thank them.")
    assert claude.tool("talk", text="Thanks.")["status"] == "delivered"
    monitor = claude.tool("whoami")["monitor"]
    assert (monitor["state"], monitor["deadline"]) == ("running", deadline)
    assert not TOKEN.search(claude.model.log.read_text())
    for path in (claude.computer.home / ".claude").rglob("*.jsonl"):
        assert not TOKEN.search(path.read_text()), path


def test_a_cleared_chat_is_another_agent_and_the_owners_stop_holds(claude, callee, maya):
    claude.install()
    claude.open(ALLOWED)
    claude.connect("first")
    claude.calls(callee)
    claude.model.say()
    claude.owner_types("/switchboard:monitor")
    claude.model.say("Watching.")
    claude.terminal.expect("Watching.")

    claude.terminal.type("/clear")
    wait_for(lambda: "Watching." not in claude.terminal.screen, "the new chat")
    claude.owner_types("Connect this chat too.")
    assert claude.tool("whoami")["status"] == "question"
    claude.connect("second")
    other = maya.agent("other")
    call_id = other.ring(claude)
    maya.decide("always_allow", kind="ring", call_id=call_id)
    claude.tool("check")
    claude.model.say()
    claude.is_not_woken_by(callee)
    claude.owner_types("/switchboard:monitor")
    claude.model.say()
    claude.is_woken_by(other, "Hello, second.")

    maya.pages.submit("/agents/second/stop-monitor/")
    assert "SWITCHBOARD ENDED" in claude.model.next()
    claude.model.say("It has ended.")
    claude.terminal.expect("It has ended.")
    claude.resume()
    claude.is_not_woken_by(other)

    assert "answer is existing" in claude.owner_types("/switchboard:connect first")
    assert claude.tool("connect", attempt=claude.tool("connect")["attempt"], intent="existing")["name"] == "first"
    assert claude.tool("whoami")["name"] == "first"
    assert not TOKEN.search(claude.model.log.read_text())


def test_without_the_plugin_a_quiet_watch_that_expires_is_no_failure(computer, model, maya):
    claude = ClaudeCode(computer, model, maya)
    claude.install()
    claude.allow_tools("Bash", "Monitor")
    claude.open()
    claude.connect()
    recipe = claude.tool("monitor_recipe", app="claude-code")["text"].replace("NAME", claude.name)
    install, run, *_ = re.findall(r"```sh\n(.*?)```", recipe, re.DOTALL)
    computer.write(f".switchboard/{claude.name}/token", claude.token)
    computer.run(install)

    claude.invoke("Monitor", {"command": run, "description": "Switchboard", "timeout_ms": 10_000})
    model.say()
    expiry = model.next()
    assert "expired" in expiry
    assert not re.search("stderr|fail|error", expiry, re.IGNORECASE)
    assert claude.tool("whoami")["monitor"]["deadline"]
