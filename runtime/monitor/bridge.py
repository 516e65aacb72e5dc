#!/usr/bin/env python3
"""A detached Monitor that turns each wake into a turn of a saved chat.

Give `start` one of --codex-thread, --cursor-chat, or `-- COMMAND ...`, in which {message} stands for the line.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import threading
import time
from typing import Any

from monitor import Ended, Monitor, Problem, end_on_signals, exit_with, load_json, monitor_parser, save_json, say

TURN_SECONDS = 30 * 60  # Cursor's command lasts as long as the turn that it starts
# `sent` counts the wakes whose command exited with 0, and `last_sent` is the `unread_wake_at` of the last.
RECORD = {"pid": 0, "pending": "", "failures": 0, "last_error": "", "ended": "", "sent": 0, "last_sent": ""}


def command_for(options: argparse.Namespace, custom: list[str]) -> list[str]:
    chats = [chat for chat in (options.codex_thread, options.cursor_chat) if chat is not None]
    if len(chats) + bool(custom) != 1:
        raise Problem("Give exactly one of --codex-thread ID, --cursor-chat ID, or -- COMMAND.")
    if chats and not re.fullmatch(r"\w[\w.:-]*", chats[0]):
        raise Problem("That chat id is empty or malformed. Run this from inside the chat, where its id is set.")
    if options.codex_thread:
        # Without --resume, a message to a thread whose terminal has closed is queued and never read.
        command = ["codex", "queue", "--thread", options.codex_thread, "--message", "{message}", "--resume"]
    elif options.cursor_chat:
        command = ["agent", "-p", "--resume", options.cursor_chat, "{message}"]
    else:
        command = custom if "{message}" in custom else [*custom, "{message}"]
    if not shutil.which(command[0]):
        raise Problem(f"The program {command[0]} was not found. Install it, or choose another way to hear.")
    return command


class WakeSender:
    """Delivers on a thread of its own, so that a slow or failing command never stops the watching."""

    def __init__(self, monitor: Monitor, command: list[str]) -> None:
        self.monitor, self.path, self.command = monitor, monitor.beside("bridge.json"), command
        self.changed = threading.Condition()
        self.is_fresh = False
        pending = load_json(self.path, RECORD)["pending"]  # a predecessor's unsent wake
        self.record = {**RECORD, "pending": pending}

    def note(self, **changes: Any) -> None:
        with self.changed:
            self.record.update(changes)
            save_json(self.path, self.record)
            self.changed.notify_all()

    def start(self) -> None:
        self.note(pid=os.getpid())
        threading.Thread(target=self._keep_delivering, daemon=True).start()

    def send(self, line: str) -> None:
        with self.changed:
            # Word of an outage must not push out a wake that has yet to be delivered.
            if line.startswith("SWITCHBOARD WAKE") or not self.record["pending"].startswith("SWITCHBOARD WAKE"):
                self.note(pending=line)
                self.is_fresh = True

    def _keep_delivering(self) -> None:
        pause = 1.0
        while True:
            with self.changed:
                self.changed.wait_for(lambda: self.record["pending"])
                line, wake, self.is_fresh = self.record["pending"], self.monitor.unread_wake_at, False
            error = self.deliver(line, TURN_SECONDS)
            with self.changed:
                if error:
                    self.note(failures=self.record["failures"] + 1, last_error=error)
                else:
                    # A wake that came during the turn is another wake, even in the same words.
                    pending = self.record["pending"] if self.is_fresh else ""
                    self.note(pending=pending, last_error="")
                    if line.startswith("SWITCHBOARD WAKE") and wake not in ("", self.record["last_sent"]):
                        self.note(sent=self.record["sent"] + 1, last_sent=wake)
            time.sleep(pause if error else 0)
            pause = min(pause * 2, 60) if error else 1.0

    def deliver(self, line: str, seconds: float) -> str:
        """What went wrong, if anything did."""
        command = [line if argument == "{message}" else argument for argument in self.command]
        try:
            done = subprocess.run(
                command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, timeout=seconds
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            return f"{command[0]} did not finish: {type(error).__name__}"
        said = re.sub(r"sb[a-z]_\w+", "[token]", " ".join(done.stderr.decode(errors="replace").split()))[-200:]
        return f"{command[0]} exited with {done.returncode}: {said}" if done.returncode else ""


def run(monitor: Monitor, command: list[str], *, new: bool) -> int:
    """The detached process. Its first line of output tells `start` how it went; after that it has no output."""
    sender = WakeSender(monitor, command)

    def started() -> None:
        sender.start()
        say("The bridge is watching for {address} until {deadline}. Its wake is UNMEASURED.".format(**monitor.state))
        for stream in (sys.stdout, sys.stderr):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())

    end_on_signals()
    try:
        with monitor.only_one():
            monitor.watch(sender.send, new=new, started=started)
    except Problem as ending:
        if not sender.record["pid"]:
            raise
        sender.note(pid=0, ended=str(ending))
        asked_for = isinstance(ending, Ended) and ending.code in ("stopped", "interrupted")
        if not asked_for:
            sender.deliver(f"SWITCHBOARD ENDED {ending}", TURN_SECONDS)
    return 0


def start(arguments: list[str]) -> int:
    child = subprocess.Popen(
        [sys.executable, __file__, *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )
    assert child.stdout
    line = child.stdout.readline().strip()
    if not line.startswith("The bridge is watching"):
        child.terminate()
        raise Problem(line.removeprefix("switchboard: ").removesuffix(" Still trying.") or "The bridge did not start.")
    say(line)
    return 0


def status(monitor: Monitor) -> dict[str, Any]:
    """A command can exit with 0 and reach nobody, so a wake is `delivered` only once the Agent has read after it."""
    record = load_json(monitor.beside("bridge.json"), RECORD)
    running, last_sent = record.pop("pid") == monitor.running_pid(), record.pop("last_sent")
    try:
        report = monitor.status()
    except Problem as problem:
        report = {"problem": str(problem)}
    last_is_unread = bool(last_sent) and report.get("unread_wake_at", last_sent) == last_sent
    return {**report, "bridge": {"running": running, **record, "delivered": record["sent"] - last_is_unread}}


def main() -> int:
    arguments = sys.argv[1:]
    split = arguments.index("--") if "--" in arguments else len(arguments)
    parser = monitor_parser(__doc__, "start", "status", "stop")
    parser.add_argument("--codex-thread", metavar="ID")
    parser.add_argument("--cursor-chat", metavar="ID", help="of a Cursor CLI chat, never one in the editor")
    parser.add_argument("--foreground", action="store_true", help="do not detach")
    options = parser.parse_args(arguments[:split])
    monitor = Monitor(options.site, options.token_file)

    if options.command == "start":
        command = command_for(options, arguments[split + 1 :])
        return run(monitor, command, new=options.new) if options.foreground else start(["--foreground", *arguments])
    if options.command == "stop":
        monitor.stop()
        say("The bridge is stopped.")
        return 0
    report = status(monitor)
    say(json.dumps(report))
    return 1 if "problem" in report else 0


if __name__ == "__main__":
    exit_with(main)
