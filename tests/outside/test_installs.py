"""Installed into a clean environment, away from the checkout."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.processes import Server, clean_environment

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
def test_an_install_holds_a_call_and_serves_its_files(tmp_path, source):
    environment = {name: value for name, value in clean_environment().items() if name != "PYTHONPATH"}

    def pip(*arguments):
        subprocess.run([tmp_path / "venv/bin/pip", *arguments, "--quiet"], cwd=tmp_path, env=environment, check=True)

    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    pins = tmp_path / "pins.txt"
    pins.write_text((ROOT / "requirements.txt").read_text().replace("-e .\n", ""))
    if source == "wheel":
        pip("wheel", "--no-deps", ROOT)
    pip("install", "--constraint", pins, *(tmp_path.glob("*.whl") if source == "wheel" else [f"git+file://{ROOT}"]))

    with Server(tmp_path, program=str(tmp_path / "venv/bin/switchboard"), PYTHONPATH="") as server:
        maya = server.person("Maya")
        caller, callee = maya.agent("planner"), maya.agent("builder")
        call = caller.calls(callee)
        caller.say("Installed")

        assert callee.hears() == ["Installed"] and "Installed" in maya.pages.text(f"/calls/{call}/")
        assert "Switchboard admin" in maya.pages.text("/admin/")
        assert [server.http.get(path).status_code for path in FILES] == [200] * len(FILES)
