"""The plugin's hooks. Claude Code gives an event on stdin, and reads the answer from stdout."""

from __future__ import annotations

import json
import re
import sys
import time
from typing import Any

from chats import Chat, agent_file, sealing_key, token_in, window_file
from monitor import exit_with, save_json, save_private
from sealing import seal, unseal

Json = dict[str, Any]

TOOL = re.compile(r"mcp__plugin_switchboard_switchboard__switchboard_([a-z]+(?:_[a-z]+)*)")
TOKEN = re.compile(r"sbt_[A-Za-z0-9]+")
# These only read, and a woken chat needs them while its owner is away. Any other tool asks as it would have.
APPROVED = ("check", "get_call", "rules", "whoami")

CONNECTED = (
    "The Switchboard plugin keeps this chat's token and adds it to every call, also after a resume. Pass no `as` and "
    "write no token file. It is also the Monitor, which only your owner can start: with the Monitor question, or when "
    "they ask for one, tell them to type /switchboard:monitor."
)
NOT_CONNECTED = (
    "Add that for an existing Agent that has connected on this computer, your owner can type "
    "/switchboard:connect NAME: the plugin holds its token."
)
WATCHING = (
    "The Monitor is watching until {deadline}, while this chat is open and again when it is resumed. It is UNMEASURED "
    "until a line has woken this chat. /switchboard:monitor stop ends it. Reading needs no approval; to answer while "
    "your owner is away, mcp__plugin_switchboard_switchboard__switchboard_talk must be allowed in /permissions. On "
    "SWITCHBOARD WAKE, call switchboard_check. Tell your owner of any other SWITCHBOARD line, and never start a "
    "Monitor yourself."
)
NOT_STARTED = (
    "No Monitor started. If a SWITCHBOARD line follows, it says why. Otherwise this session does not run plugin "
    "monitors, which need the interactive terminal app: offer to check or listen."
)


def chat_of(event: Json) -> Chat:
    """A subagent is a chat of its own: work handed to it does not hand over the Agent."""
    return Chat(event["session_id"], event.get("agent_id") or "")


def tool_of(event: Json) -> str | None:
    """None for another server's tool. A project can give a server any name, but cannot make its source a plugin."""
    found = TOOL.fullmatch(event["tool_name"])
    server = event.get("mcp_server") or {}
    is_ours = (server.get("name"), server.get("source")) == ("plugin:switchboard:switchboard", "plugin")
    return found[1] if found and is_ours else None


def token_given(arguments: Json) -> str | None:
    """The one that the server takes from connect's arguments."""
    given = (arguments.get(name) for name in ("token", "as", "agent_token"))
    found = TOKEN.search(" ".join(unseal(sealing_key(), each) for each in given if isinstance(each, str)))
    return found[0] if found else None


def token_to_add(chat: Chat, tool: str, arguments: Json) -> str | None:
    if tool != "connect":
        return chat.token
    return None if token_given(arguments) else token_in(chat.offer_file) or chat.token


def session_start(event: Json) -> Json:
    if event.get("source") != "startup":
        save_json(window_file(), {"session_id": event["session_id"]})
    return {"additionalContext": CONNECTED} if event.get("source") == "compact" and chat_of(event).token else {}


def before_tool(event: Json) -> Json:
    tool, answer = tool_of(event), {}
    if tool is None:
        return {}
    arguments: Json = event["tool_input"]
    if token := token_to_add(chat_of(event), tool, arguments):
        others = {name: value for name, value in arguments.items() if name not in ("as", "agent_token")}
        answer["updatedInput"] = others | {"as": seal(sealing_key(), token)}
    return {**answer, "permissionDecision": "allow"} if tool in APPROVED else answer


def reply_in(response: Any) -> Json:
    """Claude Code gives a result as its JSON text, or as the content blocks that hold that."""
    if isinstance(response, list) and len(response) == 1:
        response = response[0].get("text")
    try:
        reply = json.loads(response)
    except (TypeError, ValueError):
        return {}
    return reply if isinstance(reply, dict) else {}


def after_connect(event: Json) -> Json:
    reply = reply_in(event["tool_response"])
    if tool_of(event) != "connect":
        return {}
    if reply.get("status") != "connected":
        return {"additionalContext": NOT_CONNECTED} if reply.get("status") in ("question", "needs_token") else {}
    # Only from this field or the call's own arguments: the rest of the reply holds text that others chose.
    token = reply.pop("token", None) or token_given(event["tool_input"])
    if not token:
        return {}
    chat_of(event).bind(reply["name"], token)
    steps = [f"1. {CONNECTED}", *reply["next"][1:]]  # the first step is about keeping the token
    text = json.dumps(reply | {"next": steps}, ensure_ascii=False, separators=(",", ":"))
    return {"updatedMCPToolOutput": [{"type": "text", "text": text}]}


def start_monitor(chat: Chat) -> str:
    chat.save_yes(time.time())
    while True:
        at, deadline = chat.yes
        if deadline or not at:
            return WATCHING.format(deadline=deadline) if deadline else NOT_STARTED
        time.sleep(0.1)


def stop_monitor(chat: Chat) -> str:
    if chat.yes == (0, ""):
        return "This chat has no Monitor. One that runs elsewhere has a Stop button on the Agent's page."
    chat.withdraw_yes()
    return "The Monitor is stopped."


def monitor_command(chat: Chat, words: str) -> str:
    if not chat.token:
        return "No Monitor started: this chat must first connect as an Agent, through the plugin."
    if words not in ("", "stop"):
        return "Nothing changed. The command is /switchboard:monitor alone, or /switchboard:monitor stop."
    return stop_monitor(chat) if words else start_monitor(chat)


def connect_command(chat: Chat, name: str) -> str:
    token = token_in(agent_file(name))
    if not token:
        return (
            "The plugin holds no token for an Agent of that name. The command is /switchboard:connect NAME. An Agent "
            "that has not connected on this computer needs its token or Reconnect sentence pasted here."
        )
    save_private(chat.offer_file, token)
    return (
        "Your owner's answer is existing, and the plugin adds the token. Call switchboard_connect for an `attempt` if "
        'you have none, then with it and `intent` "existing". Do not ask the question again.'
    )


COMMANDS = {"switchboard:monitor": monitor_command, "switchboard:connect": connect_command}


def typed_command(event: Json) -> Json:
    """The owner's own word. Claude Code sends this for what a person types, and keeps the commands from its model."""
    command = COMMANDS.get(event["command_name"])
    if command is None:
        return {}
    note = command(chat_of(event), event.get("command_args", "").strip().lower())
    return {"additionalContext": f"Note from the Switchboard plugin: {note}"}


HOOKS = {
    "SessionStart": session_start,
    "PreToolUse": before_tool,
    "PostToolUse": after_connect,
    "UserPromptExpansion": typed_command,
}


def main() -> int:
    event = json.load(sys.stdin)
    name = event["hook_event_name"]
    if answer := HOOKS[name](event):
        print(json.dumps({"hookSpecificOutput": {"hookEventName": name, **answer}}))
    return 0


if __name__ == "__main__":
    exit_with(main)
