"""Checks on text that is about to be stored, and folding for searches."""

import re
import unicodedata

from django.utils.formats import number_format
from django.utils.translation import gettext as _

from core.refusals import Refusal, invalid
from core.tokens import TOKEN, redact

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
# A terminal's codes, also as JSON, a program's source or `cat -v` writes them.
COLOUR_CODE = re.compile(r"(?:\x1b|\\(?:u001[bB]|x1[bB]|033|e)|\^\[)(?:\[[0-9;:?]{0,60}+[A-Za-z]|\(B)")
# Letters that Unicode does not decompose into a base letter and an accent.
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ð": "d", "þ": "th", "æ": "ae", "œ": "oe", "\u0131": "i"})


def check_storable(argument: str, text: str) -> None:
    if _UNSTORABLE.search(text):
        raise invalid(argument, _("holds a NUL or half of a surrogate pair. Remove it and try again."))


def check_text(argument: str, text: str, *, most: int, required: bool = False, advice: str = "") -> None:
    if required and not text.strip():
        raise invalid(argument, _("is empty. Write something in it."))
    if len(text) > most:
        problem = _("has %(count)s characters; the limit is %(most)s.") % {
            "count": figure(len(text)),
            "most": figure(most),
        }
        advice = advice or _("Shorten it.")
        raise Refusal("too_large", f"`{argument}` {problem} {advice}", argument=argument)
    check_storable(argument, text)
    if TOKEN.search(text) or ("[" in text and TOKEN.search(COLOUR_CODE.sub("", text))):
        problem = _("holds a Switchboard token, so nothing was stored or sent. Take it out and try again.")
        raise Refusal("secret_in_line", f"`{argument}` {problem}", argument=argument)


def fold(text: str) -> str:
    """Without case or accents."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter)).translate(_PLAIN_LETTERS)


def figure(number: int) -> str:
    """With its thousands apart, as the reader's language writes them."""
    return number_format(number, force_grouping=True)


def shorten(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def quotable(text: str, most: int = 60) -> str:
    """Someone's input, made fit to repeat in a refusal."""
    return shorten(redact(_UNSTORABLE.sub("?", text[: most + 100])), most)
