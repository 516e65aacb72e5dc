"""What inspection holds and passes. The rates are on seeded sets, so they ask the engine and not a door."""

import importlib
import random
import re
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import pytest

from config.doctor.storage import check_inspection
from core.inspection import NOT_CHECKED, inspect, kingfisher, redacted
from tests.support.credentials import KEYS, NAMED, chunks, credentials, fill, placeholders

needs_kingfisher = pytest.mark.skipif(not kingfisher.is_installed(), reason="Kingfisher has no wheel for this platform")


@pytest.fixture
def cold_start():
    """Calling it leaves the rules to be compiled, as in a process that has just started, until the test ends."""
    with mock.patch.dict(vars(kingfisher)):
        yield lambda: importlib.reload(kingfisher)


def only_kingfisher_knows():
    return fill(KEYS["Pulumi"], random.Random(1))


@needs_kingfisher
def test_credentials_are_held_and_redacting_removes_exactly_them():
    cases = [(text, inspect(text), wanted) for _, text, wanted in credentials(random.Random(1), 14)]
    held = [(redacted(text, findings), wanted) for text, findings, wanted in cases if findings]
    assert len(KEYS | NAMED) >= 60 and len(held) >= 0.98 * len(cases)
    assert [(clean, wanted) for clean, wanted in held if clean != wanted or inspect(clean)] == []


def test_no_rule_repeats_a_group_possessively():
    """Debian 12's Python matches those wrongly, and redacted the `</` after a password."""
    rules = "".join(path.read_text() for path in Path(kingfisher.__file__).parent.glob("*.py"))

    assert re.findall(r".*\)(?:[*+?]|\{+[\d,]+\}+)\+.*", rules) == []


def test_placeholders_and_stock_examples_pass():
    texts = placeholders(random.Random(1))
    assert len(texts) >= 80 and [text for text in texts if inspect(text)] == []


def test_few_chunks_of_installed_packages_are_held():
    texts = list(chunks(random.Random(1), 3000))
    held = [text[found[0].start - 30 : found[0].end] for text in texts if (found := inspect(text))]
    assert len(texts) == 3000 and len(held) <= 9, held


@needs_kingfisher
def test_spans_survive_odd_characters_and_a_comment_switches_nothing_off():
    around = "\ufeffİ\0a\0\ud800😀? {} # kingfisher:ignore gitleaks:allow"
    for text, clean in [(only_kingfisher_knows(), "[redacted]"), ("password=hunter2", "password=[redacted]")]:
        assert redacted(around.format(text), inspect(around.format(text))) == around.format(clean)


def test_a_secret_is_redacted_where_it_is_repeated_without_its_name():
    text = "Type hunter2 there. DB_PASSWORD=hunter2"
    assert redacted(text, inspect(text)) == "Type [redacted] there. DB_PASSWORD=[redacted]"


def test_a_wrong_checksum_passes():
    for template in ("<card>", "<iban>"):
        right = fill(template, random.Random(1))
        assert inspect(right) and not inspect(right[:-1] + str((int(right[-1]) + 1) % 10))


def test_a_files_url_is_held(caller, call, maya):
    url = caller.file(name="notes.txt")["upload_url"]
    assert caller.say(f"Put it at {url}.")["status"] == "held"
    assert redacted(url, inspect(url)).endswith("/bytes/[redacted]")


@needs_kingfisher
def test_a_scan_that_times_out_holds_the_line(caller, call, maya, monkeypatch):
    monkeypatch.setattr(kingfisher, "SCAN_SECONDS", 1e-9)
    said = caller.say("Nothing secret")
    assert (said["status"], [each["kind"] for each in said["findings"]]) == ("held", [NOT_CHECKED])
    assert len(maya.prompts(kind="secret")) == 1


@needs_kingfisher
def test_a_line_waits_for_kingfisher_and_nothing_waits_for_the_line(
    caller, callee, call, maya, monkeypatch, cold_start
):
    from kingfisher_sdk import Scanner

    waiting, may_compile = threading.Event(), threading.Event()
    monkeypatch.setattr("kingfisher_sdk.Scanner", lambda: waiting.set() or (may_compile.wait(15) and Scanner()))
    cold_start()
    with ThreadPoolExecutor() as pool:
        said = pool.submit(caller.say, only_kingfisher_knows())
        assert waiting.wait(10)
        callee.check()
        maya.agent("second", purpose="Writes to the database meanwhile")
        assert not said.done()
        may_compile.set()
        assert said.result()["status"] == "held"


def test_without_kingfisher_our_own_rules_run_and_the_log_and_doctor_say_so(monkeypatch, caplog, cold_start):
    monkeypatch.setitem(sys.modules, "kingfisher_sdk", None)
    cold_start()
    assert inspect("postgres://app:hunter2@db/app") and not inspect(only_kingfisher_knows())
    assert "own rules" in caplog.text and "own rules" in str(*check_inspection())
