"""Credentials that name themselves, by a vendor's prefix or by their place in a URL or a command.

These run with or without Kingfisher, which misses some of them. A pattern is tried only if its literal is in the text.
To stay linear, a repeat is bounded, stops at the next literal, or can no longer fail. A repeated group is atomic,
never possessive, which Python matches wrongly before 3.11.5.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from django.utils.translation import gettext_noop

from core.inspection.findings import API_KEY, PASSWORD, PRIVATE_KEY, TOKEN, Finding
from core.inspection.placeholders import is_placeholder, is_stock_password, looks_generated, reads_as_words


class _Shape(NamedTuple):
    literal: str
    kind: str
    pattern: re.Pattern[str]
    is_real: Callable[[str], bool]  # asked of the pattern's group
    part: int  # the group that is the secret, or 0 for the whole match


def _is_key(body: str) -> bool:
    return not is_placeholder(body) and not (re.search(r"[_-][a-z]{3,}[_-]", body[:64]) and reads_as_words(body))


def _is_password(value: str) -> bool:
    return not is_stock_password(value)


def _is_unlike_an_id(value: str) -> bool:
    return value != value.lower() and looks_generated(value, 24)


def _prefixed(kind: str, prefix: str, rest: str) -> _Shape:
    """`prefix` starts a word. Looking behind after the literal keeps the engine's fast scan for it."""
    literal = re.escape(prefix)
    start = rf"{literal}(?:(?<![A-Za-z0-9_-]{literal})|(?<=\\[nt]{literal})|(?<=\n-{literal})|(?<=%3D{literal}))"
    return _Shape(prefix, kind, re.compile(start + rest, re.ASCII), _is_key, 0)


def _after(kind: str, literal: str, rest: str, is_real: Callable[[str], bool] = _is_key) -> _Shape:
    return _Shape(literal, kind, re.compile(re.escape(literal) + rest, re.ASCII), is_real, 1)


_AWS = gettext_noop("an AWS key")
_AI = gettext_noop("an AI provider's key")
_GITHUB = gettext_noop("a GitHub token")
_GOOGLE_KEY = gettext_noop("a Google key")
_GOOGLE_TOKEN = gettext_noop("a Google token")
_SLACK = gettext_noop("a Slack token")
_STRIPE = gettext_noop("a Stripe key")
_IN_URL = gettext_noop("a password in a URL")
_BASE64 = "[A-Za-z0-9+/]"
_ARGUMENT = r"""["']?((?<=")[^"\n]{1,200}+|(?<=')[^'\n]{1,200}+|[^\s"'`]{1,200}+)"""

