"""What a host keeps on disk, so that a restart goes on where it stopped."""

import contextlib
import fcntl
import hashlib
import json
import shutil
import time
from pathlib import Path

from switchboard_client.credentials import own_folder, write_privately
from switchboard_client.errors import SwitchboardError

_IDLE_SECONDS = 3600


def remove(folder: Path) -> None:
    """Even what an app has made read-only."""
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        for inner in folder.rglob("*"):
            if inner.is_dir() and not inner.is_symlink():
                inner.chmod(0o700)
        shutil.rmtree(folder)


class State:
    """Every item up to `cursor` has been dealt with, and those in `done`. Keys make repeating any other harmless."""

    def __init__(self, site: str, address: str) -> None:
        self._folder = own_folder() / "hosts" / hashlib.sha256(f"{site} {address}".encode()).hexdigest()[:12]
        write_privately(self._folder / "agent", f"{address} on {site}\n")
        self._lock = (self._folder / "lock").open("w")
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._lock.close()
            raise SwitchboardError("Another swb is answering as this Agent on this machine. Stop it first.") from None
        saved = {}
        with contextlib.suppress(OSError, ValueError):  # without it, the server still knows what is unhandled
            saved = json.loads((self._folder / "state.json").read_bytes())
        self.is_new = not saved
        self.lease: str = saved.get("lease", "")
        self.cursor: int = saved.get("cursor", 1)
        self.done: set[int] = set(saved.get("done", []))

    def save(self) -> None:
        self.done = {seq for seq in self.done if seq > self.cursor}
        kept = {"lease": self.lease, "cursor": self.cursor, "done": sorted(self.done)}
        write_privately(self._folder / "state.json", json.dumps(kept))

    def close(self) -> None:
        self._lock.close()

    def session(self, call_id: str | None) -> Path:
        return self._folder / "sessions" / (call_id if call_id and call_id.isalnum() else "owner")

    def remove_idle_sessions(self, busy: set[Path]) -> None:
        for folder in set(self._folder.glob("sessions/*")) - busy:
            if time.time() - folder.stat().st_mtime > _IDLE_SECONDS:
                remove(folder)
