"""Agents' names and addresses."""

import itertools
import re

from accounts.models import Organisation
from core import limits
from core.text import fold

ADDRESS = re.compile(r"[a-z0-9][a-z0-9-]{0,39}@[a-z0-9]{8}\.switchboard")
_WRAPPING = " \t\r\n\u00a0\"'`<>\u2018\u2019\u201c\u201d\u00ab\u00bb"


def unwrap(text: str) -> str:
    """Without the spaces, quotes, backticks and closing full stop that come with a paste."""
    return text.lstrip(_WRAPPING).rstrip(_WRAPPING + ".")


def slug_of(text: str) -> str:
    words = re.findall("[a-z0-9]+", re.sub("['\u2019]", "", fold(text)))
    return "-".join(words)[: limits.AGENT_NAME].rstrip("-")


def free_name(organisation: Organisation, slug: str) -> str:
    """`slug`, numbered if it is taken. A retired Agent keeps its name, so no address is ever reused."""
    taken = set(organisation.agents.filter(name__startswith=slug[:30]).values_list("name", flat=True))
    numbered = (f"{slug[: limits.AGENT_NAME - len(str(n)) - 1].rstrip('-')}-{n}" for n in itertools.count(2))
    return next(name for name in itertools.chain([slug], numbered) if name not in taken)
