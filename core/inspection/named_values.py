"""Credentials that only their surroundings name: a name such as `DB_PASSWORD`, a link such as `=`, and a value."""

import base64
import re
from collections.abc import Iterator

from core.database import leave_quick_thread
from core.inspection.findings import API_KEY, PASSWORD, SESSION, TOKEN, Finding
from core.inspection.placeholders import PIECE, is_stock_password, looks_generated, reads_as_words
from core.inspection.secret_names import ABOUT, BEARER, KEYWORD, SECRET, SOME_KEY, kind_named, name_before

# What follows a keyword: the rest of the name; `=` or the like, words such as "is", or a gap; and what opens the value.
_LINK = re.compile(
    r"""(?P<suffix>[\w.-]{0,40}+) (?:\\?["'`]|\*\*)?\]?
    (?: (?P<assigns> ["']?\s{1,40}+"?value"?[:=] | ,\s{0,40}+"value": | :\ ?(?:&?str|[Ss]tring)\ =
            | [ \t]{0,40}+(?:=>|:=|\?=|={1,3}|[:\uff1a是]|%3[Dd])(?:\*\*(?=\s))? | >(?=[^\s<]{1,200}+</) )
      | (?P<says> (?:\ (?:for|of|to|on|in)(?:\ [\w.@'-]{1,30}+){1,5}?)?
            (?:\ (?:(?:is\ |was\ )?(?:set|changed|reset)\ to|is\ now|is|was|to|ist|est|es)\b:?|:|\ -(?=\ )) )
      | (?P<lists>,(?=\ ?["'])) | \((?=["']) | [ \t]{1,40}+\| | (?=[ \t]) )
    [ \t]{0,40}+ (?P<breaks>(?:[|>]-?)?\r?\n\s{0,40}+(?:```\w{0,12}\s{1,40}+)?)?
    (?P<scheme>\\?["']?(?i:bearer|basic|token|bot|apikey|api-key|key|ssws|oauth|splunk|negotiate)\ (?=\S{12}))?
    (?:[bru]?(?P<quote>\\?["'`“‘])|\*\*(?=\w))?""",  # noqa: RUF001
    re.VERBOSE | re.ASCII,
)
_MANY_KEYWORDS = 200  # judging them takes some milliseconds
_JUDGED = 128  # characters. Only a value that is held is read to its end, which keeps the search linear.
_QUOTED = {
    opening: re.compile(rf"(?>(?:[^{closing}\\\n]|\\[^\n{closing if len(opening) == 2 else ''}])*)")
    for opening, closing in [*zip("\"'`“‘", "\"'`”’", strict=True), ('\\"', '"'), ("\\'", "'")]  # noqa: RUF001
}
_BARE = re.compile(r"""(?>(?:(?!</|\\[nr"]|[&;,][A-Z]?[a-z_]{3}[\w -]{0,30}=|&amp;)[!#-&(-_a-~\xc0-\u024f])*)""")
_IN_LIST = {mark: re.compile(rf"""[^\s"'`<>\\{mark}]*+""") for mark in "&;"}

