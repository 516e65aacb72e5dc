"""One tenant's pages, searches and diffs cost others little, and a database that does not answer gives 503."""

import os
import random
import threading
from unittest import mock

import pytest
from django.contrib.sessions.models import Session
from django.core.management import CommandError
from django.db import OperationalError
from django.db.backends.utils import CursorWrapper

from accounts.models import Person
from tests.support.doors import PASSWORD, Pages, in_background
from tests.support.in_process import eventually
from web import request_queue
from web.audit.pages import differences


@pytest.fixture
def stuck():
    """Until it is set, each statement that holds `stuck.text` waits, as it would on a frozen database."""
    execute, thaw = CursorWrapper.execute, threading.Event()
    thaw.waiting, thaw.text = [], None

    def wait(cursor, sql, *values):
        if thaw.text is not None and thaw.text in f"{sql}{values}" and not thaw.is_set():
            thaw.waiting.append(sql)
            thaw.wait(60)
        return execute(cursor, sql, *values)

    with mock.patch.object(CursorWrapper, "execute", wait):
        yield thaw
        thaw.set()
    from config.asgi import _pages

    eventually(lambda: not _pages._running)


def test_one_organisation_takes_only_its_share(maya, noor, omar, callee, stuck, monkeypatch):
    monkeypatch.setattr(request_queue, "QUEUE_SECONDS", 1)
    browsers = [maya.pages, noor.pages, omar.pages]
    stuck.text = "calls_searchblock"  # only a search asks

    loads = [in_background(browsers[0].get, "/calls/?q=stall") for _ in range(8)]
    eventually(lambda: sum(each.done() for each in loads) == 8 - request_queue.PER_PERSON)
    assert browsers[1].get("/settings/").status_code == 200
    loads += [in_background(noor.request, "GET", "calls/?q=stall") for _ in range(8)]
    eventually(lambda: sum(each.done() for each in loads) == 16 - request_queue.PER_ORGANISATION)

    eventually(lambda: len(stuck.waiting) == request_queue.PER_ORGANISATION)
    assert browsers[2].get("/settings/").status_code == 200 and callee.items() == []
    stuck.set()
    assert sorted(each.result().status_code for each in loads) == [200] * 5 + [503] * 11
    assert browsers[0].get("/calls/").status_code == 200


def test_a_frozen_database_gives_503(maya, stuck, monkeypatch):
    monkeypatch.setattr(request_queue, "CHECK_SECONDS", 0.1)
    monkeypatch.setattr(request_queue, "FROZEN_SECONDS", 0.5)
    pages = maya.pages
    maya.get("me/")
    stuck.text = ""

    assert [pages.get(path).status_code for path in ("/", "/admin/")] == [503, 503]
    assert maya.request("GET", "me/").json()["error"]["code"] == "unavailable"
    assert pages.get("/static/web/logo.svg").status_code == 200


@pytest.mark.parametrize("path", ["/calls/", "/admin/accounts/person/", "/api/v1/calls/", "/audit/lines/"])
def test_a_timeout_at_any_statement_gives_503(maya, path, caplog):
    pages, execute, statuses = maya.pages, CursorWrapper.execute, []

    while 200 not in statuses:
        allowed = iter(range(len(statuses)))

        def time_out(cursor, sql, *values, allowed=allowed):
            if sql.startswith(("SELECT", "INSERT", "UPDATE")) and next(allowed, None) is None:
                raise OperationalError("canceling statement due to statement timeout")
            return execute(cursor, sql, *values)

        with mock.patch.object(CursorWrapper, "execute", time_out):
            statuses.append(pages.get(path).status_code)

    assert set(statuses[:-1]) == {503}
    assert not any(record.exc_info for record in caplog.records)


def test_a_timeout_while_saving_the_session_gives_503(site, maya):
    save = Session.save

    def time_out(session, **options):
        if options["force_update"]:
            raise OperationalError("canceling statement due to lock timeout")
        save(session, **options)

    with mock.patch.object(Session, "save", time_out):
        assert Pages(site).submit("/accounts/login/", login=maya.email, password=PASSWORD).status_code == 503


def test_a_form_labelled_latin_1_is_taken_if_it_is_ascii(maya):
    http = maya.pages.http
    headers = {"content-type": "application/x-www-form-urlencoded; charset=ISO-8859-1"}
    headers["x-csrftoken"] = http.cookies["csrftoken"]

    assert http.post("/settings/tokens/", content="name=Plain", headers=headers).status_code == 200
    refused = http.post("/settings/tokens/", content="name=Caf%E9", headers=headers)
    assert refused.status_code == 400 and "UTF-8" in refused.text


def test_long_and_accented_phrases_are_found_whatever_their_case(maya, caller, call):
    caller.say("a" * 7000 + "É (100%) and A Longer Phrase")

    for query, found in [
        ("a" * 199 + "é", 1),
        ("é (100%)", 1),
        ("a longer phrase", 1),
        ("a" * 199 + "ö", 0),
        ("a.a", 0),
    ]:
        assert len(caller.find_call(query=query)["calls"]) == found
        assert len(maya.get(f"calls/?q={query}")["results"]) == found
        assert len(maya.get(f"audit/lines/?q={query}")["results"]) == found


def test_a_diff_is_short_and_holds_both_versions():
    chance, symbols = random.Random(0), [chr(0x2600 + number) for number in range(53)] * 75
    pairs = [(",".join(symbols), ";".join(symbols)), ("", "a"), ("a", ""), ("", "")]
    pairs += [["".join(chance.choices("ab ,\n", k=size)) for _ in "12"] for size in (5, 50, 500, 8000)]
    for old, new in pairs:
        runs = differences(old, new)
        assert len(runs) <= 200
        assert "".join(words for change, words in runs if change != "added") == old
        assert "".join(words for change, words in runs if change != "removed") == new


def test_createsuperuser_founds_an_organisation(site):
    with mock.patch.dict(os.environ, DJANGO_SUPERUSER_PASSWORD=PASSWORD):
        site.command("createsuperuser", "--noinput", "--email", "Root@example.com")

    assert Person.objects.get(is_superuser=True).organisation.name == "Server operators"
    assert Pages(site).sign_in("root@example.com").get("/admin/").status_code == 200
    with pytest.raises(CommandError, match="already has an account"):
        site.command("createsuperuser", "--noinput", "--email", "root@example.com")
