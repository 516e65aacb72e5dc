"""`swb` and the `Agent` class, as real processes against a real server."""

import contextlib
import json
import os
import random
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from switchboard_client import Agent, NoAnswer
from tests.support.doors import in_background
from tests.support.in_process import eventually
from tests.support.processes import ROOT, Server, free_port


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("site"), SWITCHBOARD_RATE_LIMITS="off") as server:
        yield server


@pytest.fixture
def ci(machine, maya):
    return machine().becomes(maya, "ci")


@pytest.fixture
def desk(machine, noor):
    return machine().becomes(noor, "desk")


def reaches(chat, host):
    call = chat.place_call(to=host.address)["call_id"]
    chat.check()
    return call


def outcome(chat, text, **arguments):
    def ended():
        question = chat.say(text, kind="question", key=text, wait_seconds=20, **arguments)["question"]
        return question["state"] not in ("open", "accepted") and question

    return eventually(ended, 60)


def test_login_stores_one_agents_token_privately_and_logout_ends_it(machine, maya, peer):
    laptop = machine().logs_in(maya, name="repo", always_on="on", auto_answer="my_organisation")
    (file,) = laptop.home.glob(".config/swb/agents/*")
    token = json.loads(file.read_text())["token"]
    assert stat.S_IMODE(file.stat().st_mode) == 0o600 and token.startswith("sbt_")
    assert maya.get("agents/repo/")["always_on"] and "Always on" in laptop.says("status")
    assert peer.address in laptop.says("agents", "who", "tests", "a", "release")
    laptop.logs_in(maya, name="other")
    assert "--as" in laptop.run("status").stderr
    laptop.says("logout", "--as", "repo")
    laptop.environment |= {"SWITCHBOARD_SITE_URL": maya.site.url, "SWITCHBOARD_AGENT_TOKEN": token}
    assert not file.exists() and "swb login" in laptop.run("status").stderr


def test_a_program_answers_with_files_both_ways_on_one_call(ci, desk):
    desk.answers_with('tr a-z A-Z; cp "$SWITCHBOARD_INPUT_DIR"/* "$SWITCHBOARD_OUTPUT_DIR" 2>/dev/null || true')
    assert ci.says("ask", "desk", "which port?") == "WHICH PORT?\n"
    assert ci.run("ask", "desk", "-", stdin="a long diff\n" * 30_000).stdout == "A LONG DIFF\n" * 30_000
    (ci.home / "data.bin").write_bytes(bytes(range(256)))
    said = json.loads(ci.says("ask", "desk", "this", "--file", "data.bin", "--output", "out", "--json"))
    assert (said["text"], Path(ci.home, said["files"][0]).read_bytes()) == ("THIS", bytes(range(256)))
    assert len(ci.owner.all("calls/")) == 1


def test_a_failure_declines_in_a_fixed_sentence_and_only_the_owner_learns_why(ci, desk):
    desk.answers_with("echo the disk is full >&2; exit 7")
    done = ci.run("ask", "desk", "Well?")
    assert (done.returncode, done.stdout) == (4, "") and "disk" not in done.stderr
    assert "the disk is full" in desk.owner.pages.text("/agents/desk/")
    eventually(lambda: "desk" in desk.owner.pages.text("/"))


def test_a_question_is_withdrawn_when_time_runs_out_or_on_ctrl_c_and_that_stops_the_turn(ci, desk):
    desk.answers_with("echo $$ > turn; exec sleep 100")
    assert ci.run("ask", "desk", "Slow", "--timeout", "5").returncode == 3
    eventually(lambda: not Path("/proc", (desk.home / "turn").read_text().strip()).exists())
    asking = ci.start("ask", "desk", "Slower")
    eventually(lambda: desk.host["working_on"] and ci.owner.all("minutes/?state=accepted"), 30)
    assert asking.stop(signal.SIGINT) == 130
    assert [each["state"] for each in ci.owner.all("minutes/")] == ["withdrawn"] * 2


def test_a_declined_ring_exits_with_4(ci, noor, peer):
    asking = ci.start("ask", "tester", "Hello?")
    eventually(noor.prompts, 30), noor.decide("deny")
    assert asking.process.wait(30) == 4


