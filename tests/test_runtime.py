"""The scripts that Agents download, as subprocesses against a real server."""

import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import threading
import time
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from tests.support.doors import statuses
from tests.support.in_process import eventually
from tests.support.processes import Process, Server, clean_environment, free_port

STAND_IN = """#!/bin/sh
[ ! -e "$HOME/broken" ] || { echo "thread is not loaded" >&2; exit 3; }
printf '%s|' "$(basename "$0")" "$@" >> "$HOME/turns"; echo >> "$HOME/turns"
"""


def oldest_python():
    """The runtime promises 3.9, so use that where it is installed."""
    candidates = [*Path.home().glob(".pyenv/versions/3.9*/bin/python3"), shutil.which("python3.9")]
    return next((each for each in candidates if each and subprocess.run([each, "-V"]).returncode == 0), sys.executable)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("site")) as server:
        yield server


@pytest.fixture(scope="module")
def maya(site):
    return site.person("Maya")


@pytest.fixture
def caller(maya):
    return maya.agent("planner")


@pytest.fixture
def callee(maya):
    return maya.agent("builder")


class Machine:
    """An Agent's computer, with stand-ins for the AI apps' commands, and the runtime installed as the guide says."""

    def __init__(self, home, chat):
        self.home, self.chat, self.site, self.processes = home, chat, chat.app.site, []
        self.token_file = home / ".switchboard" / chat.name / "token"
        self.token_file.parent.mkdir(parents=True)
        self.token_file.write_text(chat.token + "\n")
        (home / "bin").mkdir()
        (home / "bin/python3").symlink_to(oldest_python())
        for name in ("codex", "agent", "COMMAND"):
            (home / "bin" / name).write_text(STAND_IN)
            (home / "bin" / name).chmod(0o755)
        usual = {k: v for k, v in clean_environment().items() if not k.startswith(("CODEX_", "CURSOR_", "PYTHON"))}
        self.environment = usual | {"HOME": str(home), "PATH": f"{home}/bin:{os.environ['PATH']}"}
        assert self.shell(self.commands("monitor/shell")[0]).stdout == "Checked and installed 4 files\n"

    def commands(self, page):
        blocks = re.findall(r"```sh\n(.*?)```", self.site.http.get(f"/for-agents/{page}").text, re.DOTALL)
        return [block.replace("NAME", self.chat.name).replace("ADDRESS", self.chat.address) for block in blocks]

    def shell(self, command, stdin="", **variables):
        environment = self.environment | variables
        return subprocess.run(
            ["sh", "-ec", command], env=environment, input=stdin, capture_output=True, text=True, timeout=60
        )

    def script(self, path, arguments):
        return f"python3 ~/.switchboard/runtime/v7/{path} {arguments}"

    def monitor(self, command, script="monitor"):
        return self.script(f"monitor/{script}.py", f"{command} --site {self.site.url} --token-file {self.token_file}")

    def background(self, command):
        process = Process(
            ["sh", "-c", f"exec {command.strip()} --verbose"],
            self.home / f"{len(self.processes)}.log",
            env=self.environment,
        )
        self.processes.append(process.start())
        eventually(lambda: "Watching" in process.output or process.process.poll() is not None)
        return process

    def turns(self):
        return (self.home / "turns").read_text().splitlines() if (self.home / "turns").exists() else []


@pytest.fixture
def machines(tmp_path):
    made = []

    def make(chat):
        made.append(Machine(tmp_path / str(len(made)), chat))
        return made[-1]

    yield make
    for machine in made:
        for process in machine.processes:
            process.kill()
        machine.shell(machine.monitor("stop"))


def wakes(process):
    return [line for line in process.output.splitlines() if line.startswith("SWITCHBOARD WAKE")]


def ending(process):
    return process.process.wait(20), process.output.splitlines()[-1]


def bring_forward(site, table, column, seconds):
    """The shortest clock is a minute. A deadline is a column, so move the column."""
    soon = datetime.now(UTC).replace(tzinfo=None) + timedelta(seconds=seconds)
    with sqlite3.connect(site.data / "switchboard.sqlite3") as database:
        database.execute(f"UPDATE {table[0]} SET {column} = ? WHERE {table[1]}", [str(soon)])


def monitor_row(chat):
    return "calls_monitor", f"agent_id = (SELECT id FROM agents_agent WHERE address = '{chat.address}')"


