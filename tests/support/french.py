"""Finding English on a French screen."""

import functools
import gettext
import re
from html.parser import HTMLParser
from pathlib import Path

import allauth
import django

ROOT = Path(__file__).parents[2]
_READ_OUT = ("title", "aria-label", "placeholder", "alt")
_NOT_PROSE = ("script", "style", "code", "pre")


def messages_in(path):
    with Path(path).open("rb") as file:
        return {key: text for key, text in gettext.GNUTranslations(file)._catalog.items() if key}


def words_in(text):
    """Without placeholders, markup, addresses and codes. A random code can hold an English word between its digits."""
    prose = re.sub(r"%\(\w+\)\w|\{\w+\}|<.*?>|\S*[/@_]\S*|\w*\d\w*|\w+\.\w+|JSON Lines", " ", text)
    return set(re.findall(r"[^\W\d]{2,}", prose.lower()))


@functools.cache
def _only_english():
    """The words that our catalogue, Django's or allauth's translates from, and that none of them translates into."""
    english, french = set(), set()
    for folder in (ROOT, *(Path(django.__path__[0], each) for each in ("conf", "contrib/admin")), allauth.__path__[0]):
        for key, text in messages_in(Path(folder, "locale/fr/LC_MESSAGES/django.mo")).items():
            english |= words_in(key if isinstance(key, str) else key[0])
            french |= words_in(text)
    return english - french - {"english"}  # Settings names each language in that language


class _Prose(HTMLParser):
    def __init__(self):
        super().__init__()
        self.texts, self.skipping = [], None

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        names = (*_READ_OUT, "value") if tag == "input" and given.get("type") == "submit" else _READ_OUT
        self.texts += [given.get(name) or "" for name in names]
        if not self.skipping and (tag in _NOT_PROSE or given.get("name") == "time_zone"):
            self.skipping = None if tag == "input" else tag

    def handle_endtag(self, tag):
        self.skipping = None if tag == self.skipping else self.skipping

    def handle_data(self, data):
        # Code is skipped, except for the sentences that a page offers to copy into a chat.
        if not self.skipping or re.match(r"[A-Z][a-z]+ (Switchboard|a )", data):
            self.texts.append(data)


def prose_in(html):
    prose = _Prose()
    prose.feed(html)
    return {" ".join(text.split()) for text in prose.texts}


def english_in(html):
    return {text for text in prose_in(html) if words_in(text) & _only_english()}
