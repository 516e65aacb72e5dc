"""Each real app installs from the Apps page's own text and holds a call."""

import pytest

from tests.support.doors import texts

APPS = ["claude", "codex", "gemini", "opencode"]


@pytest.fixture(params=APPS)
def app(request):
    return request.getfixturevalue(request.param)


def exchange_lines(app, callee):
    app.connect()
    app.calls(callee)
    assert app.tool("talk", text="Is the build green?")["status"] == "delivered"
    assert callee.hears() == ["Is the build green?"]
    callee.say("It is.")
    assert texts(app.tool("check")["items"]) == ["It is."]


def test_with_a_token_and_no_terminal(app, callee):
    app.install()
    process = app.start()
    exchange_lines(app, callee)
    app.model.say("The build is green.")
    assert "The build is green." in app.computer.finish(process)


def test_in_a_terminal(app, callee):
    app.install()
    terminal = app.open()
    exchange_lines(app, callee)
    app.model.say("The build is green.")
    terminal.expect("The build is green.")
