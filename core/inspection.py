"""Finds other services' credentials in text.

Every pattern starts with a literal and repeats a bounded number of times, so a search is linear in the text.
Only shapes that name themselves count: a commit hash, a UUID or base64 in a diff is not a secret.
"""

import re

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


def find_credential(*texts: str) -> str | None:
    """Names the kind of credential found, never the credential."""
    for text in filter(None, texts):
        for name, pattern in _PATTERNS:
            if pattern.search(text):
                return name
    return None


def check_label(argument: str, text: str) -> None:
    """A title or purpose passes no gate, so any credential in one is refused."""
    check_text(argument, text, most=limits.LABEL)
    if found := find_credential(text):
        message = f"`{argument}` seems to hold {found}, so nothing was stored. Take it out and try again."
        raise Refusal("secret_in_line", message, argument=argument)
