"""The service in docs/programs.md, set up by that page's requests, on a call through a real server."""

import contextlib
import json
import re
import sys
from datetime import UTC, datetime
from pathlib import Path

import httpx2
from standardwebhooks import Webhook

from tests.support.doors import texts, together
from tests.support.in_process import eventually
from tests.support.processes import Process, Server, clean_environment, free_port

PAGE = (Path(__file__).parents[2] / "docs" / "programs.md").read_text()
CODE = re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1]
FAILS_ONCE = """
import service
from service import answer, app

failing = {"three four"}

async def answer_or_fail(text):
    if text in failing:
        raise RuntimeError(failing.pop())
    return await answer(text)

service.answer = answer_or_fail
"""


def set_up(owner, port):
    requests = re.findall(r"^api (\w+) (\S+) '(.*)'$", PAGE.replace(":9000/", f":{port}/"), re.MULTILINE)
    agent, _, webhook = (owner.api(method, route, **json.loads(body)) for method, route, body in requests)
    return agent, webhook["secret"]


def wake(port, secret):
    body, now = json.dumps({"type": "agent.wake", "data": {}}), datetime.now(UTC)
    headers = {
        "webhook-id": "again",
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(secret).sign("again", now, body),
    }
    url = f"http://127.0.0.1:{port}/wake"
    return httpx2.post(url, content=body, headers=headers, timeout=60, trust_env=False).status_code


@contextlib.contextmanager
def serving(code, path, port, environment):
    path.write_text(code)
    command = [sys.executable, "-m", "uvicorn", f"{path.stem}:app", "--port", str(port)]
    service = Process(command, path.with_suffix(".log"), env=environment, cwd=path.parent).start()
    try:
        eventually(lambda: "Uvicorn running" in service.output or service.process.poll() is not None, 60)
        assert service.process.poll() is None, service.output
        yield service
    finally:
        service.kill()


def test_the_manuals_service_is_woken_and_answers_each_line_once(tmp_path):
    assert len(CODE.splitlines()) < 60
    with Server(tmp_path, SWITCHBOARD_PRIVATE_HOSTS="127.0.0.1") as server:
        maya, port = server.person("Maya Lindqvist"), free_port()
        agent, secret = set_up(maya, port)
        environment = clean_environment() | {"AGENT_URL": agent["url"], "WEBHOOK_SECRET": secret, "no_proxy": "*"}
        caller, heard = maya.agent("planner"), []

        with serving(CODE, tmp_path / "service.py", port, environment) as service:
            call = caller.place_call(to="counter")["call_id"]
            caller.say("one")
            eventually(lambda: heard.extend(texts(caller.listen(wait_seconds=1)["items"])) or heard, 60)
            assert heard == ["Words: 1"]
            assert wake(port, "whsec_" + "A" * 32) == 401

        for text in ("one two", "three four", "one two three"):
            caller.say(text)

        # It starts again with no memory, fails between two lines, and is woken three times at once.
        with serving(FAILS_ONCE, tmp_path / "failing.py", port, environment) as failing:
            assert together(*[lambda: wake(port, secret)] * 3).count(204) >= 2  # a real wake may take the failure
            assert caller.hears() == ["Words: 2", "Words: 2", "Words: 3"]
            caller.hang_up(call_id=call)
            assert wake(port, secret) == 204
            eventually(lambda: "RuntimeError: three four" in failing.output)

        assert len(texts(caller.transcript(call))) == 8
        assert agent["token"] not in service.output + failing.output + server.output