def test_each_mistake_gets_one_sentence_with_the_next_step(machine, ci, desk, noor):
    noor.agent("desk-two")
    with (ci.home / "huge").open("wb") as huge:
        huge.truncate(26 * 2**20)
    for arguments, expected in [
        (["ask", "nobody", "Hi"], "swb agents"),
        (["ask", "des", "Hi"], desk.address),
        (["ask", "desk", "Hi", "--file", "huge"], "25 MiB"),
        (["ask", "desk", "Hi", "--file", "absent"], "absent"),
        (["ask", "desk", " "], "empty"),
        (["answer", "--", "no-such-program"], "Check its path"),
        (["answer", "--acp", "no-such-app", "--dir", ROOT], "Install"),
        (["login", f"http://127.0.0.1:{free_port()}"], "cannot be reached"),
    ]:
        done = ci.run(*arguments)
        assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1) and expected in done.stderr
    assert ci.run("ask", "desk").returncode == ci.run("answer").returncode == 2
    assert "swb login" in machine().run("agents").stderr
    ci.environment["SWITCHBOARD_AGENT_TOKEN"] = ""
    assert "token is empty" in ci.run("agents").stderr


def test_help_imports_neither_mcp_nor_the_server():
    code = "import sys, switchboard_client.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"mcp", "httpx2", "acp", "django", "asyncio"} & set(loaded)


def test_a_function_answers_questions_does_tasks_and_agrees_to_nothing(site, ci, desk, caller):
    desk.answers_in_python("lambda line: str(1 / len(line.text.strip('!')))")
    agent = Agent(site.url, ci.token)
    assert agent.ask("desk", "ab").text == "0.5"
    with pytest.raises(NoAnswer):
        agent.ask("desk", "!")
    reaches(caller, desk)
    caller.say("Ship it", kind="decision"), caller.say("abcd", kind="task")
    eventually(lambda: caller.owner.all("minutes/?kind=task&state=done"))
    assert caller.hears() == ["0.25"] and not caller.owner.all("minutes/?state=agreed")


@pytest.mark.parametrize(("decision", "state"), [("allow", "done"), ("deny", "declined"), (None, "declined")])
def test_no_task_is_begun_against_a_commitment_rule(desk, caller, decision, state):
    desk.owner.api("POST", "consent-rules/", action="commitment", who="anyone", effect="ask" if decision else "deny")
    desk.answers_with("touch begun; echo Done"), reaches(caller, desk)
    caller.say("Refund it", kind="task")
    if decision:
        eventually(desk.owner.prompts)
        assert not (desk.home / "begun").exists()
        desk.owner.decide(decision)
    eventually(lambda: caller.owner.all(f"minutes/?state={state}"))
    assert (desk.home / "begun").exists() == (state == "done")


def test_a_held_question_says_why_and_blocks_no_later_one_and_a_dropped_answer_declines(ci, desk):
    desk.answers_with("echo Yes; cp /dev/stdin $SWITCHBOARD_OUTPUT_DIR/copy")
    assert "possible secret" in ci.run("ask", "desk", "postgres://app:hunter2@db/app", "--timeout", "4").stderr
    desk.owner.api("POST", "consent-rules/", action="attachment", who="anyone", effect="ask")
    asking = ci.start("ask", "desk", "Well?")
    eventually(desk.owner.prompts, 30), desk.owner.decide("deny")
    assert asking.process.wait(30) == 4 and ci.owner.prompts() == []


def test_its_owner_is_told_of_a_task_that_a_hang_up_cut_short(desk, caller):
    desk.answers_with("sleep 100")
    call = reaches(caller, desk)
    caller.say("Refund it", kind="task")
    eventually(lambda: desk.host["working_on"], 30), caller.hang_up(call_id=call)
    eventually(lambda: "still owed" in desk.owner.pages.text("/agents/desk/"))


def test_two_hosts_on_a_call_do_not_loop(ci, desk, caller):
    ci.answers_with("echo from ci"), desk.answers_with("echo from desk")
    call = ci.owner.api("POST", "calls/", agent="ci", to=desk.address)["call_id"]
    ci.owner.speak(call, "Hello")
    reaches(caller, desk), reaches(caller, ci)

    def spoken():
        return [each["text"] for each in desk.owner.all(f"calls/{call}/lines/")]

    eventually(lambda: "from desk" in spoken())
    for number, host in enumerate([ci, desk] * 2):  # each has by now read all that the other said
        assert outcome(caller, f"Number {number}", to=host.address)["state"] == "answered"
    assert spoken().count("from desk") == 1 and spoken().count("from ci") <= 1


