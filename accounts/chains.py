"""Keyed hash chains, which show that stored rows were edited, removed or reordered.

A row's seal covers its content, its number and the head before it. The head is a second keyed hash of the newest
seal, so without the key nobody can cut rows off the end and set the head back.
"""

from accounts.models import Chain
from core.tokens import keyed_hash


def seal_of(head_before: str, link: int, content: object) -> str:
    return keyed_hash("seal", head_before, link, content)


def head_after(seal: str) -> str:
    return keyed_hash("head", seal)


def extend(chain: Chain, content: object) -> tuple[int, str]:
    """The link and seal of the next row. The caller holds the chain's lock and saves its new head."""
    chain.chain_length += 1
    seal = seal_of(chain.chain_head, chain.chain_length, content)
    chain.chain_head = head_after(seal)
    return chain.chain_length, seal
