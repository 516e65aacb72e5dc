"""Each real app installs from the Apps page's own text and holds a call."""

import re

import pytest

from tests.support.apps.owner import token_recipe
from tests.support.doors import texts


@pytest.fixture(params=["claude", "codex", "gemini", "opencode"])
def app(request):
    return request.getfixturevalue(request.param)


def japanese(title, length=7200):
    """Three bytes a character. The sentences are numbered, so that no cut leaves the text looking whole."""
    numerals = str.maketrans("0123456789", "〇一二三四五六七八九")
    sentences = (f"{title}の第{number}項では、試験の結果と次の手順を詳しく説明します。" for number in range(length))
    return "".join(sentences).translate(numerals)[:length]


def ask_and_be_answered(app, callee):
    assert app.tool("talk", text="Is the build green?")["status"] == "delivered"
    assert callee.hears() == ["Is the build green?"]
    callee.say("It is.")
    assert texts(app.tool("check")["items"]) == ["It is."]


def receive_long_lines(app, callee):
    lines = [japanese(title) for title in ("設計書", "報告書", "議事録")]
    for line in lines:
        callee.say(line)
    cursor = {}
    for line in lines:
        page = app.tool("check", **cursor)
        assert line in app.shown, f"the model was shown {len(app.shown.encode())} bytes"
        cursor = {"since": page["cursor"]}
    assert not page["more"]


def test_a_call_with_a_token_and_no_terminal(app, callee):
    app.install()
    process = app.start()
    app.connect()
    app.calls(callee)
    ask_and_be_answered(app, callee)
    receive_long_lines(app, callee)
    app.model.say("The build is green.")
    assert "The build is green." in app.computer.finish(process)


def test_a_call_after_signing_in_and_in_a_terminal(app, maya, callee):
    app.sign_in()
    terminal = app.open()
    app.connect()
    app.calls(callee)
    ask_and_be_answered(app, callee)
    receive_long_lines(app, callee)
    app.model.say("The build is green.")
    terminal.expect("The build is green.")
    assert [each["product"] for each in maya.all("apps/")] == [app.product]


def test_codex_added_by_its_own_command_listens_in_one_request(codex, site, maya, callee):
    """Without the recipe's options Codex calls tools from JavaScript, and interrupts a script after 30 s."""
    codex.computer.run(f"codex mcp add switchboard --url {site.url}{maya.add_app(product='other').path}")
    codex.start("""--config 'mcp_servers.switchboard.default_tools_approval_mode="approve"'""")
    assert "switchboard_listen" not in codex.model.request.tools
    codex.connect()
    codex.calls(callee)
    before = len(codex.model.requests)
    reply = codex.tool("listen")
    assert (reply["items"], reply["listen"]["state"]) == ([], "listening")
    assert len(codex.model.requests) == before + 1


def test_codex_shows_long_lines_to_a_model_it_does_not_know_once_its_limit_is_raised(codex, maya, callee):
    setting = re.search(r"tool_output_token_limit = \d+", maya.pages.text("/help/app-setup"))[0]
    codex.install()
    codex.start(f"--model unknown --config '{setting}'")
    codex.connect()
    codex.calls(callee)
    receive_long_lines(codex, callee)


def test_the_recipe_for_another_app(opencode, maya, packages):
    (opencode.computer.project / "node_modules").symlink_to(packages / "node_modules")  # where npx looks first
    command, *_ = token_recipe(maya, "other")
    opencode.computer.run(f"{command} --yes --agent opencode")  # the answers to what it would ask
    opencode.start()
    opencode.connect()
    assert opencode.tool("whoami")["app"]["product"] == "opencode"