# Values that are no secret, whatever they are called.
_VARIABLE = re.compile(r"[a-z]{1,12}\d{0,3}(?:[._]{1,2}[a-z]{1,12}\d{0,3})+")
_CALL_OR_LOOK_UP = re.compile(r"[*&!(\[{]{0,2}([A-Za-z_][\w.]*)(?:[(\[]|->|::|\?\.|\.[A-Za-z_]\w*!?$)")
_NAME_IN_CODE = re.compile(r"[a-z._]{2,}\d{0,5}[a-z._]*|[gs]et\w+|_[A-Z]{2,}|[A-Z]{2,6}\d{0,3}(?:[A-Z][a-z]{3,})+")
_PLACE = re.compile(
    r"\w+://|~?\.{0,2}/[a-z._-]+/|[A-Z]:\\|[\w.+-]+@[a-z-]+\.[a-z.]+$|v?\d+[.:-][\d.:TZ+-]+$|0x\w{1,16}$"
)
_HASHED = re.compile(
    r"(?:sha|md)\d+[:$-]|\$(?:2[aby]|[156y]|argon2\w*|apr1)\$|(?:pbkdf2|bcrypt|argon2|scrypt)\w*\$|pk_"
)
_JARGON = re.compile(
    r"(?i:sha|aes|utf|base|md|rsa|hs|pbkdf|argon|oauth)-?\d{1,4}[\w-]{0,10}$|v?\d{1,3}(?:FA|\+)?-?[a-z-]{3,}$"
)
_PATTERN = re.compile(r"\\[xu][0-9a-f]{2}|\\[wds][+*{]|(?:a-z|A-Z|0-9)[^\]]{0,20}\]")
_SLUG = re.compile(r"(?:(?:[a-z]{1,12}\d?|\d{1,8})(?:[_./-]|$)){3,}")
_UUID_OR_COMMIT = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{40}|[0-9a-f]{7,12}", re.IGNORECASE)


_COOKIES = re.compile(r"cookie[\"']?: ?([^\n]{1,4000})")
_COOKIE_NAME = re.compile(r"[\w.-]+=[^=]")
_COOKIE = re.compile(r"(?<![\w.-])(?!_g|_fb|_hj|ajs_)[\w.-]{1,60}+=([\w.%+/=:|~-]{20,})", re.ASCII)
_USER_AND_PASSWORD = re.compile(r"""auth ?[=:]? ?[(\[] ?["'][^"'\n]{1,80}+["'], ?["']([^"'\n]{4,200}+)["']""")


def find_named(text: str) -> Iterator[Finding]:
    lower = text.replace("İ", "i").lower()  # the one letter whose lower case is longer, which would shift every span
    position = seen = 0
    while keyword := KEYWORD.search(lower, position):
        position, seen = keyword.end(), seen + 1
        if seen == _MANY_KEYWORDS:
            leave_quick_thread()
        if found := _named_by(keyword, text):
            position = found.end
            yield found
    if "cookie" in lower:
        for header in _COOKIES.finditer(lower):
            pairs = _COOKIE.finditer(text, *header.span(1))
            yield from (Finding(SESSION, *pair.span(1)) for pair in pairs if looks_generated(pair[1], 20))
    if "auth" in lower:
        for pair in _USER_AND_PASSWORD.finditer(lower):
            if not is_stock_password(text[slice(*pair.span(1))]):
                yield Finding(PASSWORD, *pair.span(1))


def _named_by(keyword: re.Match[str], text: str) -> Finding | None:
    at, after = keyword.span()
    if "a" <= text[after : after + 1] <= "z" and keyword[0].isascii():
        return None
    if not (link := _LINK.match(text, after)):
        return None
    start = link.end()
    reader = _QUOTED.get(link["quote"], _BARE)
    if len(_read(reader, text, start, start + _JUDGED)) < 6:
        return None
    before = name_before(text, at)
    kind = kind_named(before, text[at:after], link["suffix"])
    if not kind or ABOUT.intersection((link["says"] or "").split()) - {"user"}:
        return None

    name = before.rpartition(" ")[2]
    mark = text[max(0, at - len(name) - 1) : at - len(name)].replace("?", "&")
    if reader is _BARE:
        reader = _IN_LIST.get(mark, _BARE)
    value = _read(reader, text, start, start + _JUDGED)
    is_setting = not link["breaks"] and (
        mark in _IN_LIST or name.startswith("--") or (text[at:after].isupper() and not link["says"])
    )
    if keyword[0] == "cookie" and _COOKIE_NAME.match(value):
        return None  # its pairs are judged one by one
    if keyword[0] == "pass" and not name and not _names_a_password(text[at:after], link, value):
        return None
    if _is_secret(kind, value, link, is_setting):
        kind = {"basic": PASSWORD, "bearer": BEARER}.get(_scheme(link), kind)
        return Finding(kind, start, start + len(_read(reader, text, start, len(text))))
    return None