def test_a_monitors_whole_life(site, caller, callee, call, maya, machines):
    machine = machines(callee)
    run = machine.monitor("run")
    first = machine.background(run)
    deadline = callee.whoami()["monitor"]["deadline"]

    assert caller.say("Zebra")["recipients"][0]["answers"] == "monitor"
    eventually(lambda: wakes(first))
    for n in range(20):
        caller.say(f"Zebra {n}")
    newest = callee.app.site.http.get("/monitor/", headers={"authorization": f"Bearer {callee.token}"}).json()
    eventually(lambda: json.loads(machine.shell(machine.monitor("status")).stdout)["cursor"] == 23)
    assert (len(wakes(first)), newest["wake"], len(callee.hears())) == (1, "UNMEASURED", 21)
    assert callee.whoami()["monitor"]["wake"]["seconds"] >= 0

    site.kill()
    eventually(lambda: "SWITCHBOARD UNREACHABLE" in first.output)
    site.up()
    caller.say("After the restart")
    eventually(lambda: len(wakes(first)) == 2, 30)

    for other in (machine, machines(callee)):  # on this computer, and on another
        assert ending(other.background(other.monitor("run"))) == (
            1,
            "SWITCHBOARD ENDED Another Monitor is running for this Agent. Leave it running.",
        )

    first.kill()
    eventually(lambda: caller.find_agent(name=callee.address)["agent"]["answers"] == "on_request")
    caller.say("In between")
    second = machine.background(run)
    eventually(lambda: wakes(second))
    eventually(lambda: json.loads(machine.shell(machine.monitor("status")).stdout)["cursor"] == 25)
    second.kill()
    third = machine.background(run)  # its cursor says that nothing is new
    time.sleep(1)

    token = maya.api("POST", f"agents/{callee.name}/reconnect/")["token"]
    code, line = ending(third)
    assert (code, "revoked" in line, wakes(third)) == (1, True, [])

    machine.token_file.write_text(token)
    last = machine.background(run)
    assert deadline in last.output
    bring_forward(site, monitor_row(callee), "deadline", 1)
    for process in (last, None):
        code, line = ending(process or machine.background(run))
        assert code == 0 and "reached its deadline" in line
    assert "Watching" in machine.background(f"{run} --new").output
    assert not re.search("Zebra|sbt_|planner", "".join(process.output for process in machine.processes))


