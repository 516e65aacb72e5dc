"""Keyed hash chains, which show that stored rows were edited, removed or reordered.

A row's seal covers the row, its number and the head before it. The head is a second keyed hash of the newest seal, so
without the key nobody can cut rows off the end and set the head back.

Version 2 seals a row's *facts* (ids, times and states) and a salted digest of its *content* (what people and Agents
wrote). Deleting the content and the salt leaves a seal that verifies and a digest that confirms no guess. Version 1,
which is still checked but no longer made, sealed the content itself with the secret key.
"""

import secrets
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from django.utils.translation import gettext as _

from accounts import chains
from accounts.models import Chain, Key, Sealed
from core.keys import IMPORTED, SEAL, keyring
from core.refusals import Refusal
from core.tokens import hash_with

VERSION = 2
SEAL_COLUMNS = ("seal", "seal_version", "seal_key", "salt", "content_digest")


def _newest_key() -> tuple[int, str]:
    return max(keyring.seal_keys().items())


def _head(key: str, seal: str) -> str:
    return hash_with(key, "head", seal)


def _digest(salt: str, content: object) -> str:
    return hash_with(salt, "content", content)


def is_content_of(salt: str, content_digest: str, content: object) -> bool:
    return content_digest == _digest(salt, content)


def first_head(name: str) -> str:
    """Keyed as well, or a chain could be emptied and passed off as new."""
    return _head(_newest_key()[1], name)


def seal(row: Sealed, facts: object, content: object, *, head: str = "", link: int = 0) -> None:
    """Sets the row's `SEAL_COLUMNS`. Without `head` and `link`, the row stands outside any chain."""
    row.seal_version, (row.seal_key, key), row.salt = VERSION, _newest_key(), secrets.token_hex(16)
    row.content_digest = _digest(row.salt, content)
    row.seal = hash_with(key, "seal", VERSION, row.seal_key, head, link, facts, row.content_digest)


def extend(chain: Chain, row: Sealed, facts: object, content: object) -> int:
    """Seals the next row, and returns its link. The caller holds the chain's lock and saves its new head."""
    chain.chain_length += 1
    seal(row, facts, content, head=chain.chain_head, link=chain.chain_length)
    chain.chain_head = _head(keyring.seal_keys()[row.seal_key], row.seal)
    return chain.chain_length


class Stored(NamedTuple):
    """A row as it is in the database now. For version 1, `facts` is everything that was sealed."""

    name: str
    anchor: str  # what a page needs to find the row
    link: int
    facts: object
    content: object
    has_impossible_date: bool
    seal: str
    seal_version: int
    seal_key: int
    salt: str
    content_digest: str

    def follows(self, head: str) -> bool:
        key = _key_numbered(self.seal_key)
        if key is None or self.seal_version != (1 if self.seal_key == IMPORTED else VERSION):
            return False
        if self.seal_version == 1:
            return self.seal == hash_with(key, "seal", head, self.link, self.facts)
        covered = (VERSION, self.seal_key, head, self.link, self.facts, self.content_digest)
        return self.seal == hash_with(key, "seal", *covered)

    def fault(self, heads: Iterable[str]) -> str | None:
        if self.has_impossible_date:
            return _("{row} has an impossible date").format(row=self.name)
        if any(map(self.follows, heads)):
            if self.seal_version == 1 or self.content_digest == _digest(self.salt, self.content):
                return None
            if not self.salt:
                return _("{row} has lost its content, though its seal holds").format(row=self.name)
        return _("{row} was edited or moved").format(row=self.name)


def _key_numbered(number: int) -> str | None:
    key = keyring.seal_keys().get(number)
    if key is None and Key.objects.filter(purpose=SEAL, number=number).exists():
        raise Refusal("conflict", _("The server's key has changed since it started. Restart it, then check again."))
    return key


def heads_after(seal_or_name: str, *, imported: bool = True) -> Iterator[str]:
    """One for each key, newest first, since the key may have changed between one row and the next."""
    for number, key in sorted(keyring.seal_keys().items(), reverse=True):
        if imported or number != IMPORTED:
            yield _head(key, seal_or_name)


def check(
    length: int, head: str, first_heads: list[str], rows: Iterable[Stored], noun: str
) -> Iterator[tuple[str, str]]:
    """Each fault, with the nearest row's anchor. `rows` come in link order.

    Each is checked against the stored seal before it, so one fault hides no other.
    """

    def removed(first: int, last: int) -> str:
        text = _("{noun} {first} was removed") if first == last else _("{noun} {first} to {noun} {last} were removed")
        return text.format(noun=noun, first=first, last=last)

    heads: Iterable[str] = first_heads
    expected, has_version_2, anchor = 1, False, ""
    for row in rows:
        anchor = row.anchor
        if row.link > expected:
            yield _("{gap}, before {row}").format(gap=removed(expected, row.link - 1), row=row.name), anchor
        elif has_version_2 and row.seal_version == 1:  # which a former secret key would be enough to forge
            yield _("{row} was given an older kind of seal").format(row=row.name), anchor
        elif fault := row.fault(heads):
            yield fault, anchor
        else:
            has_version_2 = row.seal_version == VERSION
        heads, expected = heads_after(row.seal, imported=not has_version_2), row.link + 1
    if expected <= length:
        yield _("{gap}, at the end").format(gap=removed(expected, length)), anchor
    elif head not in heads:
        yield _("its end was cut off or replaced"), anchor


def is_sealed(row: Sealed, facts: object, content: object) -> bool:
    seal = (getattr(row, column) for column in chains.SEAL_COLUMNS)
    stored = chains.Stored("", "", 0, facts, content, False, *seal)
    return row.seal_version == chains.VERSION and stored.fault([""]) is None
