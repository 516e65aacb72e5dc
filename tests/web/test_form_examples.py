"""What forms say and keep when things change under them. `test_forms.py` tries every form in the same few ways."""

import asyncio
import re
import threading
from unittest import mock
from urllib.parse import urlencode

from django.contrib.sessions.models import Session
from django.db import connection

from agents import identity
from core.tokens import TOKEN
from projects.models import Member, Project
from tests.support.doors import PASSWORD, Pages, in_background, together
from tests.support.filling import form_in, form_on
from tests.support.in_process import loop
from web.models import Submission


def test_reconnect_keeps_its_token_through_a_dropped_first_click_and_stores_none(site, maya, caller):
    from config.asgi import application

    form = form_on(maya.pages, "/agents/planner/", "/reconnect/")
    acting, dropped, reconnect = threading.Event(), threading.Event(), identity.reconnect

    def slowly(**arguments):
        acting.set(), dropped.wait(10)
        return reconnect(**arguments)

    async def first_click():
        messages = [{"type": "http.request", "body": urlencode(form.fields, doseq=True).encode()}]

        async def receive():
            if messages:
                return messages.pop()
            await asyncio.to_thread(acting.wait, 10)
            return {"type": "http.disconnect"}

        cookies = "; ".join(f"{name}={value}" for name, value in maya.pages.http.cookies.items())
        headers = {"host": "127.0.0.1", "cookie": cookies, "content-type": "application/x-www-form-urlencoded"}
        scope = {"type": "http", "method": "POST", "path": "/agents/planner/reconnect/", "query_string": b""}
        scope["headers"] = [(name.encode(), value.encode()) for name, value in headers.items()]
        await application(scope, receive, mock.AsyncMock())

    with mock.patch.object(identity, "reconnect", side_effect=slowly) as acts:
        first = asyncio.run_coroutine_threadsafe(first_click(), loop)
        assert acting.wait(10)
        second = in_background(form.send)
        threading.Timer(0.3, dropped.set).start()
        first.result(30)
        page = second.result(30).text
        assert form.send().text == page and acts.call_count == 1

    token = re.search("sbt_[a-z0-9]+", page)[0]
    assert caller.app.call("whoami", **{"as": token})["name"] == "planner"
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f"SELECT * FROM {table}")
            rows = [bytes(cell) if isinstance(cell, memoryview) else cell for row in cursor.fetchall() for cell in row]
            assert not TOKEN.search(repr(rows)), table
    assert Submission.objects.count() == 1

    Session.objects.all().delete()
    assert form.send().headers["location"] == "/accounts/login/?next=/agents/planner/"


def test_only_a_repeat_is_taken_for_one(maya, omar):
    maya.befriend(omar)
    switch = form_on(maya.pages, "/contacts/", "/auto-answer/")
    for on in (True, False, True):
        switch.send(on=str(on).lower())
        assert maya.all("contacts/")[0]["auto_answer"] is on

    for _ in range(2):  # as a script does, with the cookie's own value
        maya.pages.submit("/apps/", product="codex")
    assert len(maya.all("apps/")) == 2

    adding = form_on(maya.pages, "/apps/")
    first, second = together(adding.send, adding.send)
    assert first.text == second.text and len(maya.all("apps/")) == 3


def test_a_second_click_on_sign_up_or_sign_in_gets_in_whether_or_not_the_first_was_heard(site, maya):
    given = {"name": "Ada", "email": "ada@example.com", "password1": PASSWORD}
    for path, fields in [("signup", given), ("login", {"login": maya.email, "password": PASSWORD})]:
        pages = Pages(site)
        form = form_on(pages, f"/accounts/{path}/")
        before = dict(pages.http.cookies)
        form.send(**fields)
        assert form.send(follow=True, **fields).url.path == "/"
        form.http = site.new_client(cookies=before)
        assert form.send(**fields).headers["location"] == "/" and "sessionid" in [c.name for c in form.http.cookies.jar]


