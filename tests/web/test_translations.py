"""The French catalogue and guide are whole, and as new as the English."""

import filecmp
import hashlib
import os
import re
import shutil
import subprocess
import sys

from tests.support.french import ROOT, messages_in
from tests.support.processes import missing

CATALOGUE = "locale/fr/LC_MESSAGES/django"
GUIDE = ROOT / "mcp_gateway/guide"


def test_no_string_is_untranslated_fuzzy_obsolete_or_uncompiled(tmp_path):
    if not shutil.which("xgettext"):
        missing("GNU gettext")
    copy = shutil.copytree(ROOT, tmp_path / "copy", ignore=shutil.ignore_patterns(".*", "__pycache__", "tests"))

    run = subprocess.run(
        [copy / "scripts/translate"], env=os.environ | {"PYTHON": sys.executable}, capture_output=True, text=True
    )

    assert run.returncode == 0, run.stdout + run.stderr
    is_current = filecmp.cmp(copy / f"{CATALOGUE}.po", ROOT / f"{CATALOGUE}.po", shallow=False)
    is_compiled = messages_in(copy / f"{CATALOGUE}.mo") == messages_in(ROOT / f"{CATALOGUE}.mo")
    assert is_current and is_compiled, "Run scripts/translate, and commit what it changes."


def test_translations_keep_their_placeholders_and_markup_and_are_spaced_as_french():
    def fixed_parts(text):
        return set(re.findall(r"%\((?!count)\w+\)\w|\{\w+\}|</?(?:a|b|bdi|code|strong|em)\b.*?>|`.*?`", text))

    for key, french in messages_in(ROOT / f"{CATALOGUE}.mo").items():
        if isinstance(key, str):  # msgfmt checks plurals, whose English forms may differ from each other
            assert fixed_parts(french) == fixed_parts(key), key
        assert not re.search(r" [:;?!»]|« |[“”]", french), f"Use guillemets and no-break spaces: {french}"


def test_the_french_guide_translates_the_english_as_it_stands():
    def fixed_parts(text):
        return sorted(re.findall(r"`.*?`|\{include \S+\}|\{code\}|\{site\}|switchboard_\w+", text))

    for name in {str(path.relative_to(GUIDE)).removeprefix("fr/") for path in GUIDE.rglob("*.md")}:
        english, french = (GUIDE / name).read_text(), (GUIDE / "fr" / name).read_text()
        mark = f"{{translates {hashlib.sha256(english.encode()).hexdigest()[:8]}}}"

        assert french.startswith(mark), f"Bring fr/{name} up to date, then make its first line {mark}"
        assert fixed_parts(french) == fixed_parts(re.sub(r"(?ms)^```.*?^```", "{code}", english)), name