_SHAPES = [
    _prefixed(PRIVATE_KEY, "AGE-SECRET-KEY-1", r"([A-Z0-9]{50,})"),
    _after(PRIVATE_KEY, "Private-Lines: ", rf"\d+\s+({_BASE64}{{20,}}+(?>(?:\s+(?!Private-){_BASE64}++)*)=*)"),
    *(_prefixed(_AWS, prefix, rf"([A-Z0-9]{{16}})(?!{_BASE64})") for prefix in ("AKIA", "ASIA")),
    # The secret half has no shape of its own, but follows the id in a CSV file or a sentence.
    _after(
        _AWS,
        "AKIA",
        rf"[A-Z0-9]{{16}}\b[\s\S]{{1,80}}?(?<!{_BASE64})(?![0-9a-f]{{40}})({_BASE64}{{40}})(?!{_BASE64})",
        lambda value: looks_generated(value, 40),
    ),
    _after(gettext_noop("an Azure key"), "AccountKey=", rf"({_BASE64}{{40,}}=*)"),
    _after(gettext_noop("an Azure key"), "SharedAccessKey=", rf"({_BASE64}{{40,}}=*)"),
    _prefixed(_GOOGLE_KEY, "AIza", rf"([\w-]{{35}})(?!{_BASE64})"),
    _prefixed(_GOOGLE_KEY, "GOCSPX-", r"([\w-]{24,})"),
    _prefixed(_GOOGLE_TOKEN, "ya29.", r"(?:c\.)?([\w-]{30,}(?:\.[\w-]+)*)"),
    _prefixed(_GOOGLE_TOKEN, "1//0", r"([\w-]{40,})"),
    _prefixed(_GITHUB, "gh", r"[pousr]_([A-Za-z0-9]{30,})"),
    _prefixed(_GITHUB, "github_pat_", r"(\w{30,})"),
    _prefixed(gettext_noop("a GitLab token"), "glpat-", r"([\w-]{20,}(?:\.\w{2}\.\w{9})?)"),
    _prefixed(_SLACK, "xox", r"(?:e\.xox)?[abceprs]-([A-Za-z0-9-]{10,})"),
    _prefixed(_SLACK, "xapp-", r"\d-([A-Za-z0-9-]{20,})"),
    _after(gettext_noop("a Slack webhook"), "hooks.slack.com/", r"[a-z]{1,12}/(?:\w{1,20}/){2,3}(\w{16,})"),
    _after(gettext_noop("a Discord webhook"), "/api/", r"(?:v\d\d?/)?webhooks/\d{15,22}/([\w-]{40,})"),
    *(_prefixed(_STRIPE, prefix, r"(?:live|test)_([A-Za-z0-9]{16,})") for prefix in ("sk_", "rk_")),
    _prefixed(_STRIPE, "whsec_", rf"({_BASE64}{{24,}}=*)"),
    _prefixed(_AI, "sk-", r"(?:(?:ant|proj|svcacct|admin|or)-|(?=[A-Za-z0-9]{20}))([\w-]{20,})"),
    _prefixed(_AI, "gsk_", r"([A-Za-z0-9]{40,})"),
    _prefixed(gettext_noop("a Hugging Face token"), "hf_", r"([A-Za-z0-9]{30,})"),
    _prefixed(gettext_noop("an npm token"), "npm_", r"([A-Za-z0-9]{36,})"),
    _prefixed(gettext_noop("a PyPI token"), "pypi-Ag", r"([\w-]{40,})"),
    _prefixed(gettext_noop("a SendGrid key"), "SG.", r"([\w-]{22}\.[\w-]{43,})"),
    _prefixed(gettext_noop("a Tailscale key"), "tskey-", r"(?:[a-z]{3,8}-)?([A-Za-z0-9-]{16,})"),
    _prefixed(gettext_noop("a PlanetScale token"), "pscale_", r"(?:tkn|pw|oauth)_([\w-]{32,})"),
    _prefixed(gettext_noop("a Vault token"), "hvs.", r"([\w-]{24,})"),
    _prefixed(gettext_noop("a signed web token"), "eyJ", r"[\w-]{8,4000}+\.(ey[\w-]{8,8000}+\.[\w-]{20,})"),
    _after(gettext_noop("a file's private URL"), "/bytes/", r"(\w{1,40}\.(?:GET|PUT)(?:\.\w{1,40}){4}\.[\w-]{40,})"),
    # Many vendors write their name, a word such as these, and then the key.
    *(
        _after(API_KEY, f"_{word}_", r"(?<!pk_live_)([A-Za-z0-9]{16}[\w-]{8,})", _is_unlike_an_id)
        for word in ("live", "sk", "pat", "token", "secret", "api")
    ),
    # A password may hold an unescaped @ or /. What follows a port is a path.
    _after(
        _IN_URL,
        "://",
        r"""[^\s/:"'\[]{0,100}+:(?!\d{1,5}[/?#,])([^\s/"]{1,200}|(?>(?:[^\s/"@]|/(?!/)){1,100}))@(?=[\w\[$<{%])""",
        _is_password,
    ),
    _after(TOKEN, "://", r"([\w-]{20,200}+)(?::(?:x-oauth-basic)?)?@\w", lambda value: looks_generated(value, 20)),
    _after(_IN_URL, "jdbc:oracle:", r"\w{1,8}:\w{1,60}/([^\s@]{1,100}+)@", _is_password),
    _after(
        PASSWORD,
        "curl ",
        r"""(?:(?!curl )[^|]){0,300}?(?<=\s)(?:-u|--user|--proxy-user)[ =]?["']?[\w.@+-]{1,80}+:([^\s"'`]{4,200}+)""",
        _is_password,
    ),
    _after(PASSWORD, "mysql", rf"\w{{0,5}} (?:(?!mysql ).){{0,120}}?(?<= )-p{_ARGUMENT}", _is_password),
    _after(PASSWORD, "sshpass -p", rf" ?{_ARGUMENT}", _is_password),
    _after(PASSWORD, " login ", rf"(?:-[^\n]{{1,120}}? )?-p {_ARGUMENT}", _is_password),
    _after(PASSWORD, "redis-cli ", rf"[^\n]{{0,120}}?(?<= )-a {_ARGUMENT}", _is_password),
]
# These begin with no literal, so each is sought just before one.
_BEFORE = [
    (":AA", gettext_noop("a Telegram token"), re.compile(r"((?<!\d)\d{8,10}:AA[\w-]{32,34})(?![\w-])", re.ASCII)),
    ("@tcp(", PASSWORD, re.compile(r"\w:([^\s:\"']{1,64})@tcp\(")),
]

