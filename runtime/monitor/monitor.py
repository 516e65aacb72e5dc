#!/usr/bin/env python3
"""Watches Switchboard for one Agent, and prints one line when its chat should wake.

It needs only Python 3.9 and runs alone; the other scripts borrow its care with tokens, files and the network.
"""

from __future__ import annotations

import argparse
import base64
import contextlib
import fcntl
import http.client
import json
import os
import random
import re
import secrets
import signal
import stat
import sys
import threading
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, NoReturn
from urllib.parse import unquote, urlencode, urlsplit

REMINDERS = 3
REMIND_AFTER_SECONDS = 600
TELL_OUTAGE_AFTER_SECONDS = 60
WAIT_SECONDS = 45
SILENCE_SECONDS = 65  # the server answers a poll, or pings a socket, sooner than this
RETRY_SOCKET_AFTER_SECONDS = 600
USER_AGENT = "switchboard-monitor/7"
LOOPBACK = ("localhost", "127.0.0.1", "::1")


class Problem(Exception):
    """Said in one line, which names the cause and the next step."""


class Unreachable(Problem):
    """Trying again may help."""


class Ended(Problem):
    """The server will not let this Monitor go on."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.exit_code = 0 if code in ("deadline", "stopped", "interrupted") else 1


def check_private(path: Path, mode: int) -> None:
    try:
        found = path.stat()
    except OSError as error:
        raise Problem(f"{path} cannot be read ({error.strerror}). Check the path.") from None
    if found.st_uid != os.getuid() or stat.S_IMODE(found.st_mode) & 0o077:
        raise Problem(f"{path} is open to other users. Make it your own, with mode {mode:o}: chmod {mode:o} {path}")


def read_token(path: Path) -> str:
    check_private(path, 0o600)
    check_private(path.resolve().parent, 0o700)
    token = path.read_text(errors="replace").strip() if path.is_file() else ""
    if not re.fullmatch(r"sbt_[\w-]+", token, re.ASCII):
        raise Problem(f"{path} does not hold an Agent token. Put the token in it, and nothing else.")
    return token


def load_json(path: Path, defaults: dict[str, Any]) -> dict[str, Any]:
    """`defaults` if there is no file. Otherwise the file must have their keys and types."""
    if not path.exists():
        return dict(defaults)
    check_private(path, 0o600)
    with contextlib.suppress(ValueError):
        saved = json.loads(path.read_text())
        if isinstance(saved, dict) and all(type(saved.get(key)) is type(value) for key, value in defaults.items()):
            return saved
    raise Problem(f"The state file {path} is corrupt. Delete it and try again; no line is lost.")


def open_private(path: Path, flags: int) -> int:
    return os.open(path, flags | os.O_CREAT | os.O_NOFOLLOW, 0o600)


def save_private(path: Path, text: str) -> None:
    draft = path.with_name(path.name + ".new")
    with os.fdopen(open_private(draft, os.O_WRONLY | os.O_TRUNC), "w") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def save_json(path: Path, value: dict[str, Any]) -> None:
    save_private(path, json.dumps(value))


class NoRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_: Any, **__: Any) -> NoReturn:
        raise Problem("The site answered with a redirect, which is not followed. Use the `site` from whoami.")


class Site:
    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            usable = parts.hostname and parts.port != 0 and not (parts.username or parts.path.strip("/") or parts.query)
        except ValueError:
            usable = False
        if not usable or parts.scheme not in ("http", "https"):
            raise Problem(
                "--site must be a bare address, such as https://calls.example.com. Use the `site` from whoami."
            )
        if parts.scheme == "http" and parts.hostname not in LOOPBACK:
            raise Problem("Plain HTTP would expose the token to the network. Use the site's https:// address.")
        self.url = f"{parts.scheme}://{parts.netloc}".lower()
        proxies = urllib.request.ProxyHandler({} if parts.hostname in LOOPBACK else None)
        self.opener = urllib.request.build_opener(NoRedirects, proxies)
        self.is_known = False

    def ask(self, token: str, **request: Any) -> dict[str, Any]:
        """With no request, the Agent's status."""
        if not self.is_known:
            self._send({}, None)  # first without the token, in case this is not Switchboard at all
            self.is_known = True
        reply = self._send({"Authorization": f"Bearer {token}"}, json.dumps(request).encode() if request else None)
        if "error" in reply:
            raise Ended(reply["error"]["code"], reply["error"]["message"])
        return reply

    def _send(self, headers: dict[str, str], body: bytes | None) -> dict[str, Any]:
        headers = {"Content-Type": "application/json", "User-Agent": USER_AGENT, **headers}
        try:
            try:
                request = urllib.request.Request(f"{self.url}/monitor/", body, headers)
                response = self.opener.open(request, timeout=SILENCE_SECONDS if body else 15)
            except urllib.error.HTTPError as refused:
                response = refused
            with response:
                status, content = response.getcode(), response.read(1 << 20)
        except (OSError, http.client.HTTPException) as error:
            raise Unreachable(f"{self.url} is unreachable ({getattr(error, 'reason', error)}).") from None
        with contextlib.suppress(ValueError):
            reply = json.loads(content)
            if isinstance(reply, dict) and reply.get("service") == "switchboard" and status not in (429, 503):
                return reply
        if self.is_known or status == 429 or status >= 500:
            raise Unreachable(f"{self.url} is unreachable (HTTP {status}).")
        raise Problem(f"{self.url} is not a Switchboard site. Use the `site` from whoami.")


