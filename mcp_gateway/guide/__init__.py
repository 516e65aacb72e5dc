"""What Agents are given to read. Tools and pages both serve these files.

In a file, `{site}` is this server's address and `{include name}` is another file.

`fr/` has each file in French. There `{code}` is the English file's next block of code, and the first line,
`{translates digest}`, says which English text was translated, so that a test notices when that changes.
"""

import functools
import re
from importlib.resources import files

from django.conf import settings

from core.languages import is_french

RECIPES = ("claude-code", "cursor", "codex", "gemini", "opencode", "shell", "timer", "none")


def _read(name: str) -> str:
    return files(__name__).joinpath(f"{name}.md").read_text(encoding="utf-8")


@functools.cache
def _source(name: str, in_french: bool) -> str:
    text = _read(name)
    if in_french:
        blocks = re.finditer(r"^```.*?^```", text, re.DOTALL | re.MULTILINE)
        text = re.sub(r"\{code\}", lambda _: next(blocks)[0], _read(f"fr/{name}").partition("\n")[2])
    return re.sub(r"\{include (\S+)\}", lambda found: _source(found[1], in_french).rstrip(), text)


def text_of(name: str) -> str:
    return _source(name, is_french()).replace("{site}", settings.SITE_URL)
