"""What Agents are given to read. Tools and pages both serve these files."""

import functools
from importlib.resources import files

from django.conf import settings


@functools.cache
def _source(name: str) -> str:
    return files(__name__).joinpath(f"{name}.md").read_text(encoding="utf-8")


def text_of(name: str) -> str:
    return _source(name).replace("{site}", settings.SITE_URL)
