"""Watching a real server while what it needs is down."""

import contextlib
import os
import signal

from tests.support.in_process import eventually

KEY = {"SWITCHBOARD_SECRET_KEY": "outages" * 8}


def on_a_call(server):
    maya = server.person("Maya")
    caller, callee = maya.agent("planner"), maya.agent("builder")
    caller.calls(callee)
    return caller, callee


def health_becomes(server, code, **fields):
    def reached():
        response = server.http.get("/healthz")
        return response.status_code == code and fields.items() <= response.json().items()

    eventually(reached, 40)


@contextlib.contextmanager
def frozen(*process_ids):
    try:
        for each in process_ids:
            os.kill(each, signal.SIGSTOP)
        yield
    finally:
        for each in process_ids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(each, signal.SIGCONT)
