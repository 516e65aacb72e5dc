"""Keyed hash chains, which show that stored rows were edited, removed or reordered.

A row's seal covers its content, its number and the head before it. The head is a second keyed hash of the newest
seal, so without the key nobody can cut rows off the end and set the head back.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from accounts.models import Chain
from core.keys import keyring
from core.tokens import hash_with


def seal_of(head_before: str, link: int, content: object) -> str:
    return hash_with(keyring.key_for("other"), "seal", head_before, link, content)


def head_after(seal: str) -> str:
    return hash_with(keyring.key_for("other"), "head", seal)


def first_head(name: str) -> str:
    """Keyed as well, or a chain could be emptied and passed off as new."""
    return head_after(name)


def extend(chain: Chain, content: object) -> tuple[int, str]:
    """The link and seal of the next row. The caller holds the chain's lock and saves its new head."""
    chain.chain_length += 1
    seal = seal_of(chain.chain_head, chain.chain_length, content)
    chain.chain_head = head_after(seal)
    return chain.chain_length, seal


class Sealed(NamedTuple):
    link: int
    seal: str
    content: object
    place: str


def check(chain: Chain, head: str, rows: Iterable[Sealed], noun: str) -> Iterator[str]:
    """`rows` come in link order. Each is checked against the stored seal before it, so one fault hides no other."""

    def removed(first: int, last: int) -> str:
        return f"{noun} {first} was removed" if first == last else f"{noun} {first} to {noun} {last} were removed"

    expected = 1
    for row in rows:
        if row.link > expected:
            yield f"{removed(expected, row.link - 1)}, before {row.place}"
        elif row.seal != seal_of(head, row.link, row.content):
            yield f"{row.place} was edited or moved"
        head, expected = head_after(row.seal), row.link + 1
    if expected <= chain.chain_length:
        yield f"{removed(expected, chain.chain_length)}, at the end"
    elif head != chain.chain_head:
        yield "its end was cut off or replaced"
