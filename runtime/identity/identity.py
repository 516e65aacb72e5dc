#!/usr/bin/env python3
"""Remembers which token file belongs to one exact chat. It never makes, changes or prints a token."""

from __future__ import annotations

import hashlib
import json
import os
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "monitor"))

import monitor

CHAT_VARIABLES = {"codex": "CODEX_THREAD_ID", "cursor": "CURSOR_CONVERSATION_ID"}


def chat_id(host: str, given: str | None, *, may_be_given: bool) -> str:
    """`given` counts alone only where it is trusted; it may never disagree with the host's own."""
    found = {name: os.environ[variable] for name, variable in CHAT_VARIABLES.items() if os.environ.get(variable)}
    if set(found) - {host} or (given and found.get(host, given) != given):
        raise monitor.Problem("The chat's ids conflict, so it is not clear which chat this is. Ask your owner.")
    chat = found.get(host) or (given if may_be_given else None)
    if not chat:
        raise monitor.Problem(f"{CHAT_VARIABLES[host]} is not set. Run this from inside the chat.")
    return chat


class Installation:
    """One host's private folder: its site, and a file for each bound chat."""

    def __init__(self, host: str) -> None:
        self.host, self.folder = host, Path.home() / ".switchboard" / ".hosts" / host

    def _load(self, path: Path, *keys: str) -> dict[str, str]:
        if self.folder.exists():
            monitor.check_private(self.folder, 0o700)
        return dict(monitor.load_json(path, dict.fromkeys(keys, "")))

    def _path(self, chat: str) -> Path:
        return self.folder / f"{hashlib.sha256(chat.encode()).hexdigest()}.json"

    def setup(self, site: str) -> dict[str, str]:
        settings = {"host": self.host, "site": monitor.Site(site).url}
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        monitor.check_private(self.folder, 0o700)
        monitor.save_json(self.folder / "installation.json", settings)
        return settings

    def binding(self, chat: str) -> dict[str, str] | None:
        saved = self._load(self._path(chat), "site", "address", "token_file")
        return saved if saved["address"] else None

    def bind(self, chat: str, token_file: Path, address: str) -> dict[str, str]:
        site = self._load(self.folder / "installation.json", "site")["site"]
        if not site:
            raise monitor.Problem(f"Nothing is set up for {self.host}. Run setup first.")
        binding = {"site": site, "address": address.lower(), "token_file": str(token_file.expanduser().absolute())}
        earlier = self.binding(chat)
        if earlier and earlier["address"] != binding["address"]:
            raise monitor.Problem(f"This chat is bound to {earlier['address']}. Another Agent needs its own chat.")
        monitor.save_json(self._path(chat), verified(binding))
        return binding


def verified(binding: dict[str, str]) -> dict[str, str]:
    token = monitor.read_token(Path(binding["token_file"]))
    if monitor.Site(binding["site"]).ask(token)["address"] != binding["address"]:
        raise monitor.Problem(f"That token is not {binding['address']}'s. Do not use it, and tell your owner.")
    return binding


def main() -> int:
    parser = monitor.Parser(description=__doc__, allow_abbrev=False)
    parser.add_argument("command", choices=["setup", "bind", "recover", "token-reference"])
    parser.add_argument("--host", required=True, choices=list(CHAT_VARIABLES))
    parser.add_argument("--site", help="for setup")
    parser.add_argument("--token-file", type=Path, help="for bind")
    parser.add_argument("--address", help="for bind")
    parser.add_argument("--chat-id", help="checked against the host's own")
    options = parser.parse_args()
    installation = Installation(options.host)

    if options.command == "setup":
        print(json.dumps(installation.setup(options.site or "")))
    elif options.command == "bind":
        if not (options.token_file and options.address):
            raise monitor.Problem("bind needs --token-file and --address.")
        chat = chat_id(options.host, options.chat_id, may_be_given=True)
        print(json.dumps(installation.bind(chat, options.token_file, options.address)))
    elif options.host == "cursor":
        raise monitor.Problem(
            "Recovery is refused in Cursor, where an id cannot show which chat this is. Ask your owner for the token, "
            "or to use Agents, the Agent, Reconnect."
        )
    else:
        binding = installation.binding(chat_id(options.host, options.chat_id, may_be_given=False))
        if binding is None:
            raise monitor.Problem("This chat has no binding. Ask your owner to connect it; do not look for a token.")
        verified(binding)
        print(json.dumps(binding) if options.command == "recover" else binding["token_file"])
    return 0


if __name__ == "__main__":
    monitor.exit_with(main)
