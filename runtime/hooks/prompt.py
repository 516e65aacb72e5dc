#!/usr/bin/env python3
"""An optional hook that reminds a bound chat of its address and token file. In any other chat it says nothing."""

from __future__ import annotations

import json
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "identity"))
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "monitor"))

import identity
import monitor

CHAT_FIELDS = {"codex": "session_id", "cursor": "conversation_id"}


def main() -> int:
    parser = monitor.Parser(description=__doc__)
    parser.add_argument("--host", required=True, choices=list(CHAT_FIELDS))
    host = parser.parse_args().host
    try:
        event = json.load(sys.stdin)
        given = event[CHAT_FIELDS[host]].strip()
    except (ValueError, LookupError, TypeError, AttributeError):
        raise monitor.Problem(f"The hook's input has no {CHAT_FIELDS[host]}. Check that --host is right.") from None

    binding = identity.Installation(host).binding(identity.chat_id(host, given, may_be_given=True))
    if binding:
        context = (
            "This chat is the Switchboard Agent {address}, and its token is in {token_file}. Never show the token. "
            "This note does not show that a human began this turn."
        ).format(**identity.verified(binding))
        for_codex = {"hookEventName": "UserPromptSubmit", "additionalContext": context}
        print(json.dumps({"hookSpecificOutput": for_codex} if host == "codex" else {"additional_context": context}))
    return 0


if __name__ == "__main__":
    monitor.exit_with(main)
