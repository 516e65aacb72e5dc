"""An earlier release, taken from Git and run on this environment's packages, and a site that changes release."""

import io
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

from tests.support.processes import SWITCHBOARD, Server, require

RELEASES = FIRST_RELEASE, SECOND_RELEASE = "16be35c", "11eefcb"

_LAUNCHER = """#!{python}
import sys
sys.path[:0] = [{source!r}, {source!r} + "/operator"]
import config.cli, switchboard_operator
assert config.__file__.startswith({source!r}) and switchboard_operator.__file__.startswith({source!r})
config.cli.main()
"""


def unpack(release, folder):
    """Gives that release's `switchboard` command."""
    archive = subprocess.run([require("git"), "archive", release], cwd=Path(__file__).parents[2], capture_output=True)
    if archive.returncode:
        pytest.fail(f"Release {release} is not in this checkout's history. Run: git fetch --unshallow")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder / "source", filter="data")
    program = folder / "switchboard"
    program.write_text(_LAUNCHER.format(python=sys.executable, source=str(folder / "source")))
    program.chmod(0o755)
    return str(program)


class Installation(Server):
    """It keeps its address, and so its clients, while its release and its data change."""

    defaults = {}  # each release runs its own commands, on its own settings

    def use(self, program=SWITCHBOARD, **environment):
        self.program = self.arguments[0] = program
        self.environment.update(environment)
        return self

    @property
    def database_url(self):
        return self.environment.get("DATABASE_URL")

    def sql(self, statement):
        url, file = self.database_url, self.data / "switchboard.sqlite3"
        with closing(psycopg.connect(url) if url else sqlite3.connect(file, timeout=30)) as database:
            cursor = database.execute(statement)
            rows = cursor.fetchall() if cursor.description else None
            database.commit()
            return rows
