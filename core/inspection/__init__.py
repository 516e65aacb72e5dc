"""Finds other services' credentials in text.

Every pattern starts with a literal and repeats a bounded number of times, so a search is linear in the text.
Only shapes that name themselves count: a commit hash, a UUID or base64 in a diff is not a secret.
"""

import re
from typing import NamedTuple

from django.utils.translation import gettext as _

from core import limits
from core.refusals import Refusal
from core.text import check_text


def _word(prefix: str, rest: str) -> str:
    """`prefix` at the start of a word. Looking behind after the literal keeps the engine's fast scan for it."""
    return rf"{re.escape(prefix)}(?<![A-Za-z0-9+_-]{re.escape(prefix)}){rest}"


_SHAPES = [
    ("a private key", r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY"),
    ("a private key", r"PuTTY-User-Key-File-\d"),
    ("a private key", r"AGE-SECRET-KEY-1[A-Z0-9]{50}"),
    ("an AWS key", _word("A", r"[KS]IA[A-Z0-9]{16}(?![A-Za-z0-9+/])")),
    ("an AWS key", r"(?:ecret_access_key|ECRET_ACCESS_KEY|ecretAccessKey)[\"' :=]{1,8}[A-Za-z0-9/+]{40}"),
    ("an Azure key", r"(?:AccountKey|SharedAccessKey)=[A-Za-z0-9/+]{40}"),
    ("a Google key", _word("AIza", r"[\w-]{35}(?![A-Za-z0-9+/])")),
    ("a Google key", _word("GOCSPX-", r"[\w-]{24}")),
    ("a Google token", _word("ya29.", r"[\w-]{30}")),
    ("a GitHub token", _word("gh", r"[pousr]_[A-Za-z0-9]{30}")),
    ("a GitHub token", _word("github_pat_", r"\w{30}")),
    ("a GitLab token", _word("glpat-", r"[\w-]{20}")),
    ("a Slack token", _word("xox", r"[abeprs]-[A-Za-z0-9-]{10}")),
    ("a Slack webhook", r"hooks\.slack\.com/services/T\w{1,20}/B\w{1,20}/\w{16}"),
    ("a Stripe key", r"k_(?<=[sr]k_)(?:live|test)_[A-Za-z0-9]{16}"),
    ("an AI provider's key", _word("sk-", r"(?:(?:ant|proj|svcacct|admin|or)-[\w-]{20}|[A-Za-z0-9]{20})")),
    ("a Hugging Face token", _word("hf_", r"[A-Za-z0-9]{30}")),
    ("an npm token", _word("npm_", r"[A-Za-z0-9]{36}")),
    ("a PyPI token", _word("pypi-AgE", r"[\w-]{40}")),
    ("a SendGrid key", _word("SG.", r"[\w-]{22}\.[\w-]{43}")),
    ("a signed web token", r"\.eyJ[\w-]{10,2000}+\.[\w-]{20}"),
    ("a bearer token", r"uthorization: Bearer (?=[\w.~+/-]{0,60}\d)[\w.~+/-]{24}"),
    # A password that is a placeholder, such as ${PASSWORD}, <password> or ****, gives nothing away.
    ("a password in a URL", r"://[^\s/:@\"']{0,100}+:(?!\$[{(A-Z]|[<{*])[^\s/@\"]{1,200}+@[\w\[]"),
]
_PATTERNS = [(name, re.compile(shape, re.ASCII)) for name, shape in _SHAPES]


class Finding(NamedTuple):
    kind: str  # such as "a GitHub token"
    start: int
    end: int


NOT_CHECKED = "text that could not be inspected in time"  # the kind of a finding that spans the whole text
REDACTED = "[redacted]"


def inspect(text: str) -> list[Finding]:
    """In order, and never overlapping."""
    findings: list[Finding] = []
    matches = [Finding(name, *found.span()) for name, pattern in _PATTERNS for found in pattern.finditer(text)]
    for each in sorted(matches, key=lambda each: each.start):
        if findings and each.start < findings[-1].end:
            findings[-1] = findings[-1]._replace(end=max(each.end, findings[-1].end))
        else:
            findings.append(each)
    return findings


def redacted(text: str, findings: list[Finding]) -> str:
    if any(each.kind == NOT_CHECKED for each in findings):
        raise Refusal("unavailable", _("This could not be inspected in time, so it cannot be redacted. Try again."))
    starts, ends = [*(each.start for each in findings), len(text)], [0, *(each.end for each in findings)]
    return REDACTED.join(text[end:start] for end, start in zip(ends, starts, strict=True))


def check_label(argument: str, text: str) -> None:
    """A title or purpose passes no gate, so any credential in one is refused."""
    check_text(argument, text, most=limits.LABEL)
    if found := inspect(text):
        message = f"`{argument}` seems to hold {found[0].kind}, so nothing was stored. Take it out and try again."
        raise Refusal("secret_in_line", message, argument=argument)
