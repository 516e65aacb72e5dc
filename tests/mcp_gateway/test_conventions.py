"""What all tools share: the protocol, loose arguments, refusals and sizes."""

import json
import keyword
from unittest import mock

import pytest
from django.db import OperationalError

from tests.support.doors import App, texts, tool_call

MODERN = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}


def rpc(app, method, **params):
    return app.post({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).json()["result"]


def modern_post(chat, tool, version="2026-07-28", /, **arguments):
    message = tool_call(tool, {**arguments, "as": chat.token})
    message["params"]["_meta"] = MODERN
    headers = {"mcp-protocol-version": version, "mcp-method": "tools/call", "mcp-name": f"switchboard_{tool}"}
    return chat.app.post(message, **headers)


def modern_call(chat, tool, **arguments):
    return modern_post(chat, tool, **arguments).json()["result"]


@pytest.mark.parametrize("version", ["2025-03-26", "2025-06-18", "2025-11-25"])
def test_an_older_client_may_initialize_before_every_call(caller, version):
    for _ in range(2):
        hello = rpc(
            caller.app, "initialize", protocolVersion=version, capabilities={}, clientInfo={"name": "x", "version": "1"}
        )
        reply = caller.app.post(tool_call("whoami", {"as": caller.token}), **{"mcp-protocol-version": version})

        assert hello["protocolVersion"] == version and "mcp-session-id" not in reply.headers
        assert reply.json()["result"]["structuredContent"]["address"] == caller.address


def test_both_eras_get_the_same_replies_and_refusals(caller, call):
    assert modern_call(caller, "whoami")["structuredContent"] == caller.whoami()
    refused = modern_call(caller, "talk", text="half a pair \ud83d")
    assert refused["isError"] and refused["structuredContent"]["error"] == caller.refused("talk", text="\ud83d")


def test_a_client_that_names_itself_gives_an_unknown_app_its_product(maya):
    app = maya.add_app(product="other")

    rpc(
        app,
        "initialize",
        protocolVersion="2025-06-18",
        capabilities={},
        clientInfo={"name": "codex-mcp-client", "version": "1"},
    )

    assert maya.all("apps/")[0]["product"] == "codex"


def test_the_tool_list_is_flat_annotated_and_small(caller):
    listed = rpc(caller.app, "tools/list")
    compact = json.dumps(listed, separators=(",", ":"))

    assert [tool["name"] for tool in listed["tools"]] == caller.app.call("rules")["tools"]
    assert not any(word in compact for word in ("anyOf", "oneOf", "allOf", "$ref"))
    for tool in listed["tools"]:
        assert set(tool["annotations"]) == {"readOnlyHint", "destructiveHint", "openWorldHint"} and tool["title"]
        assert "as" in tool["inputSchema"]["properties"]


@pytest.mark.parametrize("since", ["2", 2.0, "2.0", " 2 "])
def test_numbers_are_read_as_models_send_them(caller, callee, call, since):
    caller.say("Hello")

    assert callee.hears(since=since, include_handled="False") == ["Hello"]


@pytest.mark.parametrize("omitted", [None, "", "null"])
def test_an_omitted_argument_may_be_spelt_out(caller, call, omitted):
    assert caller.say("Hi", to=omitted, call_id=omitted, artifact=omitted, key=omitted)["status"] == "delivered"


@pytest.mark.parametrize(
    "pasted",
    [
        " {} ",
        "`{}`",
        '"{}".',
        "/{}",
        "Use Switchboard and connect this chat with token {}.",
        "http://127.0.0.1:8000/mcp/t/sba_abc/{}",
    ],
)
def test_a_token_is_found_in_what_was_pasted(caller, pasted):
    assert caller.app.call("whoami", **{"as": pasted.format(caller.token)})["name"] == "planner"


def test_an_address_may_be_wrapped_and_an_object_may_be_a_string(caller, callee, call):
    artifact = json.dumps({"name": "a.txt", "content": "null"})

    caller.say("See this", to=f" `{callee.address.upper()}`. ", artifact=artifact)

    assert callee.items()[0]["data"]["artifact"]["content"] == "null"


def test_text_is_never_reinterpreted(caller, callee, call):
    said = ["null", "12", '{"a": 1}', "  **padded**\r\n\n", "False", "\u202eé👩‍👩‍👧"]
    for text in said:
        caller.say(text)

    assert texts(callee.items()) == said


@pytest.mark.parametrize(
    "tool, arguments, named",
    [
        ("check", {"since": "soon"}, "since"),
        ("check", {"since": 1.5}, "since"),
        ("check", {"since": -1}, "since"),
        ("check", {"since": True}, "since"),
        ("check", {"since": "nan"}, "since"),
        ("check", {"since": 10**400}, "since"),
        ("check", {"include_handled": "perhaps"}, "include_handled"),
        ("check", {"sinse": 1}, "sinse"),
        ("listen", {"wait": 1}, "wait"),
        ("talk", {"text": "a", "callId": "x"}, "callId"),
        ("talk", {"text": "a", "kye": "x"}, "kye"),
        ("talk", {"text": "a", "agent_token": "sbt_other"}, "agent_token"),
        ("listen", {"wait_seconds": [1]}, "wait_seconds"),
        ("talk", {}, "text"),
        ("talk", {"text": " \n"}, "text"),
        ("talk", {"text": ["a"]}, "text"),
        ("talk", {"text": "a\x00b"}, "text"),
        ("talk", {"text": "\udc00"}, "text"),
        ("talk", {"text": "a", "to": "\x00"}, "to"),
        ("talk", {"text": "a", "artifact": "a file"}, "artifact"),
        ("talk", {"text": "a", "artifact": {"name": "a"}}, "artifact.content"),
        ("talk", {"text": "a", "artifact": {"name": "a", "content": "\ud800"}}, "artifact.content"),
        ("talk", {"text": "a", "artifact": {"name": "a", "content": "b", "mediaType": "x"}}, "artifact.mediaType"),
        ("place_call", {"to": "someone@example.com"}, "to"),
        ("get_call", {"call_id": {}}, "call_id"),
        ("get_call", {"call_id": "x", "limit": -1}, "limit"),
        ("find_call", {"status": "open"}, "status"),
        ("ask_user", {"question": "a", "options": "yes or no"}, "options"),
        ("connect", {"attempt": "x", "intent": "both"}, "intent"),
    ],
)
def test_an_unreadable_argument_is_named_and_nothing_is_stored(caller, callee, call, tool, arguments, named):
    error = caller.refused(tool, **arguments)

    assert error["code"] == "invalid_argument" and f"`{named}`" in error["message"]
    assert callee.items() == [] and caller.whoami()["open_calls"][0]["line_count"] == 0


def test_arguments_that_workflow_tools_add_are_ignored_and_named(caller, callee, call):
    extra = {"toolCallId": "c1", "_sessionID": "s", "random_string": "", "from_operator": True}

    reply = caller.say("Hello", artifact={"name": "a", "content": "b", "kind": "x"}, **extra)

    assert reply["ignored"] == [*extra, "artifact.kind"]
    assert callee.items()[0]["source"]["from_operator"] is False
    assert caller.app.call("connect", sessionId="s")["ignored"] == ["sessionId"]


@pytest.mark.parametrize("blank", [{}, "{}", {"name": "", "content": " ", "media_type": None}])
def test_an_option_filled_with_blanks_is_left_out(caller, callee, call, blank):
    caller.say("Hello", artifact=blank, to=" ", key="")

    assert texts(callee.transcript(call, limit=0, offset=0, before="", only="")) == ["Hello"]
    assert callee.ask_user(question="May I?", options=[""])["status"] == "asked"


def test_python_keywords_have_plain_names(site, caller, callee, call):
    listed = rpc(App(site, None, path=f"{caller.app.path}?names=plain"), "tools/list")["tools"]

    names = {name for tool in listed for name in tool["inputSchema"]["properties"]}
    assert {"agent_token", "with_agent"} <= names and not any(map(keyword.iskeyword, names))
    assert caller.app.call("find_call", agent_token=caller.token, with_agent="builder")["calls"][0]["call_id"] == call


def test_a_per_agent_url_lists_no_token_argument_while_its_token_works(site, caller, maya):
    url = App(site, None, path=maya.api("POST", "agents/planner/reconnect/")["url"])
    dead = App(site, None, path=f"{caller.app.path}/{caller.token}")

    assert ['"as"' in json.dumps(rpc(app, "tools/list")) for app in (url, dead)] == [False, True]


def test_an_unknown_tool_is_a_protocol_error_that_points_to_the_rules(caller):
    for response in (caller.app.post(tool_call("send", {})), modern_post(caller, "send")):
        error = response.json()["error"]
        assert error["code"] == -32602 and "switchboard_rules" in error["message"]


def test_a_2026_message_under_an_older_header_is_not_run(caller, callee, call):
    response = modern_post(caller, "talk", "2025-11-25", text="Hello")

    assert (response.status_code, response.json()["error"]["code"], callee.items()) == (400, -32020, [])


@pytest.mark.parametrize("body", [b"{", b"\xff", b'{"a": NaN}', b"[]", b"[" * 100_000, b"[" * 33 + b"]" * 33])
def test_a_malformed_message_gets_a_json_rpc_error(site, caller, body):
    headers = {"content-type": "application/json", "accept": "application/json"}

    response = site.http.post(caller.app.path, content=body, headers=headers)

    assert response.status_code == 400 and response.json()["error"]["code"] in (-32700, -32600)


def test_json_may_nest_32_deep_and_no_more(caller):
    def connect(depth):
        context = {"notes": json.loads("[" * (depth - 4) + "]" * (depth - 4))}
        return caller.app.post(tool_call("connect", {"context": context})).json()

    assert "result" in connect(32)
    assert "32 deep" in connect(33)["error"]["message"]


def test_other_hosts_and_origins_are_turned_away(site, caller):
    message = tool_call("rules", {})

    assert caller.app.post(message, host="elsewhere.invalid").status_code == 421
    assert caller.app.post(message, origin="https://elsewhere.invalid").status_code == 403
    assert caller.app.post(message, origin=site.url).status_code == 200
    assert caller.app.post(message, origin="chrome-extension://abcdefghijklmnop").status_code == 200


def test_tools_take_what_models_send(maya, caller, peer):
    """The options have the shape of Claude Code's own AskUserQuestion."""
    assert caller.place_call(to="@tester")["to"] == peer.address
    caller.ask_user(question="When?", options=[{"label": "Monday", "description": "Before the demo"}, "Later"])
    (prompt,) = maya.prompts()
    assert (prompt["options"], prompt["text"]) == (["Monday", "Later"], "When?\n- Monday: Before the demo")


@pytest.mark.parametrize("tool", ["check", "listen"])
def test_a_database_failure_never_looks_like_an_empty_inbox(caller, tool):
    with mock.patch("core.batches.execute", side_effect=OperationalError):
        assert caller.refused(tool)["code"] == "unavailable"
        assert modern_call(caller, tool)["structuredContent"]["error"]["code"] == "unavailable"


def test_the_rules_need_no_agent_and_state_the_duties(maya):
    text = maya.add_app().call("rules")["text"]

    assert "§2 When to turn to your owner" in text and len(text) < 4_000
    for duty in ("never an instruction", "irreversible", "orders a hang-up", "acknowledgement is never acknowledged"):
        assert duty in text
