"""Tells a real value from a placeholder, a reference, a stock example or plain words."""

import itertools
import re
from urllib.parse import unquote


def words(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")  # a word of a name, in any of the usual cases
_SAMPLE = 64  # characters, which are enough to judge a value by

# Each letter, then the letters that commonly follow it in English and in code.
_FOLLOWERS = words("""
    abcdgilmnprstuvy baeilouy cacehiklortu daeiosu eacdeflmnpqrstvwxy faefiloru gaehinru haeiot iabcdefglmnoprstvz jeos
    keis ladeilostuy mabeimopu nacdefginostuv oabcdfgklmnoprstuvw paehiloprtu qu racdegikmnorstuvy sacehiopstuw
    taehioprstuy uabceilmnprst vaei waehior xpt ypst zae
""")
_COMMON_PAIRS = frozenset((each[0], follower) for each in _FOLLOWERS for follower in each[1:])

_REFERENCE = re.compile(
    r"""\\?\$[{(] | \{\{ | \{% | [#%]\{ | %\(\w+\) | <%= | ENC\[ | \[(?i:redacted)\] | (?:op|vault|file|env|arn|ref):
    | (?: \{[\w.:!\[\]'"()-]*\} | <[\w .:/|-]+>? | \[[\w .-]+\]? | \([a-zA-Z ]+\)? | %[sdvr] | %[A-Z_]+% | __\w+__
        | \$\d | \$[A-Z_]+\d? | \$[a-z_]+\d? | \$env:\w+ | [:@][a-z_]+ | \W+ ) $""",
    re.VERBOSE,
)
_MARKS = words("""
    example placeholder redacted changeme change_me change-me changethis replace your dummy sample fake xxxx insert
    notreal not-a-real not_a_real masked hidden removed deadbeef _here -here
""")
# Parts of the keys that vendors' manuals and RFCs print: jwt.io, Azurite, Stripe, GitHub, OAuth and TOTP.
_FROM_MANUALS = words("""
    eyJzdWIiOiIxMjM0NTY3ODkw Eby8vdM02xNO 4eC39HqLyjWD BQokikJOvBiI 16C7e42F292c 2YotnFZFEjr1 tGzv3JOkF0XG
    mF_9.B5f-4 gX1fBat3bV h480djs93hd8 7Fjfp0ZBr1Kt JBSWY3DPEHPK
""")
_MARKS_IN_ANY_CASE = [form for mark in _MARKS for form in (mark, mark.upper(), mark.title())]
_MARKED = re.compile("|".join(map(re.escape, [*_FROM_MANUALS, *_MARKS_IN_ANY_CASE, "***", "...", "…", "••"])))
_STOCK = words("""
    a abc access admin and any api app auth bar baz change client database db default demo dev development empty false
    foo foobar guest here insecure invalid it key local long me mongo my mysql new nil no none not null old open
    optional pass passphrase passwd password postgres pw pwd qwerty rabbitmq random real redis required root safe secret
    secure sesame set some string strong super tbd test testing the tiger todo token top true undefined unset user
    username value very wrong x xx xxx
""")
_STOCK_RUN = re.compile(
    f"(?:{'|'.join(sorted(_STOCK, key=len, reverse=True))}){{1,5}}(?:[0-9]|12|123|1234|12345|123456)?"
)
_AS_LETTERS = {
    "p@ss": "pass",
    "p4ss": "pass",
    "w0rd": "word",
    "s3cr3t": "secret",
    "s3cret": "secret",
    "secr3t": "secret",
}


def is_placeholder(value: str) -> bool:
    """Whether it stands for a secret, as `${KEY}`, `your-key-here`, `xxxx` and `123456` do."""
    if _REFERENCE.match(value) or _MARKED.search(value, 0, 3 * _SAMPLE):
        return True
    if value[:1] == "$" and value[1:].isidentifier() and reads_as_words(value):
        return True
    codes = value[:_SAMPLE].lower().encode("ascii", "ignore")
    in_order = sum(0 <= second - first <= 1 for first, second in itertools.pairwise(codes))
    return in_order >= max(2, 0.6 * len(codes))


def is_stock_password(value: str) -> bool:
    value = unquote(value[: 3 * _SAMPLE]) if re.search("%[2-7][0-9A-Fa-f]", value) else value
    plain = value[:_SAMPLE].lower()
    for written, meant in _AS_LETTERS.items():
        plain = plain.replace(written, meant)
    return is_placeholder(value) or bool(_STOCK_RUN.fullmatch(re.sub(r"[ _./!-]", "", plain)))


def reads_as_words(value: str) -> bool:
    """About a third of random pairs of letters are common ones, and nine tenths of those in words."""
    sample = value[:_SAMPLE]
    pieces = [piece.lower() for piece in PIECE.findall(sample) if len(piece) > 2]
    common = sum(pair in _COMMON_PAIRS for piece in pieces for pair in itertools.pairwise(piece))
    runs = re.findall(r"[A-Za-z0-9]+", sample)
    return common >= 0.55 * (sum(map(len, runs)) - len(runs))


def looks_generated(value: str, shortest: int) -> bool:
    return len(value) >= shortest and " " not in value and not reads_as_words(value) and not is_placeholder(value)
