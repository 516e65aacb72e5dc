"""The WebSocket on which an idle Monitor waits, with the real script and a real server."""

import json
import signal
import sqlite3
import sys
import time

import pytest

from tests.support.in_process import eventually
from tests.support.machines import Machine, bring_forward, ending, monitor_row, wakes
from tests.support.processes import SWITCHBOARD, Server

# The real server with its long intervals shortened.
HURRIED = """#!{python}
import datetime, runpy
from core import limits
limits.PRESENCE_WRITE = datetime.timedelta(seconds=1)
limits.PING_SECONDS, limits.PONG_SECONDS = 1, 4
runpy.run_path("{program}", run_name="__main__")
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    program = folder / "hurried"
    program.write_text(HURRIED.format(python=sys.executable, program=SWITCHBOARD))
    program.chmod(0o755)
    with Server(folder, program=str(program), SWITCHBOARD_METRICS_TOKEN="metrics").migrated() as server:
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
def machine(tmp_path, callee):
    machine = Machine(tmp_path, callee)
    yield machine
    for process in machine.processes:
        process.kill()
    eventually(lambda: machine.site.waiting() == (0, 0))


def idle(machine):
    process = machine.background(machine.monitor("run"))
    eventually(lambda: machine.site.waiting() == (1, 0))
    return process


def edit_script(machine, old, new):
    script = machine.home / ".switchboard/runtime/v7/monitor/monitor.py"
    assert old in script.read_text()
    script.write_text(script.read_text().replace(old, new))


def answers(chat):
    return chat.app.site.http.get("/monitor/", headers={"authorization": f"Bearer {chat.token}"}).json()["answers"]


def test_presence_is_renewed_while_it_answers_pings_and_ends_when_it_is_frozen(site, caller, callee, call, machine):
    process = idle(machine)
    bring_forward(site, ("agents_agent", f"address = '{callee.address}'"), "monitor_polled_at", -100)
    time.sleep(8)  # longer than a ping may go unanswered
    assert (answers(callee), site.waiting()) == ("monitor", (1, 0))

    process.process.send_signal(signal.SIGSTOP)
    eventually(lambda: answers(callee) == "on_request", 30)
    process.process.send_signal(signal.SIGCONT)

    eventually(lambda: (answers(callee), site.waiting()) == ("monitor", (1, 0)))
    caller.say("Hello")
    eventually(lambda: wakes(process))


def test_a_wake_up_that_was_lost_is_made_up_for(site, callee, machine):
    process = idle(machine)

    with sqlite3.connect(site.data / "switchboard.sqlite3") as database:  # so nothing is announced
        database.execute("UPDATE agents_agent SET last_seq = 7 WHERE address = ?", [callee.address])

    eventually(lambda: json.loads(machine.token_file.with_name("token.monitor.json").read_text())["cursor"] == 7)
    assert wakes(process) == []


@pytest.mark.parametrize("cause", ["revoked", "suspended", "stopped by its owner", "reached its deadline"])
def test_an_idle_monitor_is_told_why_it_ends(site, maya, callee, machine, cause):
    process = idle(machine)

    if cause == "revoked":
        maya.api("POST", f"agents/{callee.name}/reconnect/")
    elif cause == "suspended":
        bring_forward(site, ("agents_agent", f"address = '{callee.address}'"), "suspended_at", 0)
    elif cause == "stopped by its owner":
        maya.pages.submit(f"/agents/{callee.name}/stop-monitor/")
    else:
        bring_forward(site, monitor_row(callee), "deadline", 2)

    assert cause in ending(process)[1]


def test_the_script_gives_up_on_a_silent_server_and_connects_again(site, caller, call, machine):
    edit_script(machine, "settimeout(SILENCE_SECONDS)", "settimeout(4)")
    edit_script(machine, "timeout=15)", "timeout=1)")
    edit_script(machine, "timeout=SILENCE_SECONDS if", "timeout=1 if body and b': 45' in body else 60 if")
    process = idle(machine)

    site.process.send_signal(signal.SIGSTOP)
    try:
        eventually(lambda: "SWITCHBOARD UNREACHABLE" in process.output, 30)
    finally:
        site.process.send_signal(signal.SIGCONT)

    caller.say("Hello")
    eventually(lambda: wakes(process), 30)


def test_the_script_polls_where_the_socket_is_refused(site, caller, callee, call, machine):
    edit_script(machine, 'f"/monitor/?', 'f"/elsewhere/?')  # the live pages refuse it, as in the released server
    process = machine.background(machine.monitor("run"))
    eventually(lambda: site.waiting() == (0, 1))

    assert caller.say("Hello")["recipients"][0]["answers"] == "monitor"

    eventually(lambda: wakes(process))
    assert "UNREACHABLE" not in process.output