def _names_a_password(word: str, link: re.Match[str], value: str) -> bool:
    """The bare word "pass" is more often about tests."""
    sign = link["assigns"] or ""
    return "=" in sign or bool(sign and word != "PASS" and not _UUID_OR_COMMIT.match(value))


def _read(reader: re.Pattern[str], text: str, start: int, limit: int) -> str:
    value = match[0] if (match := reader.match(text, start, limit)) else ""
    if reader in _QUOTED.values() or start + len(value) == limit < len(text):
        return value
    return value if "..." in value else value.removesuffix("**").rstrip(".,;:)]}|\\")


def _scheme(link: re.Match[str]) -> str:
    return (link["scheme"] or "").strip("\\\"' ").lower()


def _is_secret(kind: str, value: str, link: re.Match[str], is_setting: bool) -> bool:
    """`is_setting` is for an environment variable, an option, or part of a query or a connection string."""
    if _scheme(link) == "basic":
        return _is_basic_pair(value)
    if _PLACE.match(value) or _HASHED.match(value) or _PATTERN.search(value):
        return False
    if not link["quote"] and (_is_call_or_look_up(value) or (not is_setting and _VARIABLE.fullmatch(value))):
        return False
    is_assigned = bool(link["assigns"]) and not link["breaks"]
    if kind == PASSWORD:
        return _is_password(value, link, is_setting, is_assigned)
    if not value.isascii() or _SLUG.fullmatch(value):
        return False
    is_certain = is_setting or kind == BEARER or link["scheme"]
    may_be_an_id = kind == SESSION or not (link["assigns"] or link["says"])
    if may_be_an_id and not is_certain and _UUID_OR_COMMIT.fullmatch(value):
        return False
    if kind == SOME_KEY and not is_setting:  # any table has keys, so it must look like no id or hash
        return value not in (value.lower(), value.upper()) and looks_generated(value, 24)
    may_be_short = is_assigned and kind in (API_KEY, TOKEN, SECRET) and (is_setting or value != value.lower())
    return looks_generated(value, 12 if may_be_short else 16)


def _is_call_or_look_up(value: str) -> bool:
    code = _CALL_OR_LOOK_UP.match(value)
    return bool(code and (reads_as_words(code[1]) or _NAME_IN_CODE.fullmatch(code[1])))


def _is_password(value: str, link: re.Match[str], is_setting: bool, is_assigned: bool) -> bool:
    """People choose passwords too, so here words count if they are marked as a value or mixed with digits."""
    if len(value) < 6 or is_stock_password(value) or (not is_assigned and _JARGON.match(value)):
        return False
    is_mixed = bool(re.search(r"\d|\w[!@#$%^&*]\w", value) and re.search(r"[A-Za-z]", value))
    if PIECE.search(link["suffix"]) or (link["lists"] and not is_setting):  # `PASSWORD_HASHER`, or a list of names
        return not value.isdigit() and looks_generated(value, 10)
    if " " in value:
        return is_assigned and is_setting and not re.search(r"(?i)pass|[:.]$", value)
    if is_assigned and (is_setting or link["quote"]):
        return is_mixed or looks_generated(value, 8) or (is_setting and not re.search(r"(?i)pass|pwd|^[A-Z_]+$", value))
    if is_assigned or link["says"] or link["quote"] or is_setting:
        return is_mixed or looks_generated(value, 10)
    return is_mixed and looks_generated(value, 10) and not _UUID_OR_COMMIT.fullmatch(value)


def _is_basic_pair(value: str) -> bool:
    try:
        pair = base64.b64decode(value[: len(value) // 4 * 4], validate=True).decode()
    except ValueError:
        return looks_generated(value, 16)
    user, _, password = pair.partition(":")
    return not is_stock_password(password) if password else looks_generated(user, 12)
