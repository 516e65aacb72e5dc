"""An owner's computer: a fresh home folder, a shell, terminals, and a browser that only notes what it is to open."""

import json
import re
import shlex
import subprocess
import time
from pathlib import Path

from tests.support.apps.confinement import ProcessNamespace
from tests.support.apps.model import PATIENCE
from tests.support.processes import Process, require


def wait_for(condition, what, within=PATIENCE):
    deadline = time.monotonic() + within
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited {within} s for {what}"
        time.sleep(0.2)
    return result


class Computer:
    def __init__(self, folder, packages):
        self.folder, self.home, self.project = folder, folder / "home", folder / "home" / "project"
        self.project.mkdir(parents=True)
        (folder / "tmp").mkdir()
        self.processes, self.terminals, self.namespace = [], [], ProcessNamespace()
        self._opened = self.write(folder / "opened", "")
        browser = self.write("bin/xdg-open", f'#!/bin/sh\necho "$1" >> {shlex.quote(str(self._opened))}\n')
        browser.chmod(0o755)
        python = Path(require("python3")).parent
        path = f"{browser.parent}:{packages}/node_modules/.bin:/usr/local/bin:/usr/bin:/bin:{python}"
        self.write(".profile", f"export PATH={shlex.quote(path)}\n")  # a login shell resets PATH
        self.environment = {
            "HOME": str(self.home),
            "TMPDIR": str(folder / "tmp"),
            "PATH": path,
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
            "BROWSER": str(browser),
            "DISPLAY": ":99",  # without one, apps do not try the browser
            "DO_NOT_TRACK": "1",
        }

    def write(self, path, content):
        """Writes text, or anything else as JSON, to a path under the home folder."""
        file = self.home / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(content if isinstance(content, str) else json.dumps(content, indent=2))
        return file

    def spawn(self, command):
        """Starts a shell command in the project folder, with no terminal."""
        arguments = self.namespace.command(["bash", "-ec", command], self.project)
        log = self.folder / f"command-{len(self.processes)}.log"
        self.processes.append(Process(arguments, log, env=self.environment, stdin=subprocess.DEVNULL).start())
        return self.processes[-1]

    def finish(self, process):
        """Waits for a spawned command, which must succeed, and gives its output."""
        assert process.process.wait(PATIENCE) == 0, process.output
        return process.output

    def run(self, command):
        return self.finish(self.spawn(command))

    def terminal(self, command):
        self.terminals.append(Terminal(self, self.folder / f"tmux-{len(self.terminals)}", command))
        return self.terminals[-1]

    def next_opened(self):
        """Waits until the browser is given an address."""
        address = wait_for(self._opened.read_text, "the app to open the browser").strip()
        self._opened.write_text("")
        return address

    def close(self):
        """Prints what the owner saw, which pytest shows if the test failed."""
        try:
            for process in self.processes:
                print(f"$ {process.arguments[-1]}\n{process.output[-3000:]}")
            for terminal in self.terminals:
                print(terminal.screen)
        finally:
            for process in self.processes:
                process.kill()
            self.namespace.close()


class Terminal:
    """A command in tmux. When it ends, the screen stays and says `exited with` its status."""

    def __init__(self, computer, socket, command):
        self.computer, self.socket = computer, socket
        script = f"{command}; echo exited with $?; sleep infinity"
        self._tmux("new-session", "-d", "-x", "200", "-y", "60", "bash", "-c", script).check_returncode()

    def _tmux(self, *arguments):
        command = self.computer.namespace.command(
            [require("tmux"), "-S", self.socket, *arguments], self.computer.project
        )
        return subprocess.run(command, env=self.computer.environment, capture_output=True, text=True, timeout=PATIENCE)

    @property
    def screen(self):
        return re.sub(r"\s*\n", "\n", self._tmux("capture-pane", "-p", "-J").stdout)

    def expect(self, pattern):
        return wait_for(lambda: re.search(pattern, self.screen), f"{pattern!r} on the screen")

    def press(self, *keys):
        self._tmux("send-keys", *keys).check_returncode()

    def type(self, line):
        """Types a line that fits the screen's width, and enters it."""
        before = self.screen.count(line)
        self.press("-l", line)
        wait_for(lambda: self.screen.count(line) > before, f"the echo of {line!r}")
        time.sleep(0.5)  # apps take an Enter that comes hard on the text for part of a paste
        self.press("Enter")

    def close(self):
        """As when the owner closes the window: the command is hung up on, and its daemons stay."""
        self._tmux("kill-server")
