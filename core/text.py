"""Checks on text that is about to be stored, and folding for searches."""

import re
import unicodedata

from core.refusals import Refusal, invalid
from core.tokens import TOKEN, redact

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
# Letters that Unicode does not decompose into a base letter and an accent.
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ð": "d", "þ": "th", "æ": "ae", "œ": "oe", "\u0131": "i"})


def check_storable(argument: str, text: str) -> None:
    if _UNSTORABLE.search(text):
        raise invalid(argument, "holds a NUL or half of a surrogate pair. Remove it and try again.")


def check_text(argument: str, text: str, *, most: int, required: bool = False, advice: str = "Shorten it.") -> None:
    if required and not text.strip():
        raise invalid(argument, "is empty. Write something in it.")
    if len(text) > most:
        message = f"`{argument}` has {len(text):,} characters; the limit is {most:,}. {advice}"
        raise Refusal("too_large", message, argument=argument)
    check_storable(argument, text)
    if TOKEN.search(text):
        message = f"`{argument}` holds a Switchboard token, so nothing was stored or sent. Take it out and try again."
        raise Refusal("secret_in_line", message, argument=argument)


def fold(text: str) -> str:
    """Without case or accents."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter)).translate(_PLAIN_LETTERS)


def shorten(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def quotable(text: str, most: int = 60) -> str:
    """Someone's input, made fit to repeat in a refusal."""
    return shorten(redact(_UNSTORABLE.sub("?", text[: most + 100])), most)