_PEM_BEGIN = re.compile(r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----")
_PEM_EDGE = re.compile(r"-----(?:BEGIN |(END [A-Z0-9 ]{0,50}-----))")
_BREAK = r"""(?>(?:\\{1,2}[nr]|[\s"'`,+>#*\\-]){0,80})"""  # between lines, as in JSON, code, a diff or a quotation
_PEM_START = re.compile(
    rf"(?:{_BREAK}(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{{0,100}}+){{0,4}}"
    rf"{_BREAK}({_BASE64}{{6,}}+=*)(\.\.|…)?"
)
_PEM_LINE = re.compile(rf"{_BASE64}{{64}}")
_PEM_REST = re.compile(
    rf"(?>(?:{_BREAK}{_BASE64}{{16,}}+=*)*)(?:(?:\\n|\r?\n)[ +-]*+{_BASE64}++=*+(?![^\r\n\\\"']))?",
)


def find_shapes(text: str) -> Iterator[Finding]:
    if "PRIVATE KEY" in text:
        yield from _private_keys(text)
    for shape in [shape for shape in _SHAPES if shape.literal in text]:
        for match in shape.pattern.finditer(text):
            if shape.is_real(match[1]):
                yield Finding(shape.kind, *match.span(shape.part))
    for literal, kind, pattern in _BEFORE:
        at = text.find(literal)
        while at >= 0:
            if (near := pattern.search(text, max(0, at - 66), at + 40)) and _is_password(near[1]):
                yield Finding(kind, *near.span(1))
            at = text.find(literal, at + 32)


def _private_keys(text: str) -> Iterator[Finding]:
    """From the first line to the last, or to where the body stops. A first line alone gives nothing away."""
    for begin in _PEM_BEGIN.finditer(text):
        start, edge = _PEM_START.match(text, begin.end()), _PEM_EDGE.search(text, begin.end())
        has_body = start and _begins_a_body(start[1], is_cut_short=bool(start[2]))
        if edge and edge[1]:
            # A log may put a date before each of its lines.
            line = _PEM_LINE.search(text, begin.end(), min(edge.start(), begin.end() + 300))
            if has_body or (line and looks_generated(line[0], 64)):
                yield Finding(PRIVATE_KEY, begin.start(), edge.end())
        elif start and has_body:
            rest = _PEM_REST.match(text, start.end(1))
            yield Finding(PRIVATE_KEY, begin.start(), rest.end() if rest else start.end())


def _begins_a_body(line: str, *, is_cut_short: bool) -> bool:
    return len(set(line)) >= 4 and (
        len(line) >= 40 or not (is_cut_short or reads_as_words(line) or is_placeholder(line))
    )
