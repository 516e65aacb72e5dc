"""What Agents are given to read. Tools and pages both serve these files.

In a file, `{site}` is this server's address and `{include name}` is another file.
"""

import functools
import re
from importlib.resources import files

from django.conf import settings

RECIPES = ("claude-code", "cursor", "codex", "gemini", "opencode", "shell", "timer", "none")


@functools.cache
def _source(name: str) -> str:
    text = files(__name__).joinpath(f"{name}.md").read_text(encoding="utf-8")
    return re.sub(r"\{include (\S+)\}", lambda found: _source(found[1]).rstrip(), text)


def text_of(name: str) -> str:
    return _source(name).replace("{site}", settings.SITE_URL)
