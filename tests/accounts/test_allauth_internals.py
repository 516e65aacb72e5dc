"""allauth's internal modules are used in one place, where a name that has gone is noticed."""

import re
from pathlib import Path

import pytest

from core import allauth_internals

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("name", allauth_internals.PATHS)
def test_allauth_still_has(name):
    assert callable(getattr(allauth_internals, name))


def test_no_other_source_imports_them():
    folders = [each.parent for each in ROOT.glob("*/__init__.py") if each.parent.name != "tests"]
    sources = [path for folder in (*folders, ROOT / "operator") for path in folder.rglob("*.py")]

    assert [path for path in sources if re.search(r"(from|import) allauth\S*\.internal", path.read_text())] == []
