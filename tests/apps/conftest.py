import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.apps.clients import ClaudeCode, Codex, GeminiCLI, Opencode
from tests.support.apps.computer import Computer
from tests.support.apps.confinement import loopback_only
from tests.support.apps.model import ScriptedModel
from tests.support.processes import Server, require


@pytest.fixture(scope="session")
def packages(tmp_path_factory):
    """A folder with package.json's apps installed. APP_PACKAGES names one that is ready."""
    if ready := os.environ.get("APP_PACKAGES"):
        return Path(ready).resolve()
    folder = tmp_path_factory.mktemp("packages")
    shutil.copy(Path(__file__).with_name("package.json"), folder)
    subprocess.run([require("npm"), "install", "--no-audit", "--no-fund", "--loglevel=error"], cwd=folder, check=True)
    return folder


@pytest.fixture(scope="session")
def frameworks(tmp_path_factory):
    """A folder with a virtual environment for each framework, since their pins clash with ours and each other's."""
    folder, uv = tmp_path_factory.mktemp("frameworks"), [sys.executable, "-m", "uv", "--quiet"]
    for pins in Path(__file__).with_name("frameworks").glob("*.txt"):
        subprocess.run([*uv, "venv", "--python", sys.executable, folder / pins.stem], check=True)
        subprocess.run([*uv, "pip", "sync", "--python", folder / pins.stem, pins], check=True)
    return folder


@pytest.fixture(scope="session")
def site(request, tmp_path_factory, packages):
    """A real server on its default settings. From here on the tests, and all that they start, have only loopback."""
    if any("frameworks" in item.fixturenames for item in request.session.items):
        request.getfixturevalue("frameworks")  # while there is still a network to install them from
    with loopback_only(), Server(tmp_path_factory.mktemp("site")) as server:
        yield server


@pytest.fixture
def model(site, tmp_path):
    model = ScriptedModel(tmp_path / "model.jsonl")
    yield model
    model.close()


@pytest.fixture
def computer(site, tmp_path, packages):
    computer = Computer(tmp_path, packages)
    yield computer
    computer.close()


# Each app is Maya's. It is set up for the scripted model, and does not have Switchboard yet.


@pytest.fixture
def claude(computer, model, maya):
    return ClaudeCode(computer, model, maya)


@pytest.fixture
def codex(computer, model, maya):
    return Codex(computer, model, maya)


@pytest.fixture
def gemini(computer, model, maya):
    return GeminiCLI(computer, model, maya)


@pytest.fixture
def opencode(computer, model, maya):
    return Opencode(computer, model, maya)
