"""What a check reports, and how checks are kept from hanging or printing a secret."""

import os
import queue
import re
import shutil
import sys
import textwrap
import threading
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal
from urllib.parse import unquote

from django.utils.translation import gettext as _

from core.tokens import redact

TIMEOUT_SECONDS = 3
CHECK_SECONDS = 15
_PASSWORD = re.compile(r"://[^:]*:(.+)@|password=([^&]+)")


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "warning", "failure"]
    topic: str
    text: str
    advice: str = ""

    def __str__(self) -> str:
        head = f"{self.level:<9}{self.topic:<16}"
        lines = [line for part in (self.text, self.advice) if part for line in _wrap(part, len(head))]
        return head + f"\n{' ' * len(head)}".join(lines)


def _wrap(text: str, indent: int) -> list[str]:
    if not sys.stdout.isatty():
        return [text]
    width = max(40, shutil.get_terminal_size().columns - indent)
    return textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)


ok = partial(Finding, "ok")
warning = partial(Finding, "warning")
failure = partial(Finding, "failure")


def quoted(value: object) -> str:
    """Words from a library or another server, as one short line with no secret and no terminal escape."""
    secrets = [os.environ.get(f"SWITCHBOARD_{name}", "").strip() for name in ("SECRET_KEY", "METRICS_TOKEN")]
    for name in ("DATABASE_URL", "REDIS_URL", "EMAIL_URL", "SWITCHBOARD_FILES_URL"):
        for in_address, in_query in _PASSWORD.findall(os.environ.get(name, "")):
            secrets += [in_address, unquote(in_address), in_query, unquote(in_query)]
    text = str(value)
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, "[hidden]")
    line = " ".join(redact(text).strip().partition("\n")[0].split())
    return re.sub(r"\[Errno -?\d+\] ", "", "".join(filter(str.isprintable, line)))[:200].rstrip(".")


def bounded(topic: str, setting: str, check: Iterable[Finding]) -> Iterator[Finding]:
    """Runs a generator on a thread that can be abandoned: no socket timeout covers a name lookup or a trickle."""
    found: queue.SimpleQueue[Finding | None] = queue.SimpleQueue()
    advice = _("Check {setting}, and the server that it names.").format(setting=setting)

    def run() -> None:
        try:
            for finding in check:
                found.put(finding)
        except Exception as error:  # the other checks must still run, and a traceback could show a password
            cause = f"{type(error).__name__}: {quoted(error)}"
            found.put(failure(topic, _("The check stopped ({cause}).").format(cause=cause), advice))
        found.put(None)

    threading.Thread(target=run, daemon=True).start()
    deadline = time.monotonic() + CHECK_SECONDS
    try:
        while finding := found.get(timeout=max(0, deadline - time.monotonic())):
            yield finding
    except queue.Empty:
        yield failure(topic, _("No answer in {seconds} seconds.").format(seconds=CHECK_SECONDS), advice)
