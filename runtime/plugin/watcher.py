"""Runs as long as Claude Code does, and is the Monitor of the chat on show whenever that has its owner's yes.

Claude Code gives its model each line that this prints. Without a yes it prints nothing and asks the site nothing.
"""

from __future__ import annotations

import contextlib
import os
import signal
import time
from collections.abc import Callable, Iterator

from chats import Chat, claude_pid, site, window_file
from monitor import Ended, Monitor, Problem, load_json, say

LOOK_EVERY_SECONDS = 0.5
STARTED_AT = time.time()
OVER = "The Monitor reached its deadline, or its owner stopped it."


class Superseded(BaseException):
    """The yes that was being watched under is withdrawn or renewed, or another chat is on show."""


def chat_on_show() -> Chat:
    window, first = window_file(), {"session_id": os.environ["CLAUDE_CODE_SESSION_ID"]}
    # An older file may be that of an earlier process with the same id.
    has_changed = window.exists() and window.stat().st_mtime >= STARTED_AT
    return Chat((load_json(window, first) if has_changed else first)["session_id"])


def claude_is_running() -> bool:
    """If it is killed, this process is left behind, and must not go on saying that the chat can be woken."""
    try:
        os.kill(claude_pid(), 0)
    except OSError:
        return False
    return True


@contextlib.contextmanager
def as_long_as(holds: Callable[[], bool]) -> Iterator[None]:
    """A signal, since nothing else interrupts a long poll."""

    def look(*_: object) -> None:
        if not holds():
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise Superseded

    signal.signal(signal.SIGALRM, look)
    signal.setitimer(signal.ITIMER_REAL, LOOK_EVERY_SECONDS, LOOK_EVERY_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def watch(chat: Chat, monitor: Monitor, holds: Callable[[], bool]) -> None:
    at, deadline = chat.yes

    def started() -> None:
        if deadline not in ("", monitor.state["deadline"]):  # a later Monitor's, which another chat was given
            monitor.site.ask(monitor.token, action="stop")
            raise Ended("deadline", OVER)
        if holds():
            chat.save_yes(at, monitor.state["deadline"])

    with contextlib.suppress(Superseded), as_long_as(holds):
        # Only a yes that has started nothing yet may begin a new deadline.
        new = not deadline and monitor.site.ask(monitor.token)["state"] == "ended"
        monitor.watch(say, new=new, started=started)


def serve(chat: Chat, holds: Callable[[], bool]) -> None:
    monitor = Monitor(site(), chat.token_file)
    with contextlib.ExitStack() as lock:
        try:
            lock.enter_context(monitor.only_one())
        except Ended:  # the same chat is open in another window, which is watching
            return
        watch(chat, monitor, holds)
        if not chat.yes[0]:
            with contextlib.suppress(Problem):
                monitor.site.ask(monitor.token, action="stop")


def look() -> None:
    chat = chat_on_show()
    try:
        if at := chat.yes[0]:
            serve(chat, lambda: claude_is_running() and chat_on_show().name == chat.name and chat.yes[0] == at)
    except Problem as problem:
        chat.withdraw_yes()
        why = OVER if isinstance(problem, Ended) and problem.code == "deadline" else problem
        say(f"SWITCHBOARD ENDED {why} Tell your owner, who can type /switchboard:monitor for another.")


def main() -> None:
    while claude_is_running():
        look()
        time.sleep(LOOK_EVERY_SECONDS)


if __name__ == "__main__":
    main()
