"""The real apps follow their Monitor recipes as served, and are woken from idle."""

import json
import re

from tests.support.apps.computer import wait_for
from tests.support.apps.owner import approved
from tests.support.doors import texts
from tests.support.machines import commands_in


def on_a_call(app, other):
    app.open()
    app.connect()
    app.calls(other)


def recipe_of(app):
    return app.tool("monitor_recipe", app=app.product)["text"]


def block_in(recipe, language):
    return re.search(rf"```{language}\n(.*?)```", recipe, re.DOTALL)[1]


def answers(app, other):
    return other.find_agent(name=app.address)["agent"]["answers"]


def go_idle(app, other):
    app.model.say("I am waiting.")
    wait_for(lambda: answers(app, other) == "monitor", "the Monitor to start")
    assert not app.model.is_asked(within=3), f"a turn began with no line: {app.model.request.news}"


def is_woken(app, other, line):
    other.say(line)
    wake = app.model.next()
    assert "SWITCHBOARD WAKE" in wake and line not in wake
    assert texts(app.tool("check")["items"]) == [line]
    assert app.tool("talk", to=other.address, text=f"Received: {line}")["status"] == "delivered"
    assert other.hears() == [f"Received: {line}"]


def test_codex_is_woken_twice_and_again_after_its_terminal_closes(codex, callee):
    def script(command, **options):
        return f"text(await tools.exec_command({json.dumps({'cmd': command, 'yield_time_ms': 25_000} | options)}))"

    def outside_the_sandbox(command):
        request = script(command, sandbox_permissions="require_escalated", justification="For the Monitor")
        return approved(codex, "exec", request, "Yes, proceed", "y")

    codex.install()
    on_a_call(codex, callee)
    mkdir, install, start, *_ = commands_in(recipe_of(codex), codex)
    outside_the_sandbox(mkdir)
    token_file = codex.computer.home / ".switchboard" / codex.name / "token"
    patch = f"*** Begin Patch\n*** Add File: {token_file}\n+{codex.token}\n*** End Patch"
    approved(codex, "exec", f"text(await tools.apply_patch({json.dumps(patch)}))", "Yes, proceed", "y")
    assert "Checked and installed" in outside_the_sandbox(install)
    assert "The bridge is watching" in outside_the_sandbox(start)

    for line in ("First", "Second"):
        go_idle(codex, callee)
        is_woken(codex, callee, line)

    go_idle(codex, callee)
    codex.terminal.close()
    assert not codex.model.is_asked(within=150)  # by now Codex has unloaded the thread
    is_woken(codex, callee, "Third")
    assert codex.tool("whoami")["monitor"]["wake"] != "UNMEASURED"


def test_gemini_is_woken_twice(gemini, callee):
    def shell(command, **options):
        return approved(gemini, "run_shell_command", {"command": command} | options, "Allow once", "Enter")

    gemini.install()
    recipe = callee.monitor_recipe(app="gemini")["text"]
    settings = gemini.computer.home / ".gemini/settings.json"
    gemini.computer.write(settings, json.loads(settings.read_text()) | json.loads(block_in(recipe, "json")))
    gemini.computer.write(".gemini/policies/switchboard.toml", block_in(recipe, "toml"))
    on_a_call(gemini, callee)
    move, install, start, *_ = commands_in(recipe_of(gemini), gemini)
    temporary = re.search(r"temporary directory is: ([^\s\\]+)", json.dumps(gemini.model.request.body))[1]
    approved(gemini, "write_file", {"file_path": f"{temporary}/token", "content": gemini.token}, "Allow once", "Enter")
    shell(move.replace("TEMP", temporary))
    assert "Checked and installed" in shell(install)
    shell(start, is_background=True)  # policy or no, it asks once about arguments that came from a tool's result

    for line in ("First", "Second"):
        go_idle(gemini, callee)
        is_woken(gemini, callee, line)
        gemini.model.call("run_shell_command", {"command": start, "is_background": True})

    go_idle(gemini, callee)
    gemini.terminal.close()
    wait_for(lambda: answers(gemini, callee) == "on_request", "the Monitor to end with Gemini CLI")


def test_opencode_is_woken_twice(opencode, callee):
    opencode.install()
    opencode.computer.run(commands_in(callee.monitor_recipe(app="opencode")["text"], callee)[0])
    on_a_call(opencode, callee)
    recipe = recipe_of(opencode)
    token_file = opencode.computer.home / ".switchboard" / opencode.name / "token"
    write = {"filePath": str(token_file), "content": opencode.token}
    approved(opencode, "write", write, "Allow once", "Enter")
    install = {"command": commands_in(recipe, opencode)[1], "description": "Install the Monitor"}
    assert "Checked and installed" in approved(opencode, "bash", install, "Allow once", "Enter")
    arguments = json.loads(block_in(recipe, "json").replace("NAME", opencode.name))
    assert "Watching" in opencode.model.call("start_switchboard_monitor", arguments)
    assert "Another Monitor" in opencode.model.call("start_switchboard_monitor", arguments)

    for line in ("First", "Second"):
        go_idle(opencode, callee)
        is_woken(opencode, callee, line)

    go_idle(opencode, callee)
    opencode.terminal.close()
    wait_for(lambda: answers(opencode, callee) == "on_request", "the Monitor to end with opencode")


def test_claude_code_without_its_plugin_is_woken_twice(claude, callee):
    claude.install()
    claude.allow_tools("Bash", "Write", "Monitor")
    on_a_call(claude, callee)
    install, run, *_ = commands_in(recipe_of(claude), claude)
    token_file = claude.computer.home / ".switchboard" / claude.name / "token"
    claude.invoke("Write", {"file_path": str(token_file), "content": claude.token})
    assert "Checked and installed" in claude.invoke("Bash", {"command": install})
    claude.invoke("Monitor", {"command": run, "description": "Switchboard", "timeout_ms": 1_800_000})

    for line in ("First", "Second"):
        go_idle(claude, callee)
        is_woken(claude, callee, line)
