"""The languages that Switchboard speaks. Text is put into one as it is read or sent, and is never stored translated."""

import contextlib

from django.db import models
from django.utils import translation


class Language(models.TextChoices):
    # Each in its own words, so that someone lost in the other can find it.
    ENGLISH = "en", "English"
    FRENCH = "fr", "Français"


_UNCHANGED = contextlib.nullcontext()


def speaking(language: str | None) -> contextlib.AbstractContextManager[None]:
    """For a person's `language`. None changes nothing, so it is the browser's in a page, and English elsewhere."""
    if language is None:
        return _UNCHANGED
    return translation.override(translation.get_supported_language_variant(language))


def is_french() -> bool:
    return translation.get_language() == Language.FRENCH


def language_to_keep() -> str | None:
    """For a new account, so that its Agents and mail speak as its sign-up did. English is left to the browser."""
    return Language.FRENCH if is_french() else None