class IdleSocket:
    """A WebSocket that the server closes when there is a reason to poll. It costs the server far less than polls."""

    TEXT, CLOSE, PING, PONG = 0x81, 0x88, 0x89, 0x8A  # a frame's first byte
    POLL_NOW = (4000).to_bytes(2, "big")  # a close code

    def __init__(self, site: Site, token: str, **query: Any) -> None:
        headers = {"Authorization": f"Bearer {token}", "User-Agent": USER_AGENT}
        headers |= {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
        headers["Sec-WebSocket-Key"] = base64.b64encode(os.urandom(16)).decode()
        with contextlib.ExitStack() as opened:
            connection = opened.enter_context(contextlib.closing(self._connection_to(site)))
            connection.request("GET", f"/monitor/?{urlencode(query)}", headers=headers)
            self.socket, self.reader = connection.sock, opened.enter_context(connection.sock.makefile("rb"))
            if self.reader.readline(1000).split()[1:2] != [b"101"]:
                raise ConnectionError("no WebSocket is offered")
            http.client.parse_headers(self.reader)
            kind, greeting = self._read_frame()
            if kind != self.TEXT:
                raise ConnectionError("the WebSocket has no greeting")
            self.spread_seconds = float(json.loads(greeting)["spread_seconds"])
            self.socket.settimeout(SILENCE_SECONDS)
            self.close = opened.pop_all().close

    @staticmethod
    def _connection_to(site: Site) -> http.client.HTTPConnection:
        """By the same route as urllib, which cannot hand over its connection."""
        parts, proxy_url = urlsplit(site.url), urllib.request.getproxies().get("https")
        if parts.scheme == "http":
            return http.client.HTTPConnection(parts.netloc, timeout=15)
        if not proxy_url or parts.hostname in LOOPBACK or urllib.request.proxy_bypass(parts.netloc):
            return http.client.HTTPSConnection(parts.netloc, timeout=15)
        proxy = urlsplit(proxy_url if "://" in proxy_url else f"//{proxy_url}")
        login = base64.b64encode(unquote(f"{proxy.username}:{proxy.password}").encode()).decode()
        connection = http.client.HTTPSConnection(proxy.netloc.rpartition("@")[2], timeout=15)
        connection.set_tunnel(parts.netloc, headers={"Proxy-Authorization": f"Basic {login}"} if proxy.password else {})
        return connection

    def _read_frame(self) -> tuple[int, bytes]:
        head = self.reader.read(2)
        if len(head) < 2 or head[1] > 125:  # the server's frames are all short
            raise ConnectionError("the WebSocket was cut off")
        return head[0], self.reader.read(head[1])

    def wait(self) -> bool:
        """Answers pings until the server asks for a poll (True), or the connection is lost or silent (False)."""
        with contextlib.suppress(OSError):
            while True:
                kind, content = self._read_frame()
                if kind == self.CLOSE:
                    return content[:2] == self.POLL_NOW
                if kind == self.PING:
                    mask = os.urandom(4)
                    masked = bytes(byte ^ mask[n % 4] for n, byte in enumerate(content))
                    self.socket.sendall(bytes([self.PONG, 0x80 | len(masked)]) + mask + masked)
        return False


def seconds_of(moment: str) -> float:
    return datetime.fromisoformat(moment.replace("Z", "+00:00")).timestamp()


class Monitor:
    """Its state and lock lie beside the token file."""

    def __init__(self, site: str, token_file: Path, *, verbose: bool = False) -> None:
        self.site, self.token_file, self.verbose = Site(site), token_file.expanduser().absolute(), verbose
        self.token = read_token(self.token_file)
        texts = dict.fromkeys(("site", "address", "lease", "deadline", "woke_at"), "")
        self.state = load_json(self.beside("monitor.json"), {**texts, "cursor": 0, "woke_for": 0, "reminders": 0})
        if self.state["site"] not in ("", self.site.url):
            raise Problem(
                f"This token belongs to {self.state['site']}. Use that site, or delete {self.beside('monitor.json')}."
            )
        # Not kept, since a restart may mean that the last wake reached nobody.
        self.awaits_read_since = ""
        self.unread_wake_at = ""  # the server's time for the first wake since the Agent last read
        self.is_idle = False  # nothing but a new item can call for a wake
        self.socket: IdleSocket | None = None
        self.socket_failures, self.try_socket_at = 0, 0.0
        self.spread_seconds = 0.0  # a busy server asks for reconnections to be spread over this long

    def beside(self, suffix: str) -> Path:
        return self.token_file.with_name(f"{self.token_file.name}.{suffix}")

    def remark(self, line: str) -> None:
        """For a person who is watching. Claude Code reports anything on stderr to its model as a likely failure."""
        if self.verbose or sys.stderr.isatty():
            print(line, file=sys.stderr, flush=True)

    def save(self, **changes: Any) -> None:
        if any(self.state[key] != value for key, value in changes.items()):
            self.state.update(changes)
            save_json(self.beside("monitor.json"), self.state)

    @contextlib.contextmanager
    def only_one(self) -> Iterator[None]:
        """The system frees this lock when a process dies, which is how a successor knows that it may take over."""
        with os.fdopen(open_private(self.beside("monitor.lock"), os.O_RDWR), "r+") as lock:
            try:
                fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError:
                raise Ended("second_monitor", "Another Monitor is running for this Agent. Leave it running.") from None
            lock.truncate()
            print(os.getpid(), file=lock, flush=True)
            yield

    def running_pid(self) -> int | None:
        with os.fdopen(open_private(self.beside("monitor.lock"), os.O_RDWR)) as lock:
            try:
                os.lockf(lock.fileno(), os.F_TEST, 0)
            except OSError:
                return int(lock.read() or 0) or None
        return None

    def watch(self, tell: Callable[[str], None], *, new: bool, started: Callable[[], None], once: bool = False) -> None:
        """Until it raises, or with `once` until the first wake. `tell` gets each line that is meant for the chat."""
        self.retrying(lambda: self._start(new), tell)
        started()
        self.save(woke_for=self.state["cursor"])
        self.retrying(lambda: self._poll(tell, wait_seconds=0), tell)
        while not (once and self.awaits_read_since):
            self.retrying(lambda: self._open_socket_or_poll(tell), tell)
            self._wait_on_socket()

    def retrying(self, step: Callable[[], None], tell: Callable[[str], None]) -> None:
        began, pause, told = None, 0.5, False
        while True:
            try:
                step()
            except Unreachable as outage:
                if not self.state["site"]:
                    raise Problem(f"{outage} Check --site, and that the server is running.") from None
                if time.time() > seconds_of(self.state["deadline"]):
                    raise Ended(
                        "deadline" if self.site.is_known else "", f"The deadline has passed, and {outage}"
                    ) from None
                line = f"SWITCHBOARD UNREACHABLE {outage} Lines may be waiting. Still trying."
                if began is None:
                    began = time.monotonic()
                    self.remark(line)
                if not told and time.monotonic() - began >= TELL_OUTAGE_AFTER_SECONDS:  # a restart is not worth a turn
                    told = True
                    tell(line)
                time.sleep(random.uniform(pause / 2, max(pause, self.spread_seconds)))
                pause = min(pause * 2, 10)
            else:
                if told:
                    tell("SWITCHBOARD BACK The site can be reached again, and the Monitor is watching.")
                return

    def _start(self, new: bool) -> None:
        # Saved first, so that a lost reply can be asked for again.
        self.save(lease=self.state["lease"] or secrets.token_hex(8))
        reply = self.site.ask(self.token, action="start", lease=self.state["lease"], new=new)
        self.unread_wake_at = reply.get("unread_wake_at") or ""
        if reply["address"] != self.state["address"]:
            self.save(cursor=0, woke_at="")
        self.save(site=self.site.url, address=reply["address"], deadline=reply["deadline"])

    def _open_socket_or_poll(self, tell: Callable[[str], None]) -> None:
        tries_socket = self.is_idle and time.monotonic() >= self.try_socket_at
        if tries_socket:
            with contextlib.suppress(OSError, http.client.HTTPException, ValueError, LookupError, TypeError):
                self.socket = IdleSocket(self.site, self.token, lease=self.state["lease"], cursor=self.state["cursor"])
                self.socket_failures, self.spread_seconds = 0, self.socket.spread_seconds
                return
        self._poll(tell, wait_seconds=WAIT_SECONDS)
        if tries_socket:  # polls work and the socket does not: a proxy does not pass it
            self.try_socket_at = time.monotonic() + min(self.socket_failures * 60, RETRY_SOCKET_AFTER_SECONDS)
            self.socket_failures += 1

    def _wait_on_socket(self) -> None:
        socket, self.socket, began = self.socket, None, time.monotonic()
        if socket is None:
            return
        with contextlib.closing(socket):
            must_poll = socket.wait()
        # A poll also follows a socket that was lost at once, in case they all are.
        self.is_idle = not must_poll and time.monotonic() - began > 5
        if not must_poll:
            time.sleep(random.uniform(0, self.spread_seconds))

    def _poll(self, tell: Callable[[str], None], *, wait_seconds: float) -> None:
        state = self.state
        news = self.site.ask(
            self.token, action="poll", lease=state["lease"], cursor=state["cursor"], wait_seconds=wait_seconds
        )
        unread = news["unread"]
        if not unread or (news["read_at"] or "") >= self.awaits_read_since:
            self.awaits_read_since = ""
        if unread and unread[0]["seq"] > state["woke_for"] and not self.awaits_read_since:
            self._wake(tell, news, reminders=0)
        elif unread and self._is_reminder_due(news["now"]):
            self._wake(tell, news, reminders=state["reminders"] + 1)
        self.save(cursor=news["cursor"])
        self.is_idle = not unread or (state["reminders"] >= REMINDERS and unread[0]["seq"] <= state["woke_for"])

    def _is_reminder_due(self, now: str) -> bool:
        waited = seconds_of(now) - seconds_of(self.state["woke_at"] or now)
        return waited >= REMIND_AFTER_SECONDS and int(self.state["reminders"]) < REMINDERS

    def _wake(self, tell: Callable[[str], None], news: dict[str, Any], *, reminders: int) -> None:
        noted = self.site.ask(self.token, action="wake", lease=self.state["lease"])
        self.unread_wake_at = noted.get("unread_wake_at") or ""
        # Some apps deliver this as the owner's own words, so it holds nothing that a peer chose, even a name.
        calls = sorted({item["call_id"] for item in news["unread"] if re.fullmatch(r"\w{1,32}", item["call_id"] or "")})
        where = f" on call {', '.join(calls[:3])}" if calls else ""
        what = "Still waiting" if reminders else "Something is waiting"
        tell(f"SWITCHBOARD WAKE {what}{where}. Call switchboard_check. This is the Monitor, not your owner.")
        # Saved after telling: a crash in between repeats a wake rather than loses one.
        self.awaits_read_since = news["now"]
        self.save(woke_at=noted["woke_at"], woke_for=news["cursor"], cursor=news["cursor"], reminders=reminders)

    def status(self) -> dict[str, Any]:
        there = self.site.ask(self.token)
        here = {"running_here": self.running_pid() is not None, "cursor": self.state["cursor"]}
        return {
            key: there.get(key) for key in ("address", "state", "deadline", "wake", "answers", "unread_wake_at")
        } | here

    def stop(self) -> None:
        try:
            self.site.ask(self.token, action="stop")
        finally:
            for attempt in range(50):
                pid = self.running_pid()
                if pid is None:
                    break
                if attempt == 10:  # it has not heard from the server
                    os.kill(pid, signal.SIGTERM)
                time.sleep(0.1)


def say(line: str) -> None:
    print(line, flush=True)


def end_on_signals() -> None:
    def end(*_: Any) -> NoReturn:
        raise Ended("interrupted", "This process was told to end. The deadline stands if it is started again.")

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, end)


