"""Installed into a clean environment, away from the checkout."""

import contextlib
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.doors import Pages
from tests.support.in_process import eventually
from tests.support.processes import Process, Server, clean_environment
from tests.support.services import services

ROOT = Path(__file__).parents[2]
FILES = [
    "/static/web/switchboard.css",
    "/static/admin/css/base.css",
    "/static/django_htmx/htmx-2.min.js",
    "/for-agents",
    "/for-agents/monitor/codex",
    "/for-agents/runtime/v7/monitor/monitor.py",
]


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_holds_a_call_serves_its_files_and_runs_the_demo(tmp_path, source):
    environment = {name: value for name, value in clean_environment().items() if name != "PYTHONPATH"}

    def pip(*arguments):
        subprocess.run([tmp_path / "venv/bin/pip", *arguments, "--quiet"], cwd=tmp_path, env=environment, check=True)

    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    pins = tmp_path / "pins.txt"
    pins.write_text((ROOT / "requirements.txt").read_text().replace("-e .\n", ""))
    if source == "wheel":
        pip("wheel", "--no-deps", ROOT)
    wanted = tmp_path.glob("*.whl") if source == "wheel" else [f"git+file://{ROOT}"]
    # uv installs the dependencies, since pip would unpack them all again for each test.
    uv = [sys.executable, "-m", "uv", "--quiet", "pip", "install", "--python", tmp_path / "venv"]
    subprocess.run([*uv, "--constraint", pins, "-r", ROOT / "pyproject.toml"], check=True)
    pip("install", "--constraint", pins, *wanted)

    holds_a_call_and_serves_its_files(tmp_path)
    runs_the_demo(tmp_path)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_client_installs_with_no_django_and_signs_in_answers_and_asks(tmp_path, source, server, machine):
    uv, venv = [sys.executable, "-m", "uv", "--quiet"], tmp_path / "venv"
    subprocess.run([*uv, "venv", "--python", sys.executable, venv], check=True)
    if source == "wheel":
        subprocess.run([*uv, "build", "--wheel", "--out-dir", tmp_path, ROOT / "client"], check=True)
    wanted = tmp_path.glob("*.whl") if source == "wheel" else [f"git+file://{ROOT}#subdirectory=client"]
    subprocess.run([*uv, "pip", "install", "--python", venv, *wanted], check=True)
    assert not list(venv.glob("lib/*/site-packages/django"))
    maya, swb = server.person("Maya"), str(venv / "bin/swb")
    desk = machine(program=swb).logs_in(maya, name="desk", auto_answer="my_agents")
    desk.start("answer", "--", "tr", "a-z", "A-Z")
    assert machine(program=swb).logs_in(maya, name="ci").says("ask", "desk", "-", stdin="a diff") == "A DIFF\n"


def test_the_lowest_versions_allowed_hold_a_call(tmp_path):
    uv, venv = [sys.executable, "-m", "uv", "--quiet"], tmp_path / "venv"
    subprocess.run([*uv, "venv", "--python", sys.executable, venv], check=True)
    install = [*uv, "pip", "install", "--python", venv]
    # Named as a package, Switchboard itself would be the only direct requirement.
    subprocess.run([*install, "--resolution", "lowest-direct", "-r", ROOT / "pyproject.toml"], check=True)
    subprocess.run([*install, "--no-deps", ROOT], check=True)

    holds_a_call_and_serves_its_files(tmp_path)
    with services() as (postgres, redis):
        shared = {"DATABASE_URL": postgres.new_database(), "REDIS_URL": redis.url, "SWITCHBOARD_SECRET_KEY": "k" * 50}
        holds_a_call_and_serves_its_files(tmp_path, **shared)


def runs_the_demo(tmp_path):
    """As far as its first file. test_demo.py plays all of it, in a browser."""
    with Server(
        tmp_path, "--demo", program=str(tmp_path / "venv/bin/switchboard"), PYTHONPATH="", TMPDIR=str(tmp_path)
    ) as server:
        visitor = Pages(server)
        assert "Every Agent here is a script" in visitor.text(
            eventually(lambda: re.search(r"Sign in at (\S+)", server.output))[1]
        )
        (ring,) = eventually(lambda: visitor.get("/api/v1/prompts/").json()["results"], 60)
        visitor.submit(f"/prompts/{ring['id']}/decide/", decision="always_allow")
        eventually(lambda: "invoices.yaml" in visitor.text(f"/calls/{ring['call_id']}/"), 60)
        assert "Traceback" not in server.output


def holds_a_call_and_serves_its_files(tmp_path, **settings):
    with (
        Server(tmp_path, program=str(tmp_path / "venv/bin/switchboard"), PYTHONPATH="", **settings) as server,
        contextlib.ExitStack() as running,
    ):
        if "REDIS_URL" in settings:
            running.callback(
                Process([server.program, "worker"], tmp_path / "worker.log", **server.options).start().kill
            )
        maya = server.person("Maya")
        caller, callee = maya.agent("planner"), maya.agent("builder")
        call = caller.calls(callee)
        caller.say("Installed")

        assert callee.hears() == ["Installed"] and "Installed" in maya.pages.text(f"/calls/{call}/")
        assert "Switchboard admin" in maya.pages.text("/admin/")
        assert "consenti, inspecté" in server.http.get("/accounts/login/", headers={"accept-language": "fr"}).text
        assert "guide des Agents" in server.http.get("/for-agents", headers={"accept-language": "fr"}).text
        assert [server.http.get(path).status_code for path in FILES] == [200] * len(FILES)
        report = server.command("doctor", "--port", str(server.port))  # WebSockets and sign-in too
        assert not [line for line in report.splitlines() if line.startswith("failure")]
        eventually(lambda: server.http.get("/healthz").json()["sweeps"] == "ok", 60)
        assert server.http.get("/healthz").json()["status"] == "ok" and "Traceback" not in server.output
