"""What the plugin keeps for each chat, in a private folder outside the plugin, so that it survives a reinstall."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import secrets
import tempfile
import time
from pathlib import Path

from monitor import load_json, read_token, save_json, save_private

# A yes that no watcher took up lapses, or it could undo a later Stop.
YES_LASTS_SECONDS = 15


def site() -> str:
    return str(json.loads((Path(__file__).parent / ".claude-plugin/plugin.json").read_text())["homepage"])


def name_for(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def private_folder(*names: str) -> Path:
    """Each site has its own, so that a token is never sent to another."""
    folder = Path.home()
    for name in (".switchboard", "claude_code", name_for(site()), *names):
        folder /= name
        folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def sealing_key() -> str:
    path = private_folder() / "key"
    if not path.exists():
        # Linked into place, so that of two chats that start at once, both get the first one's whole key.
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, contextlib.suppress(FileExistsError):
            draft.write(secrets.token_hex(32))
            draft.flush()
            os.link(draft.name, path)
    return path.read_text()


def token_in(path: Path) -> str | None:
    return read_token(path) if path.exists() else None


def agent_file(name: str) -> Path:
    """The last token with which a chat here connected as this Agent. Its owner has never seen it, to paste it."""
    return private_folder("agents") / f"{name_for(name)}.token"


def claude_pid() -> int:
    return int(os.environ.get("CLAUDE_PID") or os.getppid())


def window_file() -> Path:
    """Names the chat that this Claude Code process shows, which /clear and /resume change under a running watcher."""
    return private_folder("windows") / f"{claude_pid()}.json"


class Chat:
    def __init__(self, session_id: str, subagent_id: str = "") -> None:
        self.name = name_for(f"{session_id} {subagent_id}")
        self.token_file = private_folder("chats") / f"{self.name}.token"
        self.yes_file = self.token_file.with_suffix(".yes.json")
        # The token of the Agent that the owner has named, for connect to carry.
        self.offer_file = self.token_file.with_suffix(".offer")

    @property
    def token(self) -> str | None:
        return token_in(self.token_file)

    def bind(self, name: str, token: str) -> None:
        if token != self.token:
            self.withdraw_yes()  # it was for the Agent that this chat was before
        save_private(self.token_file, token)
        save_private(agent_file(name), token)
        self.offer_file.unlink(missing_ok=True)

    @property
    def yes(self) -> tuple[float, str]:
        """When the owner asked for a Monitor, or 0; and the deadline of the one that this started, if it has."""
        saved = load_json(self.yes_file, {"at": 0.0, "deadline": ""})
        is_lapsed = not saved["deadline"] and time.time() - saved["at"] > YES_LASTS_SECONDS
        return (0.0, "") if is_lapsed else (saved["at"], saved["deadline"])

    def save_yes(self, at: float, deadline: str = "") -> None:
        save_json(self.yes_file, {"at": at, "deadline": deadline})

    def withdraw_yes(self) -> None:
        self.yes_file.unlink(missing_ok=True)
