"""The tests keep the rules in CONTRIBUTING.md, and the benchmarks still load."""

import ast
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
FILES = [path for path in ROOT.glob("tests/**/*.py") if "node_modules" not in path.parts]
PATCHES = re.compile(r"(setattr|delattr|patch|patch\.object)$")
PRIVATE = re.compile(r"(^|\.)_[^_]")


def lines_matching(pattern, files):
    numbered = ((path, *each) for path in files for each in enumerate(path.read_text().splitlines(), 1))
    return [f"{path.relative_to(ROOT)}:{number}" for path, number, line in numbered if re.search(pattern, line)]


def test_helpers_are_shared_only_through_support():
    assert lines_matching(r"^\s*(from|import) (\.|tests\b(?!\.support\b))", FILES) == []


def test_a_sleep_says_why_no_condition_will_do():
    tests = [path for path in FILES if path.name.startswith("test_")]
    assert lines_matching(r"^\s*time\.sleep\([^#]*$", tests) == []


def test_no_private_name_is_patched():
    patched = [
        f"{path.relative_to(ROOT)}:{call.lineno}"
        for path in FILES
        for call in ast.walk(ast.parse(path.read_text()))
        if isinstance(call, ast.Call) and PATCHES.search(ast.unparse(call.func))
        if any(
            PRIVATE.search(ast.unparse(each).strip("'")) for each in call.args[:2] if not isinstance(each, ast.Lambda)
        )
    ]
    assert patched == []


def test_the_benchmarks_load():
    assert b"--only" in subprocess.check_output([sys.executable, "-m", "benchmarks", "--help"], cwd=ROOT)