def test_an_agent_that_another_admin_took_off_a_project_stays_off_and_nothing_typed_is_lost(maya, caller, peer):
    members = [{"agent": "planner", "role": "Plans"}, {"agent": "tester", "role": "Tests"}]
    maya.api("POST", "projects/", name="Launch", members=members)
    path = f"/admin/projects/project/{Project.objects.get().id}/change/"
    untouched, edited = form_on(maya.pages, path), form_on(maya.pages, path)
    maya.api("PATCH", "projects/Launch/", members=[{"agent": "tester", "role": "Signs off"}])

    def roles():
        return dict(Member.objects.values_list("agent__name", "role"))

    assert untouched.send(plan="Ship on Friday").status_code == 302
    assert roles() == {"tester": "Signs off"} and Project.objects.get().plan == "Ship on Friday"

    back = edited.send(**{"members-0-role": "Leads"})
    assert "removed while you were editing" in back.text and roles() == {"tester": "Signs off"}
    assert form_in(maya.pages.http, back).send().status_code == 302
    assert roles() == {"tester": "Signs off", "planner": "Leads"}


def test_saving_limits_names_what_keeps_the_old_ones(maya, caller, call):
    maya.set(hourly_line_budget=1)
    caller.say("One"), caller.say("Two"), caller.listen(wait_seconds=0)

    page = form_on(maya.pages, "/settings/").send(follow=True, cap_minutes="5", hourly_line_budget="0").text

    assert "keeps its old limits until it pauses: planner." in page and "is answered: planner." in page
    assert "0 is no limit" in page
    assert "old limits" not in form_on(maya.pages, "/settings/").send(follow=True, name="Maya L").text


def test_time_zones_are_cities_and_an_old_name_is_kept(maya):
    maya.pages.submit("/settings/", name="Maya", time_zone="US/Eastern")
    page = maya.pages.text("/settings/")
    assert re.search(r'"Asia/Kolkata">Kolkata \(UTC\+05:30\)', page) and "Etc/GMT" not in page
    assert form_on(maya.pages, "/settings/")["time_zone"] == "US/Eastern"


def test_a_retired_agent_is_found_with_its_guidance_and_gives_back_what_was_typed(maya, noor, caller):
    maya.set(caller, guidance="Be brief.")
    editing, retiring = form_on(maya.pages, "/agents/planner/"), form_on(maya.pages, "/agents/planner/", "/retire/")
    maya.api("DELETE", "agents/planner/")

    assert 'href="/agents/planner/"' in maya.pages.text("/agents/")
    assert "Be brief." in maya.pages.text("/agents/planner/") and noor.pages.get("/agents/planner/").status_code == 404
    assert "A long draft" in editing.send(guidance="A long draft").text
    assert "retired already" in retiring.send(follow=True).text


def test_contacts_say_what_removing_and_blocking_leave(maya, omar, caller, callee, call):
    maya.befriend(omar)
    assert "Yes, block" in maya.pages.text("/contacts/")
    assert (
        "1 call with their Agents is still open" in form_on(maya.pages, "/contacts/", "/remove/").send(follow=True).text
    )

    caller.hang_up(call_id=call), maya.block(callee)
    refused = form_on(maya.pages, "/calls/new/").send(to=callee.address)
    assert refused.status_code == 400 and "You have blocked the owner of" in refused.text
    assert "your owner has blocked" in caller.place_call(to=callee.address)["message"]
    assert "its owner has to answer" in caller.place_call(to=omar.agent("unknown").address)["message"]
    assert "its owner has to answer" in callee.place_call(to=caller.address)["message"]


def test_a_first_contact_is_not_promised_once_the_link_is_replaced(site, maya):
    pages = Pages(site)
    pages.get(maya.get("me/")["invite_url"])
    form = form_on(pages, "/accounts/signup/")
    maya.pages.submit("/contacts/rotate/")

    back = form.send(name="Ada", email="ada@example.com", password1=PASSWORD)

    assert "has just been replaced" in back.text and "will be your first contact" not in back.text
    assert form_in(pages.http, back).send(password1=PASSWORD).headers["location"] == "/"


def test_a_refusal_reaches_a_person_without_backticks_or_tools(maya, caller):
    ringing = caller.place_call(to="someone@zzzzzzzz.switchboard")["call_id"]
    for response, words in [
        (maya.pages.submit("/agents/planner/message/", text="x" * 20_000), "This has 20,000 characters"),
        (maya.pages.submit("/calls/new/", agent="planner", to="a@b"), "This is not an address."),
        (maya.pages.submit(f"/calls/{ringing}/hang-up/", agent="nobody"), "The Agent names nobody"),
        (maya.pages.submit("/settings/push/", endpoint="nowhere"), "is not at a known push service"),
    ]:
        assert words in response.text and not re.search("`|switchboard_|an artifact", response.text)
