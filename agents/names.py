"""Agents' names and addresses."""

import itertools
import re
import unicodedata

from anyascii import anyascii

from accounts.models import Organisation
from core import limits

ADDRESS = re.compile(r"[a-z0-9][a-z0-9-]{0,39}@[a-z0-9]{8}\.switchboard")
_CHINESE = re.compile("[\u3400-\u9fff\U00020000-\U0003ffff]")
_WRAPPING = " \t\r\n\u00a0\"'`<>\u2018\u2019\u201c\u201d\u00ab\u00bb"


def unwrap(text: str) -> str:
    """Without the spaces, quotes, backticks and closing full stop that come with a paste, or a mention's @."""
    return text.lstrip(_WRAPPING + "@").rstrip(_WRAPPING + ".")


def words_of(text: str) -> list[str]:
    """In their own script. Chinese is written without spaces, so each of its characters counts as a word."""
    letters = unicodedata.normalize("NFKC", text).casefold()
    spaced = "".join(each if unicodedata.category(each)[0] in "LMN" else " " for each in letters)
    return _CHINESE.sub(r" \g<0> ", spaced).split()


def romanise(word: str) -> str:
    return re.sub("[^a-z0-9]", "", anyascii(word).lower())


def slug_of(text: str) -> str:
    words = filter(None, map(romanise, words_of(re.sub("['\u2019]", "", text))))
    return "-".join(words)[: limits.AGENT_NAME].rstrip("-")


def free_name(organisation: Organisation, slug: str) -> str:
    """`slug`, numbered if it is taken. A retired Agent keeps its name, so no address is ever reused."""
    taken = set(organisation.agents.filter(name__startswith=slug[:30]).values_list("name", flat=True))
    numbered = (f"{slug[: limits.AGENT_NAME - len(str(n)) - 1].rstrip('-')}-{n}" for n in itertools.count(2))
    return next(name for name in itertools.chain([slug], numbered) if name not in taken)
