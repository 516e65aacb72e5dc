"""Other people's test suites, at pinned versions, against a real server."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import a2a_client
from tests.support.guests import Guest
from tests.support.processes import Server, require

OLDER = ["server-initialize", "ping", "tools-list", "dns-rebinding-protection"]
NEWER = ["tools-list", "http-header-validation", "dns-rebinding-protection", "server-sse-multiple-streams"]
# Scenarios that also have checks needing the suite's own sample tools, prompts or resources.
PARTLY = {"server-stateless": 21, "caching": 4}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("site"), SWITCHBOARD_RATE_LIMITS="off") as server:
        yield server


@pytest.fixture(scope="module")
def url(site):
    return site.url + site.person("Maya").add_app().path


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    """Runs a script on Node 22, which the suites need, beside the pinned packages."""
    folder = tmp_path_factory.mktemp("node")
    for name in ("package.json", "call.mjs", "guest.mjs", "sign_in.mjs"):
        shutil.copy(Path(__file__).with_name(name), folder)
    subprocess.run([require("npm"), "install", "--no-audit", "--no-fund", "--loglevel=error"], cwd=folder, check=True)
    environment = os.environ | {"PATH": f"{folder}/node_modules/.bin:{os.environ['PATH']}", "HOME": str(folder)}

    def run(*arguments, **variables):
        options = {"cwd": folder, "env": environment | variables, "capture_output": True, "text": True, "timeout": 180}
        return subprocess.run([f"{folder}/node_modules/.bin/node", *arguments], **options)

    return run


def conformance(node, package, url, scenario, results, *options):
    node(
        f"node_modules/{package}/dist/index.js", "server", "--url", url, "--scenario", scenario, "-o", results, *options
    )
    (report,) = results.glob("**/checks.json")
    checks = json.loads(report.read_text())
    return [c for c in checks if c["status"] == "SUCCESS"], [c for c in checks if c["status"] == "FAILURE"]


@pytest.mark.parametrize("scenario", OLDER)
def test_conformance_up_to_2025(node, url, scenario, tmp_path):
    passed, failed = conformance(node, "@modelcontextprotocol/conformance", url, scenario, tmp_path)

    assert passed and not failed, failed


@pytest.mark.parametrize("scenario", [*NEWER, *PARTLY])
def test_conformance_2026(node, url, scenario, tmp_path):
    passed, failed = conformance(node, "conformance-2026", url, scenario, tmp_path, "--spec-version", "2026-07-28")

    assert len(passed) >= PARTLY.get(scenario, 1) and (scenario in PARTLY or not failed), failed


def test_the_inspectors_strict_schema_check(node, url):
    done = node(
        "node_modules/.bin/mcp-inspector", "--cli", url, "--transport", "http", "--method", "tools/list", "--strict"
    )

    assert done.returncode == 0 and len(json.loads(done.stdout)["tools"]) == 18, done.stderr


def test_a_whole_call_through_the_typescript_sdk(node, site, url, omar):
    done = node("call.mjs", CALLER_URL=url, CALLEE_URL=site.url + omar.add_app().path, CALLEE_API_TOKEN=omar.api_token)

    assert done.stdout == "The call was held.\n", done.stderr


def test_the_typescript_sdk_signs_in_on_its_defaults(node, site, priya):
    cookies = "; ".join(f"{name}={value}" for name, value in priya.pages.http.cookies.items())

    done = node("sign_in.mjs", MCP_URL=f"{site.url}/mcp", OWNER_COOKIES=cookies)

    assert done.stdout == "Signed in.\n", done.stderr
    assert [app["name"] for app in priya.all("apps/")] == ["TypeScript"]


def test_a_guests_call_through_the_python_a2a_client(site, caller):
    guest = Guest(caller)

    asyncio.run(a2a_client.hold_a_call(guest, caller))

    assert guest.token not in site.output and "Traceback" not in site.output


def test_a_guests_call_through_the_javascript_a2a_client(node, maya):
    agent, guest = maya.api("POST", "agents/", name="desk"), maya.api("POST", "agents/desk/guests/", name="JavaScript")

    done = node("guest.mjs", URL=guest["url"], TOKEN=guest["token"], AGENT_URL=agent["url"], API_TOKEN=maya.api_token)

    assert done.stdout == "The call was held.\n", done.stderr


def test_schemathesis_finds_no_server_error(site, maya, caller, callee, call, tmp_path):
    caller.say("Hello", artifact={"name": "a", "content": "b"}), caller.ask_user(question="May I?")
    maya.api("POST", "projects/", name="Launch")
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{site.url}/api/v1/schema/", "--url", site.url]
    command += ["--header", f"Authorization: Bearer {maya.api_token}", "--checks", "not_a_server_error"]
    command += ["--phases", "coverage,fuzzing", "--max-examples", "20", "--seed", "1"]

    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=900)

    assert done.returncode == 0, done.stdout[-6000:]
    assert "Traceback" not in site.output