def test_a_quiet_monitor_writes_nothing_to_stderr_even_through_an_outage(site, caller, callee, call, machines):
    machine = machines(callee)
    command = ["sh", "-c", f"exec {machine.monitor('run')}"]
    with subprocess.Popen(command, env=machine.environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            eventually(lambda: callee.whoami()["monitor"]["state"] == "running")
            site.kill()
            site.up()
        finally:
            process.terminate()
        assert (process.communicate()[1], process.returncode) == (b"", 0)


def test_once_exits_at_each_first_wake_and_misses_nothing_in_between(caller, callee, call, machines):
    machine = machines(callee)
    first = machine.background(machine.monitor("run --once"))
    deadline = callee.whoami()["monitor"]["deadline"]
    caller.say("One")
    assert (ending(first)[0], len(wakes(first)), len(callee.hears())) == (0, 1, 1)

    caller.say("While nothing watches")
    second = machine.background(machine.monitor("run --once"))

    assert (ending(second)[0], len(wakes(second)), len(callee.hears())) == (0, 1, 1)
    assert "run the same command again" in second.output and callee.whoami()["monitor"]["deadline"] == deadline


def test_reminders_are_bounded(caller, callee, call, machines):
    machine = machines(callee)
    script = machine.home / ".switchboard/runtime/v7/monitor/monitor.py"
    hurried = script.read_text().replace("REMIND_AFTER_SECONDS = 600", "REMIND_AFTER_SECONDS = 0.2")
    script.write_text(hurried.replace("WAIT_SECONDS = 45", "WAIT_SECONDS = 0.1"))
    process = machine.background(machine.monitor("run"))

    caller.say("Never read")

    eventually(lambda: len(wakes(process)) == 4)
    time.sleep(1)
    assert len(wakes(process)) == 4


def test_celery_ends_both_clocks_and_a_monitor_with_nobody_polling(site, caller, maya):
    chats = {column: maya.agent("listener") for column in ("silence_ends_at", "cap_ends_at")}
    calls = {column: caller.calls(chat) for column, chat in chats.items()}
    for chat in chats.values():
        chat.listen(wait_seconds=0)
    site.http.post("/monitor/", json={"action": "start"}, headers={"authorization": f"Bearer {caller.token}"})
    site.kill()
    for column, chat in chats.items():
        bring_forward(site, ("agents_agent", f"address = '{chat.address}'"), column, 3)
    bring_forward(site, monitor_row(caller), "deadline", 3)

    site.up()

    for column, chat in chats.items():
        eventually(lambda c=column: statuses(caller.transcript(calls[c]))[-1].endswith("paused listening"))
        assert column.startswith(chat.listen()["listen"]["reason"])
    eventually(lambda: "Monitor reached its deadline" in maya.pages.text(f"/agents/{caller.name}/"))


@pytest.mark.parametrize(
    "recipe, turns",
    [
        ("claude-code", []),
        ("codex", ["codex|queue|--thread|thread-1|--message|"]),
        ("cursor", ["agent|-p|--resume|chat-1|"]),
        ("shell", ["COMMAND|"]),
    ],
)
def test_every_command_of_a_recipe_runs(caller, callee, call, machines, recipe, turns):
    machine = machines(callee)
    ids = {"CODEX_THREAD_ID": "thread-1", "CURSOR_CONVERSATION_ID": "chat-1"}

    for n, command in enumerate(machine.commands(f"monitor/{recipe}")):
        if "monitor.py run" in command:
            process = machine.background(command)
            caller.say(str(n))
            eventually(lambda p=process: wakes(p))
            callee.check()
            continue
        done = machine.shell(command, **ids)
        assert done.returncode == 0, done.stderr
        if "bridge.py start" in command:
            caller.say(str(n))
            eventually(machine.turns)
            callee.check()
        elif " status " in command:
            assert json.loads(done.stdout)["state"] == "running" and "first_command_at" in done.stdout

    assert [turn.partition("SWITCHBOARD WAKE")[0] for turn in machine.turns()] == turns
    assert callee.whoami()["monitor"]["state"] == "stopped"
    assert [each.process.wait(10) for each in machine.processes] == [0] * len(machine.processes)


def test_a_failed_delivery_is_shown_and_retried(caller, callee, call, machines):
    machine = machines(callee)
    start = machine.monitor("start", "bridge") + " --codex-thread t1"

    def bridge():
        return json.loads(machine.shell(machine.monitor("status", "bridge")).stdout)["bridge"]

    (machine.home / "broken").touch()
    machine.shell(start)
    assert "Another Monitor" in machine.shell(start).stderr
    caller.say("Hello")
    assert eventually(lambda: bridge()["last_error"]) == "codex exited with 3: thread is not loaded"

    (machine.home / "broken").unlink()

    eventually(lambda: bridge()["delivered"])
    assert (len(machine.turns()), bridge()["pending"], bridge()["running"]) == (1, "", True)


@pytest.fixture
def impostor():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.seen.append(str(self.headers))
            self.send_response(server.status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.seen, server.url = [], f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
    yield server
    server.shutdown()


def refusal(done):
    (line,) = (done.stdout + done.stderr).splitlines()
    assert done.returncode != 0 and "sbt_" not in line
    return line


def test_bad_input_gets_one_line_and_the_token_goes_nowhere_else(site, callee, machines, impostor):
    machine = machines(callee)
    run, token_file = machine.monitor("run"), machine.token_file

    def at(url):
        return refusal(machine.shell(run.replace(site.url, url)))

    for impostor.status, words in [(200, "not a Switchboard site"), (404, "not a Switchboard site"), (302, "redirect")]:
        assert words in at(impostor.url)
    assert len(impostor.seen) == 3 and callee.token not in str(impostor.seen)
    assert "Plain HTTP" in at("http://calls.invalid")
    assert "unreachable" in at(f"http://127.0.0.1:{free_port()}")
    assert "bare address" in at(f"{site.url}/mcp")
    assert "command line" in refusal(machine.shell(run.replace(str(token_file), callee.token)))
    assert "cannot be read" in refusal(machine.shell(f"{run}-missing"))
    for path, loose, right in [(token_file, 0o644, 0o600), (token_file.parent, 0o755, 0o700)]:
        path.chmod(loose)
        assert f"chmod {right:o}" in refusal(machine.shell(run))
        path.chmod(right)

    machine.background(run).kill()
    assert "belongs to" in at(impostor.url) and len(impostor.seen) == 3
    token_file.with_name("token.monitor.json").write_text('{"cursor": "')
    assert "corrupt" in refusal(machine.shell(run))


def test_identity_binds_and_recovers_one_exact_chat(caller, callee, machines):
    machine = machines(callee)
    _, bind, recover = machine.commands("identity")
    hook = machine.script("hooks/prompt.py", "--host codex")
    this = {"CODEX_THREAD_ID": "thread-1"}

    assert machine.shell(bind, **this).returncode == 0
    binding, reference = machine.shell(recover, **this).stdout.splitlines()
    assert (json.loads(binding)["address"], reference) == (callee.address, str(machine.token_file))
    reminder = machine.shell(hook, '{"session_id": "thread-1"}').stdout
    assert callee.address in reminder and callee.token not in reminder + binding
    assert machine.shell(hook, '{"session_id": "thread-2"}').stdout == ""

    one = recover.splitlines()[0]
    assert "no binding" in refusal(machine.shell(one, CODEX_THREAD_ID="thread-2"))
    assert "not set" in refusal(machine.shell(f"{one} --chat-id thread-1"))
    assert "conflict" in refusal(machine.shell(f"{one} --chat-id thread-2", **this))
    assert "conflict" in refusal(machine.shell(hook, '{"session_id": "thread-2"}', **this))
    assert "is bound to" in refusal(machine.shell(bind.splitlines()[1].replace(callee.address, caller.address), **this))

    cursor = {"CURSOR_CONVERSATION_ID": "chat-1"}
    assert machine.shell(bind.replace("codex", "cursor"), **cursor).returncode == 0
    assert "refused in Cursor" in refusal(machine.shell(one.replace("codex", "cursor"), **cursor))

    machine.token_file.write_text(caller.token)
    assert "Do not use it" in refusal(machine.shell(one, **this))
    machine.token_file.chmod(0o644)
    assert "chmod 600" in refusal(machine.shell(one, **this))