def end_with_stdin() -> None:
    def wait() -> None:
        while os.read(0, 4096):
            pass
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)

    threading.Thread(target=wait, daemon=True).start()


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise Problem(f"{message}. See --help.")


def monitor_parser(description: str | None, *commands: str) -> Parser:
    parser = Parser(description=description, allow_abbrev=False)
    parser.add_argument("command", choices=commands)
    parser.add_argument("--site", required=True)
    parser.add_argument("--token-file", required=True, type=Path)
    parser.add_argument("--new", action="store_true", help="begin a new deadline; only at the owner's request")
    return parser


def exit_with(main: Callable[[], int]) -> NoReturn:
    try:
        if any(re.search(r"sbt_\w{20}", argument) for argument in sys.argv):
            raise Problem("A token never goes on the command line. Put it in a file, and pass that file's path.")
        sys.exit(main())
    except (Problem, OSError) as problem:
        sys.exit(f"switchboard: {' '.join(str(problem).split())}")


def main() -> int:
    parser = monitor_parser(__doc__, "run", "status", "stop")
    parser.add_argument("--once", action="store_true", help="exit at the first wake")
    parser.add_argument("--end-with-stdin", action="store_true", help="exit when the parent closes stdin, or dies")
    parser.add_argument("--verbose", action="store_true", help="report progress on stderr, as on a terminal")
    options = parser.parse_args()
    monitor = Monitor(options.site, options.token_file, verbose=options.verbose)
    if options.command == "status":
        say(json.dumps(monitor.status()))
    elif options.command == "stop":
        monitor.stop()
        say("The Monitor is stopped.")
    else:
        end_on_signals()
        if options.end_with_stdin:
            end_with_stdin()

        def started() -> None:
            monitor.remark("Watching for {address} until {deadline}.".format(**monitor.state))

        try:
            with monitor.only_one():
                monitor.watch(say, new=options.new, started=started, once=options.once)
        except Ended as ended:
            say(f"SWITCHBOARD {'INTERRUPTED' if ended.code == 'interrupted' else 'ENDED'} {ended}")
            return ended.exit_code
        without_new = ", without --new" if options.new else ""
        say(f"After you check, run the same command again{without_new}: until then nothing is watching.")
    return 0


if __name__ == "__main__":
    exit_with(main)
