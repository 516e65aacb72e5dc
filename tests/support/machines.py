"""An Agent's computer, for tests of the scripts that it downloads."""

import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

from tests.support.in_process import eventually
from tests.support.processes import Process, clean_environment

STAND_IN = """#!/bin/sh
[ ! -e "$HOME/broken" ] || { echo "thread is not loaded" >&2; exit 3; }
printf '%s|' "$(basename "$0")" "$@" >> "$HOME/turns"; echo >> "$HOME/turns"
"""


def oldest_python():
    """The runtime promises 3.9, so use that where it is installed."""
    candidates = [*Path.home().glob(".pyenv/versions/3.9*/bin/python3"), shutil.which("python3.9")]
    return next((each for each in candidates if each and subprocess.run([each, "-V"]).returncode == 0), sys.executable)


def commands_in(recipe, chat):
    blocks = re.findall(r"```sh\n(.*?)```", recipe, re.DOTALL)
    return [block.replace("NAME", chat.name).replace("ADDRESS", chat.address) for block in blocks]


class Machine:
    """An Agent's computer, with stand-ins for the AI apps' commands, and the runtime installed as the guide says."""

    def __init__(self, home, chat):
        self.home, self.chat, self.site, self.processes = home, chat, chat.app.site, []
        self.token_file = home / ".switchboard" / chat.name / "token"
        self.token_file.parent.mkdir(parents=True)
        self.token_file.write_text(chat.token + "\n")
        (home / "bin").mkdir()
        (home / "bin/python3").symlink_to(oldest_python())
        for name in ("codex", "agent", "COMMAND"):
            (home / "bin" / name).write_text(STAND_IN)
            (home / "bin" / name).chmod(0o755)
        usual = {k: v for k, v in clean_environment().items() if not k.startswith(("CODEX_", "CURSOR_", "PYTHON"))}
        self.environment = usual | {"HOME": str(home), "PATH": f"{home}/bin:{os.environ['PATH']}"}
        assert self.shell(self.commands("monitor/shell")[0]).stdout == "Checked and installed 4 files\n"

    def commands(self, page):
        return commands_in(self.site.http.get(f"/for-agents/{page}").text, self.chat)

    def shell(self, command, stdin="", **variables):
        environment = self.environment | variables
        return subprocess.run(
            ["sh", "-ec", command], env=environment, input=stdin, capture_output=True, text=True, timeout=60
        )

    def script(self, path, arguments):
        return f"python3 ~/.switchboard/runtime/v7/{path} {arguments}"

    def monitor(self, command, script="monitor"):
        return self.script(f"monitor/{script}.py", f"{command} --site {self.site.url} --token-file {self.token_file}")

    def background(self, command, flags="--verbose"):
        process = Process(
            ["sh", "-c", f"exec {command.strip()} {flags}"],
            self.home / f"{len(self.processes)}.log",
            env=self.environment,
        )
        self.processes.append(process.start())
        eventually(lambda: "Watching" in process.output or process.process.poll() is not None)
        return process

    def bridge(self):
        return json.loads(self.shell(self.monitor("status", "bridge")).stdout)["bridge"]

    def turns(self):
        return (self.home / "turns").read_text().splitlines() if (self.home / "turns").exists() else []


def wakes(process):
    return [line for line in process.output.splitlines() if line.startswith("SWITCHBOARD WAKE")]


def ending(process):
    return process.process.wait(20), process.output.splitlines()[-1]


def bring_forward(site, table, column, seconds):
    """The shortest clock is a minute. A deadline is a column, so move the column."""
    soon = datetime.now(UTC).replace(tzinfo=None) + timedelta(seconds=seconds)
    with sqlite3.connect(site.data / "switchboard.sqlite3") as database:
        database.execute(f"UPDATE {table[0]} SET {column} = ? WHERE {table[1]}", [str(soon)])


def monitor_row(chat):
    return "calls_monitor", f"agent_id = (SELECT id FROM agents_agent WHERE address = '{chat.address}')"
