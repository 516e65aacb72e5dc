"""A turn's private copy of the owner's folder, and the patch of what it changed there.

Git runs outside the sandbox, on files that the app controls. So it has a repository and settings of its own, which the
app cannot reach, and no filter or hook can be named to it.
"""

import os
import shutil
import subprocess
from pathlib import Path

from switchboard_client.errors import SwitchboardError
from switchboard_client.host.state import remove


def _git(folder: Path, *arguments: str, environment: dict[str, str] | None = None) -> bytes:
    done = subprocess.run(
        ["git", *arguments], cwd=folder, env=environment, capture_output=True, stdin=subprocess.DEVNULL
    )
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise SwitchboardError(f"Git failed in {folder} ({cause}). The folder must be committed, and yours.")
    return done.stdout


def is_repository(source: Path) -> bool:
    """Not by asking Git, which also says no to one that it distrusts, whose uncommitted files would then be given."""
    return any((folder / ".git").exists() for folder in (source, *source.parents))


class Workspace:
    def __init__(self, source: Path, session: Path) -> None:
        self.source, self.copy, self._index = source, session / "work", session / "git"
        self.is_writable = is_repository(source)

    def fill(self) -> None:
        """With the newest commit; or with a plain folder's files, less its dot files."""
        remove(self.copy)
        remove(self._index)
        if not self.is_writable:
            shutil.copytree(self.source, self.copy, symlinks=True, ignore=_hidden)
            return
        asked = ("--show-object-format", "--path-format=absolute", "--git-path", "objects", "--show-prefix", "HEAD:./")
        hashes, objects, self._prefix, self._tree = os.fsdecode(_git(self.source, "rev-parse", *asked)).splitlines()
        self.copy.mkdir(parents=True)
        self._environment = {
            "PATH": os.environ["PATH"],
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_DIR": str(self._index),
            "GIT_WORK_TREE": str(self.copy),
        }
        self._own_git("init", "--template=", f"--object-format={hashes}")
        (self._index / "objects/info/alternates").write_bytes(os.fsencode(objects))
        self._own_git("read-tree", "--reset", "-u", self._tree)

    def _own_git(self, *arguments: str) -> bytes:
        return _git(self.copy, *arguments, environment=self._environment)

    def patch(self) -> bytes:
        """Call it once the app has ended."""
        if not self.is_writable:
            return b""
        for folder, inner, files in os.walk(self.copy):
            if ".git" in [*inner, *files]:  # a repository that the app made
                made = Path(folder, ".git")
                made.unlink() if made.is_symlink() or not made.is_dir() else remove(made)
        self._own_git("add", "--all")
        prefixes = f"--src-prefix=a/{self._prefix}", f"--dst-prefix=b/{self._prefix}"
        return self._own_git("diff", "--cached", "--binary", "--no-renames", *prefixes, self._tree)


def _hidden(folder: str, names: list[str]) -> list[str]:
    paths = (Path(folder, name) for name in names)
    return [each.name for each in paths if each.name.startswith(".") or not (each.is_file() or each.is_dir())]
