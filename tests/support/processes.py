"""Switchboard as a real process, on loopback."""

import contextlib
import functools
import hashlib
import os
import re
import secrets
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx2
import pytest
from filelock import FileLock

from tests.support.adding_people import PersonAdder
from tests.support.doors import Site
from tests.support.in_process import eventually

ROOT = Path(__file__).parents[2]
SWITCHBOARD = str(Path(sys.executable).with_name("switchboard"))
_PORTS = range(20_000, 32_000)


def missing(what):
    """A developer may lack a program. CI may not."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")


def require(*names, also_in=()):
    path = os.pathsep.join([os.environ["PATH"], *map(str, also_in)])
    return next(filter(None, (shutil.which(name, path=path) for name in names)), None) or missing(names[0])


def free_port():
    """It stays free while a server starts or restarts: test processes share one counter, below the system's range."""
    counter = Path(tempfile.gettempdir(), f"switchboard-test-port-{os.getuid()}")
    with FileLock(f"{counter}.lock"):
        last = int(counter.read_text() or 0) if counter.exists() else 0
        for port in (*range(max(last + 1, _PORTS.start), _PORTS.stop), *_PORTS):
            with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
                counter.write_text(str(port))
                return port
    raise OSError("No port is free.")


def clean_environment():
    ours = ("SWITCHBOARD_", "DATABASE_URL", "REDIS_URL", "EMAIL_URL", "DJANGO_")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    kept["SWITCHBOARD_DNS_RESOLVER"] = "off"
    return kept | {"SWITCHBOARD_SLACK_API_URL": "nowhere"}  # not an address, so no server can reach the real Slack


# Each server makes its own keys, and notes which database it has, when it first starts.
FORGET_FIRST_START = "DELETE FROM accounts_key; DELETE FROM agents_databaseidentity;"


def migrate(folder, **environment):
    environment = clean_environment() | {"SWITCHBOARD_DATA_DIR": str(folder), **environment}
    subprocess.run([SWITCHBOARD, "migrate"], env=environment, check=True, capture_output=True)


@functools.cache
def migrated_sqlite():
    """Kept until a migration or a pin changes. The tests of installing, of upgrading and of the demo migrate afresh."""
    sources = [*ROOT.glob("*/migrations/*.py"), *ROOT.glob("operator/*/migrations/*.py"), ROOT / "requirements.txt"]
    version = hashlib.sha256(b"".join(each.name.encode() + each.read_bytes() for each in sorted(sources)))
    kept = ROOT / ".pytest_cache/migrated" / version.hexdigest()
    kept.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(kept.with_suffix(".lock")):
        if not kept.exists():
            with tempfile.TemporaryDirectory(dir=kept.parent) as folder:
                migrate(folder)
                with contextlib.closing(sqlite3.connect(path := Path(folder, "switchboard.sqlite3"))) as database:
                    database.executescript(FORGET_FIRST_START)
                path.rename(kept)
    return kept.read_bytes()


class Process:
    def __init__(self, command, log, **options):
        self.arguments, self.log, self.options, self.process = command, Path(log), options, None

    def start(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(self.arguments, stdout=log, stderr=log, **self.options)
        return self

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(30)

    def kill(self):
        if self.process:
            self.stop(signal.SIGKILL)

    @property
    def output(self):
        return self.log.read_text()


class Server(Process, Site):
    defaults = {}  # variables for this checkout's servers. The benchmarks set none, and so take no short cuts.
    adder = None

    def __init__(self, folder, *arguments, program=SWITCHBOARD, **environment):
        self.port, self.data, self.program = free_port(), Path(folder) / "data", program
        self.url = f"http://127.0.0.1:{self.port}"
        defaults = self.defaults if program == SWITCHBOARD else {}
        self.environment = clean_environment() | {"SWITCHBOARD_DATA_DIR": str(self.data), **defaults, **environment}
        command = [program, "serve", "--port", str(self.port), *arguments]
        super().__init__(command, Path(folder) / f"serve-{self.port}.log", env=self.environment, cwd=folder)
        self.http = self.new_client()

    def new_client(self, **options):
        limits = httpx2.Limits(max_connections=None)
        return httpx2.Client(base_url=self.url, timeout=70, trust_env=False, limits=limits, **options)

    def run(self, *arguments, stdin=""):
        return subprocess.run(
            [self.program, *arguments], **self.options, input=stdin, capture_output=True, text=True, timeout=300
        )

    def command(self, *arguments, stdin=""):
        if self.adder and arguments[0] == "add_person":
            return self.adder.run(arguments, stdin)
        done = self.run(*arguments, stdin=stdin)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def is_ready(self):
        assert self.process.poll() is None, self.output
        try:
            return self.http.get("/healthz").status_code == 200
        except httpx2.TransportError:
            return False

    def waiting(self):
        """How many Monitors' sockets and how many long polls. It needs SWITCHBOARD_METRICS_TOKEN."""
        bearer = f"Bearer {self.environment['SWITCHBOARD_METRICS_TOKEN']}"
        scraped = self.http.get("/metrics", headers={"authorization": bearer}).text
        return tuple(
            int(re.search(rf"\nswitchboard_{name} (\d+)", scraped)[1]) for name in ("idle_monitors", "parked_polls")
        )

    def up(self):
        self.start()
        eventually(self.is_ready, 90)
        return self

    def migrated(self):
        """Spares its first command the migrations, which take longer than all the rest of a start."""
        self.data.mkdir(mode=0o700, parents=True)
        (self.data / "switchboard.sqlite3").write_bytes(migrated_sqlite())
        if "SWITCHBOARD_SECRET_KEY" not in self.environment:
            (self.data / "secret_key").touch(mode=0o600)
            (self.data / "secret_key").write_text(secrets.token_urlsafe(48))
        return self

    def __enter__(self):
        is_plain = "DATABASE_URL" not in self.environment and self.program == SWITCHBOARD
        if is_plain and not self.data.exists() and "--demo" not in self.arguments:
            self.migrated()
        if is_plain and self.defaults and "--demo" not in self.arguments:
            self.adder = PersonAdder(self.options)
        try:
            return self.up()
        except BaseException:
            self.kill()
            raise

    def __exit__(self, *_):
        self.kill()
        if self.adder:
            self.adder.close()
            self.adder = None
