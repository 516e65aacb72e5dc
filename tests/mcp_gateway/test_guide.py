import json
import re

import pytest

from mcp_gateway.guide import RECIPES
from mcp_gateway.tools import TOOLS

PAGES = ["/for-agents", "/for-agents/identity", *(f"/for-agents/monitor/{name}" for name in RECIPES)]
# Words in backticks that are neither an argument nor a recipe: fields of replies, and other programs' words.
OTHER_WORDS = {
    *("message", "sentence", "next", "next_steps", "guidance", "candidates", "on_a_call_with_you", "answers", "held"),
    *(
        "items",
        "reason",
        "note",
        "decision",
        "unconfirmed",
        "budget_left",
        "cursor",
        "seq",
        "more",
        "catch_up",
        "line_at",
        "first_command_at",
    ),
    *("silenceMinutes", "capMinutes", "monitorMinutes", "block_until_ms", "notify_on_output", "sessionStart"),
    *("sandbox_permissions", "is_background", "start_switchboard_monitor"),
}


def test_the_guide_and_rules_name_only_tools_and_arguments_that_exist(site, caller):
    texts = [site.http.get(path).text for path in PAGES] + [caller.rules()["text"], *caller.connected["next"]]
    text = "\n".join(texts + [tool.description for tool in TOOLS.values()])
    arguments = {name for tool in TOOLS.values() for name in tool.arguments.fields}

    assert set(re.findall(r"\bswitchboard_\w+", text)) == set(TOOLS)
    for tool, given in re.findall(r"(switchboard_\w+)\((.*?)\)", text):
        assert set(given.split(", ")) <= set(TOOLS[tool].arguments.fields), tool
    assert set(re.findall(r"`([a-z]\w+)`", text)) - arguments - OTHER_WORDS - {*RECIPES, *TOOLS} == set()


@pytest.mark.parametrize("path", PAGES)
def test_a_page_is_markdown_unless_html_is_asked_for(site, path):
    plain, html = site.http.get(path), site.http.get(path, headers={"accept": "text/html,*/*;q=0.8"})

    assert plain.headers["content-type"].startswith("text/markdown") and plain.text.startswith("# ")
    assert "{site}" not in plain.text and "{include" not in plain.text and len(plain.text) < 14_000
    assert "<h1>" in html.text


def test_the_tool_gives_the_pages_own_text_without_an_agent(site, maya):
    app = maya.add_app()

    for name in RECIPES:
        assert app.call("monitor_recipe", app=name)["text"] == site.http.get(f"/for-agents/monitor/{name}").text
    assert f"{site.url}/for-agents/monitor/" in app.call("monitor_recipe")["text"]
    assert "claude-code" in app.call("monitor_recipe", app="emacs")["error"]["message"]
    assert site.http.get("/for-agents/monitor/emacs").status_code == 404
    assert site.http.get("/for-agents/runtime/v7/ruff.toml").status_code == 404


def test_the_guides_topics_need_no_web_page(site, maya):
    app = maya.add_app()

    assert app.call("rules", topic="guide")["text"] == site.http.get("/for-agents").text
    assert app.call("rules", topic="identity")["text"] == site.http.get("/for-agents/identity").text
    assert "http" not in " ".join(app.new_chat("new").connected["next"])


def test_what_a_new_agent_reads_before_its_first_ring(maya, peer):
    app, read = maya.add_app(), []

    def rpc(method, **params):
        return app.post({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).json()["result"]

    def call(tool, **arguments):
        read.append(app.call(tool, **arguments))
        return read[-1]

    hello = rpc("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo={"name": "x", "version": "1"})
    read += [hello["instructions"], rpc("tools/list")]
    call("connect", attempt=call("connect")["attempt"], intent="new", name="new")
    call("rules")

    assert len(hello["instructions"]) <= 250
    assert sum(len(json.dumps(each, ensure_ascii=False, separators=(",", ":"))) for each in read) <= 14_000
