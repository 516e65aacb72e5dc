"""A machine with the `swb` command, and nothing of the server's."""

import re
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

from tests.support.in_process import eventually
from tests.support.processes import Process, clean_environment

SWB = str(Path(sys.executable).with_name("swb"))


class SwbMachine:
    def __init__(self, folder, program=SWB):
        self.home, self.program, self.processes = Path(folder), program, []
        self.home.mkdir(parents=True, exist_ok=True)
        self.environment = clean_environment() | {"HOME": str(folder), "XDG_CONFIG_HOME": f"{folder}/.config"}
        self.environment.pop("PYTHONPATH", None)

    def becomes(self, owner, name, **settings):
        """As in CI: by the token of `POST agents/`."""
        made = owner.api("POST", "agents/", name=name)
        owner.api("PATCH", f"agents/{name}/", always_on=True, auto_answer="my_organisation", **settings)
        self.owner, self.name, self.address, self.token = owner, name, made["address"], made["token"]
        self.environment |= {"SWITCHBOARD_SITE_URL": owner.site.url, "SWITCHBOARD_AGENT_TOKEN": self.token}
        return self

    def logs_in(self, owner, **fields):
        login = self.start("login", owner.site.url)
        link = eventually(lambda: re.search(r"Open (\S+)", login.output), 60)[1]
        assert "That machine is now" in owner.pages.submit(link, **fields).text
        assert login.process.wait(60) == 0, login.output
        return self

    def run(self, *arguments, stdin=""):
        command = [self.program, *map(str, arguments)]
        done = subprocess.run(
            command, env=self.environment, cwd=self.home, input=stdin, capture_output=True, text=True, timeout=120
        )
        assert "Traceback" not in done.stderr and not re.search(r"sbt_\w", done.stdout + done.stderr), done.stderr
        return done

    def says(self, *arguments, **options):
        done = self.run(*arguments, **options)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    def start(self, *arguments, program=None):
        log = self.home / f"swb-{len(self.processes)}.log"
        command = [program or self.program, *map(str, arguments)]
        # A shell starts background jobs, as CI's are, with Ctrl-C ignored.
        heeding = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        self.processes.append(Process(command, log, env=self.environment, cwd=self.home, preexec_fn=heeding).start())
        return self.processes[-1]

    def hosts(self, *arguments, program=None):
        host = self.start(*arguments, program=program)
        eventually(lambda: host.process.poll() is not None or self.host.get("is_up"), 60)
        assert host.process.poll() is None, host.output
        return host

    def answers_with(self, script, *options):
        return self.hosts("answer", *options, "--", "sh", "-c", script)

    def answers_in_python(self, function):
        code = f"from switchboard_client import Agent\nAgent().answer({function})"
        return self.hosts("-c", code, program=sys.executable)

    @property
    def host(self):
        return self.owner.request("GET", f"agents/{self.name}/host/").json() or {}

    def close(self):
        for each in self.processes:
            each.kill()
            assert "Traceback" not in each.output and not re.search(r"sbt_\w", each.output), each.output
