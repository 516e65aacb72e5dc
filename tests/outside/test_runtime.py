"""The scripts that Agents download, as subprocesses against a real server."""

import contextlib
import json
import re
import sqlite3
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.support.doors import statuses
from tests.support.in_process import eventually
from tests.support.machines import Machine, bring_forward, ending, monitor_row, wakes
from tests.support.processes import Server, free_port


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("site"), SWITCHBOARD_METRICS_TOKEN="metrics") as server:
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


def newest_seq(chat):
    """Without reading it. A crash makes the numbers jump."""
    with contextlib.closing(sqlite3.connect(chat.app.site.data / "switchboard.sqlite3")) as database:
        its = "agent_id = (SELECT id FROM agents_agent WHERE address = ?)"
        return database.execute(f"SELECT max(seq) FROM calls_item WHERE {its}", [chat.address]).fetchone()[0]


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
    eventually(lambda: json.loads(machine.shell(machine.monitor("status")).stdout)["cursor"] == newest_seq(callee))
    second.kill()
    eventually(lambda: not any(site.waiting()))
    third = machine.background(run)  # its cursor says that nothing is new
    eventually(lambda: any(site.waiting()))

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
    time.sleep(1)  # as long as five more reminders would take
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

    bridge = machine.bridge

    (machine.home / "broken").touch()
    machine.shell(start)
    assert "Another Monitor" in machine.shell(start).stderr
    caller.say("Hello")
    assert eventually(lambda: bridge()["last_error"]) == "codex exited with 3: thread is not loaded"

    (machine.home / "broken").unlink()

    eventually(lambda: bridge()["sent"])
    assert (len(machine.turns()), bridge()["pending"], bridge()["running"]) == (1, "", True)


@pytest.mark.parametrize("chat", ["--codex-thread t1", "--cursor-chat c1", "-- COMMAND"])
def test_a_wake_is_delivered_only_once_the_agent_reads(caller, callee, call, machines, chat):
    machine = machines(callee)
    machine.shell(f"{machine.monitor('start', 'bridge')} {chat}")

    for n in (1, 2):
        caller.say(f"Line {n}")
        eventually(lambda n=n: machine.bridge()["sent"] == n)
        assert machine.bridge()["delivered"] == n - 1
        callee.check()
        assert machine.bridge()["delivered"] == n


def test_codex_resumes_a_closed_thread(caller, callee, call, machines):
    machine = machines(callee)
    machine.shell(machine.monitor("start", "bridge") + " --codex-thread t1")

    caller.say("Hello")

    eventually(lambda: machine.bridge()["sent"])
    assert machine.turns()[0].endswith("--resume|") and machine.bridge()["failures"] == 0


def test_a_monitor_can_end_with_the_program_that_started_it(callee, machines):
    machine = machines(callee)
    command = ["sh", "-c", f"exec {machine.monitor('run --end-with-stdin')}"]
    with subprocess.Popen(command, env=machine.environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        eventually(lambda: callee.whoami()["monitor"]["state"] == "running")
        assert process.communicate(timeout=20)[0].startswith(b"SWITCHBOARD INTERRUPTED")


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
    hook = re.search(r"`([^`]*prompt.py[^`]*)`", callee.rules(topic="identity")["text"])[1]
    this = {"CODEX_THREAD_ID": "thread-1"}

    assert machine.shell(bind, **this).returncode == 0
    binding, reference = machine.shell(recover, **this).stdout.splitlines()
    assert (json.loads(binding)["address"], reference) == (callee.address, str(machine.token_file))
    reminder = machine.shell(hook, '{"session_id": "thread-1"}').stdout
    assert callee.address in reminder and callee.token not in reminder + binding
    assert machine.shell(hook.removeprefix("python3 "), '{"session_id": "thread-1"}').stdout == reminder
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
