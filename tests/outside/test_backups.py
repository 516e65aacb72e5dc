"""A backup is whole, or is not there."""

import subprocess
import sys

from tests.support.processes import Server

KILLED = """
import os, shutil, sys
from config import cli
shutil.copy2 = lambda *given: os._exit(9)
sys.argv[1:] = ["backup", "backups/monday"]
cli.main()
"""


def test_a_backup_that_fails_or_is_killed_leaves_nothing(tmp_path):
    backups = tmp_path / "backups"
    with Server(tmp_path) as server:
        file = server.data / "files" / server.person("Maya").agent("planner").upload("notes", b"Notes")
        file.unlink(), file.mkdir()  # which cannot be read

        assert "No backup was made" in server.run("backup", backups / "monday").stderr
        assert list(backups.iterdir()) == []

        file.rmdir(), file.write_bytes(b"Notes")
        assert subprocess.run([sys.executable, "-c", KILLED], **server.options).returncode == 9
        assert [each.name[:18] for each in backups.iterdir()] == [".incomplete-backup"]
        server.kill(), server.up()
        assert list(backups.iterdir()) == []

        server.command("backup", backups / "monday")
        assert (backups / "monday/files" / file.name).read_bytes() == b"Notes"
        assert (backups / "monday").stat().st_mode & 0o777 == 0o700