def test_an_owners_message_stops_the_turn_and_its_reply_is_for_the_owner(desk, caller):
    desk.answers_with('[ "$SWITCHBOARD_KIND" = message ] && echo Stopped, boss || sleep 100')
    reaches(caller, desk)
    waiting = in_background(outcome, caller, "Slow")
    eventually(lambda: desk.host["working_on"], 30)
    desk.owner.api("POST", "agents/desk/messages/", text="Stop that")
    assert waiting.result(30)["state"] == "declined"
    eventually(lambda: "Stopped, boss" in desk.owner.pages.text("/agents/desk/"))
    assert "Stopped, boss" not in str(caller.check())


def test_a_hang_up_deletes_the_session_and_a_spent_budget_starts_no_turn(desk, caller):
    desk.owner.set(hourly_line_budget=1)
    desk.answers_with("echo turn >> turns; echo Yes")
    call = reaches(caller, desk)
    assert outcome(caller, "First")["state"] == "answered"
    caller.ask("Second")
    eventually(lambda: desk.owner.prompts(kind="budget"))
    assert (desk.home / "turns").read_text() == "turn\n"
    desk.owner.decide("allow", kind="budget")
    eventually(lambda: caller.whoami()["awaited"] == [], 30)
    assert list(desk.home.glob(".config/swb/hosts/*/sessions/*"))
    caller.hang_up(call_id=call)
    eventually(lambda: not list(desk.home.glob(".config/swb/hosts/*/sessions/*")))


def test_a_host_goes_on_after_its_machine_has_slept_and_a_second_is_refused(ci, desk):
    host = desk.answers_with("cat")
    assert "Stop it first" in desk.run("answer", "--", "cat").stderr
    host.process.send_signal(signal.SIGSTOP)
    asking = ci.start("ask", "desk", "Awake?")
    eventually(lambda: ci.owner.all("minutes/"), 30)
    host.process.send_signal(signal.SIGCONT)
    assert asking.process.wait(30) == 0 and asking.output == "Awake?\n"
    assert host.stop() == 0 and not desk.host["is_up"]


def test_install_writes_a_unit_with_no_token_whose_command_answers(ci, desk):
    (systemctl := desk.home / "systemctl").write_text('#!/bin/sh\necho "$@" >> "$HOME/managed"\n')
    systemctl.chmod(0o755)
    desk.environment["PATH"] = f"{desk.home}{os.pathsep}{desk.environment['PATH']}"
    assert "To stop it" in desk.says("answer", "--install", "--", "tr", "a-z", "A-Z")
    (unit,) = desk.home.glob(".config/systemd/user/*.service")
    assert desk.token not in unit.read_text() and f"--user enable {unit.stem}" in (desk.home / "managed").read_text()
    fields = dict(line.split("=", 1) for line in unit.read_text().splitlines() if "=" in line)
    desk.environment = {"HOME": str(desk.home)} | dict([json.loads(fields["Environment"]).split("=")])
    desk.hosts("-c", f"exec {fields['ExecStart']}", program="/bin/sh")
    assert ci.says("ask", "desk", "up?") == "UP?\n"


def test_a_thousand_questions_are_each_answered_once_through_twenty_kills(tmp_path, machine):
    with Server(tmp_path, SWITCHBOARD_RATE_LIMITS="off") as server:
        maya = server.person("Maya")
        maya.set(hourly_line_budget=0)
        desk = machine().becomes(maya, "desk")
        askers = [Agent(server.url, machine().becomes(maya, f"ci-{number}").token) for number in range(8)]
        host, chance = desk.answers_in_python("lambda line: line.text.upper()"), random.Random(1)
        with contextlib.ExitStack() as stack:
            threads = ThreadPoolExecutor(8)
            stack.callback(threads.shutdown, cancel_futures=True)
            asked = [threads.submit(askers[n % 8].ask, "desk", f"question {n}", timeout=60) for n in range(1_000)]
            for kill, number in enumerate(sorted(chance.sample(range(20, 980), 20))):
                asked[number].result(200)
                (server if kill % 2 else host).kill()
                server.up() if kill % 2 else host.start()
            assert [each.result(200).text for each in asked] == [f"QUESTION {n}" for n in range(1_000)]
        lines = [line["text"] for call in maya.all("calls/") for line in maya.all(f"calls/{call['id']}/lines/")]
        assert sum(text.startswith("QUESTION") for text in lines) == 1_000 == sum("question " in each for each in lines)
