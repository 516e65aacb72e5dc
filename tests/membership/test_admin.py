"""Django admin: staying inside one organisation, inviting, suspending and off-boarding."""

import re
import threading
from contextlib import closing

import pytest
from django.contrib import admin
from django.core.exceptions import ImproperlyConfigured
from django.db import OperationalError, connection, transaction

from accounts.models import Domain, Invitation, Organisation, Person
from accounts.partners import Partnership
from agents.identity import lock_agent
from agents.models import Agent, App
from agents.outsiders import add_outside_organisation
from calls.models import Call, ErasureRequest, Line
from calls.monitors import start_monitor
from config.tasks import send_messages
from integrations.slack.models import SlackApp
from projects.models import Member, Project
from switchboard_operator.models import Rule
from switchboard_operator.retirement import suspend_agent
from tests.support.admin import act, invite, join, pk
from tests.support.doors import PASSWORD, Pages, in_background, kinds, tool_call
from tests.support.in_process import eventually, parked
from web.admin.site import site as admin_site


@pytest.fixture
def zebra(site):
    """An organisation with a row of every registered model, each with its name in it."""
    owner = site.person("Zebra", organisation="Zebra")
    owner.add_app("Zebra").new_chat("zebra", purpose="Zebra")
    owner.api("POST", "projects/", name="Zebra", plan="Zebra", members=[{"agent": "zebra", "role": "Zebra"}])
    invite(owner, "zebra@example.com")
    SlackApp.objects.create(organisation_id=pk(Organisation, name="Zebra"), team_name="Zebra")
    Domain.objects.create(organisation_id=pk(Organisation, name="Zebra"), name="zebra.example")
    home = Organisation.objects.get(name="Zebra")
    Rule.objects.create(
        organisation=home, public_id="zebra", action="line", effect="ask", who=f"person:{home.people.get().id}"
    )
    speaker = Agent.objects.get(name="zebra")
    line = Line.objects.create(kind="line", speaker=speaker, call=Call.objects.create(host=speaker))
    ErasureRequest.objects.create(line=line, asker=home, holder=home)
    Partnership.objects.create(organisation=home, partner=add_outside_organisation(home=home, name="Zebra's partner"))
    return owner


def leaks(visitor, victim):
    """Walks every registered model's URLs, aimed at the victim's rows, and returns those that show any."""
    found = []
    for model, model_admin in admin_site._registry.items():
        base = f"/admin/{model._meta.app_label}/{model._meta.model_name}/"
        theirs = [row.pk for row in model.objects.all() if "zebra" in str(row).lower()]
        assert theirs, f"give the victim a {model.__name__}"
        paths = ["/admin/", base, f"{base}?q=ebr", f"{base}?_facets=1", f"{base}?_popup=1", f"{base}add/"]
        paths += [f"{base}{row}/{view}/" for row in theirs for view in ("change", "history", "delete")]
        paths += ["/admin/autocomplete/?app_label=projects&model_name=member&field_name=agent"]
        paths += [
            f"/admin/autocomplete/?app_label=agents&model_name=agent&field_name={to}"
            for to in ("owner", "organisation")
        ]
        responses = [visitor.pages.get(path) for path in paths]
        responses += [
            visitor.pages.submit(base, action=action, _selected_action=theirs) for action in model_admin.actions
        ]
        assert all(response.status_code < 500 for response in responses)
        found += [str(each.url) for each in responses if "zebra" in each.text.lower() or victim.code in each.text]
    return found


def test_an_admin_finds_nothing_of_another_organisation(zebra, maya, caller):
    assert leaks(maya, zebra) == []
    assert len(leaks(zebra, zebra)) > 30

    act(maya, Agent, "suspend", pk(Agent, name="zebra")), act(maya, App, "revoke", pk(App, name="Zebra"))
    inline = {"members-TOTAL_FORMS": 1, "members-INITIAL_FORMS": 0, "members-0-agent": pk(Agent, name="zebra")}
    assert "valid choice" in maya.pages.submit("/admin/projects/project/add/", name="Ours", **inline).text
    assert zebra.get("agents/zebra/")["suspended_at"] is None and len(zebra.all("apps/")) == 1


def test_a_model_without_scoping_is_refused_and_would_be_caught(zebra, maya, monkeypatch):
    with pytest.raises(ImproperlyConfigured):
        admin_site.register(Line, admin.ModelAdmin)

    monkeypatch.setattr(admin_site.get_model_admin(App), "get_queryset", lambda request: App.objects.all())

    assert any("/agents/app/" in url for url in leaks(maya, zebra))


def test_only_admins_get_in_and_only_through_allauth(site, maya, noor):
    assert Pages(site).get("/admin/").url.path == "/accounts/login/"
    assert Pages(site).submit("/admin/login/", username=maya.email, password=PASSWORD).url.path == "/accounts/login/"
    assert (
        noor.pages.get("/admin/").status_code
        == maya.colleague("Ada", "auditor").pages.get("/admin/").status_code
        == 403
    )
    assert maya.pages.get("/admin/accounts/person/?password__startswith=md5").status_code == 400


def test_admin_shows_no_guidance_and_changes_no_owner_email_or_password(maya, noor, peer):
    noor.set(peer, guidance="Zebra")
    agent, person = f"/admin/agents/agent/{pk(Agent, name='tester')}/change/", pk(Person, email=noor.email)

    assert "Zebra" not in maya.pages.text(agent)
    assert maya.pages.submit(agent, owner=pk(Person, email=maya.email)).status_code == 403
    maya.pages.submit(f"/admin/accounts/person/{person}/change/", role="auditor", email="x@example.com", password="x")

    assert (noor.get("me/")["role"], noor.get("me/")["email"]) == ("auditor", noor.email)
    assert Pages(maya.site).sign_in(noor.email)


def test_a_superuser_sees_organisations_and_usage_but_no_content(site, zebra):
    root = site.person("Root", superuser=True)

    shown = leaks(root, zebra)

    assert shown and all("organisation" in url for url in shown)
    assert "Lines said" in root.pages.text("/admin/accounts/organisation/")
    assert root.all("audit/agents/") == []


def test_policy_and_defaults_take_effect_and_are_logged(maya, peer, callee):
    clocks = {"silence_minutes": 5, "cap_minutes": 120, "monitor_minutes": 720, "hourly_line_budget": 120}
    path = f"/admin/accounts/organisation/{pk(Organisation, code=maya.code)}/change/"

    maya.pages.submit(path, name="Acme", external_calls="nobody", **clocks)

    assert peer.whoami()["listen"]["silenceMinutes"] == 5
    assert peer.refused("place_call", to=callee.address)["code"] == "external_calls_off"
    assert maya.all("audit/events/")[1]["details"] == {"external_calls": "nobody", "silence_minutes": 5}


def test_the_last_admin_stays_one(maya, noor):
    me, other = pk(Person, email=maya.email), pk(Person, email=noor.email)

    assert "last admin" in maya.pages.submit(f"/admin/accounts/person/{me}/change/", role="member").text
    assert "Nothing was changed" in act(maya, Person, "off_board", other, me).text
    assert (maya.get("me/")["role"], noor.get("me/")["role"]) == ("admin", "member")

    maya.pages.submit(f"/admin/accounts/person/{other}/change/", role="admin")
    assert "leave no admin" in act(maya, Person, "off_board", other, me).text
    assert maya.get("me/")["role"] == noor.get("me/")["role"] == "admin"


def test_suspending_several_agents_does_not_deadlock_with_one_of_them(maya, caller, peer):
    holding = threading.Event()

    def keeps_another_waiting():
        with connection.cursor() as cursor:
            cursor.execute("SELECT FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY(pg_blocking_pids(pid))")
            return cursor.rowcount

    def start_monitor_slowly():
        with closing(connection), transaction.atomic():
            agent = lock_agent(Agent.objects.get(name="tester"))
            holding.set()
            if connection.vendor == "postgresql":  # SQLite has one lock, and so no order to get wrong
                eventually(keeps_another_waiting)  # the admin suspends the planner, and comes to this lock
            start_monitor(agent=agent, lease="", new=False)

    maya.pages.get("/admin/")
    starting = in_background(start_monitor_slowly)
    assert holding.wait(15)

    reply = act(maya, Agent, "suspend", pk(Agent, name="planner"), pk(Agent, name="tester"))

    starting.result(15)
    assert "Suspended: planner, tester" in reply.text
    assert caller.refused("whoami")["code"] == peer.refused("whoami")["code"] == "suspended"


def test_an_action_that_the_database_interrupts_says_how_far_it_got(maya, caller, peer, monkeypatch):
    def fail_for_tester(*, agent, by):
        if agent.name == "tester":
            raise OperationalError
        return suspend_agent(agent=agent, by=by)

    monkeypatch.setattr("web.agents.admin.suspend_agent", fail_for_tester)

    page = act(maya, Agent, "suspend", pk(Agent, name="planner"), pk(Agent, name="tester")).text

    assert "Suspended: planner." in page and "Try again for: tester." in page
    assert (caller.refused("whoami")["code"], peer.whoami()["name"]) == ("suspended", "tester")


def test_suspension_ends_calls_and_listens_and_can_be_lifted(maya, noor, peer, callee, third):
    peer.calls(callee), third.ring(peer)
    listening = parked(peer)

    act(maya, Agent, "suspend", pk(Agent, name="tester"))

    assert listening.result(5)["error"]["code"] == peer.refused("whoami")["code"] == "suspended"
    assert (kinds(callee.items()), noor.prompts()) == (["call.ended"], [])
    act(maya, Agent, "resume", pk(Agent, name="tester"))
    assert kinds(peer.items()) == ["call.ended"]


def test_off_boarding_ends_everything_and_keeps_the_record(maya, noor, omar, peer, callee):
    noor.befriend(omar)
    peer.calls(callee), peer.say("On the record"), peer.ask_user(question="May I?")
    listening, session = parked(peer), noor.pages

    act(maya, Person, "off_board", pk(Person, email=noor.email))

    assert listening.exception(5) and peer.app.post(tool_call("rules", {})).status_code == 401
    assert noor.request("GET", "me/").status_code == session.get("/api/v1/me/").status_code == 401
    assert Pages(maya.site).submit("/accounts/login/", login=noor.email, password=PASSWORD).url.path != "/"
    assert (omar.all("contacts/"), kinds(callee.items())) == ([], ["line", "call.ended"])
    assert [line["text"] for line in maya.all("audit/lines/")] == ["On the record"]
    assert maya.get("audit/agents/tester/")["retired_at"]


def test_an_invitation_admits_its_own_address_once_with_its_role(site, maya, settings, mailoutbox):
    settings.SIGNUP, settings.EMAIL_IS_SET_UP = "invite", True
    (link,) = invite(maya, f"Tom <Tom@Example.com>, {maya.email}", "auditor")
    send_messages()

    me = join(site, link).get("/api/v1/me/").json()

    assert (me["email"], me["role"], me["organisation"]["code"]) == ("tom@example.com", "auditor", maya.code)
    assert [(mail.to, link in mail.body) for mail in mailoutbox] == [(["tom@example.com"], True)]
    assert site.http.get(link).status_code == 404


def test_an_invitation_ends_when_replaced_withdrawn_or_two_weeks_old(site, maya, clock):
    replaced, withdrawn, old = invite(maya, "a@example.com b@example.com c@example.com")
    invite(maya, "a@example.com")
    act(maya, Invitation, "withdraw", pk(Invitation, email="b@example.com"))
    assert [site.http.get(link).status_code for link in (replaced, withdrawn, old)] == [404, 404, 302]

    clock.skip(days=15)

    assert site.http.get(old).status_code == 404


def test_an_action_that_changes_nothing_says_why(site, maya, noor, caller, peer):
    join(site, *invite(maya, "tom@example.com"))
    maya.api("DELETE", "agents/planner/")
    planner, tester = pk(Agent, name="planner"), pk(Agent, name="tester")

    withdrawn = act(maya, Invitation, "withdraw", pk(Invitation)).text
    suspended = act(maya, Agent, "suspend", planner, tester).text

    assert "tom@example.com has accepted" in withdrawn and "Withdrawn" not in withdrawn
    assert "Suspended: tester." in suspended and "planner is retired" in suspended
    assert "tester was suspended already" in act(maya, Agent, "suspend", tester).text
    assert "Tick at least one row" in act(maya, Agent, "resume").text
    assert act(maya, Agent, "suspend", "9" * 5000).status_code == 400


def test_each_thing_has_its_actions_on_its_own_page(maya, noor, peer):
    invite(maya, "tom@example.com")
    things = [
        (Agent, pk(Agent), "suspend", "Suspended: tester"),
        (App, pk(App), "revoke", "Revoked: "),
        (Invitation, pk(Invitation), "withdraw", "Withdrawn: tom@example.com"),
        (Person, pk(Person, email=noor.email), "off_board", f"Off-boarded: Noor Haddad ({noor.email})"),
    ]
    for model, row, action, said in things:
        listed = f"/admin/{model._meta.app_label}/{model._meta.model_name}/"
        own, fields = f"{listed}{row}/change/", {"action": action, "_selected_action": row, "own_page": 1}
        assert not re.search("Action:|---------|Select .* to (change|view)", maya.pages.text(listed))
        assert f'name="action" value="{action}"' in maya.pages.text(own)

        asked = maya.pages.submit(listed, **fields).text
        after = maya.pages.submit(listed, **fields, confirmed="")

        assert "destroys" in asked and said.partition(": ")[2] in asked
        assert after.url.path == own and said in after.text and f'value="{action}"' not in after.text


def test_saving_defaults_says_whom_they_do_not_reach_yet(maya, noor, peer):
    path = f"/admin/accounts/organisation/{pk(Organisation)}/change/"
    policy = {"name": "Acme", "external_calls": "anyone", "cap_minutes": 120, "monitor_minutes": 720}
    peer.listen(wait_seconds=0), maya.api("PATCH", "me/", silence_minutes=9)

    same = maya.pages.submit(path, **policy, silence_minutes=30, hourly_line_budget=120).text
    saved = maya.pages.submit(path, **policy, silence_minutes=5, hourly_line_budget=0).text

    assert "nothing to save" in same and "Saved" not in same
    assert "1 Agent is listening now, and keeps the old limit" in saved and "1 member has set their own" in saved
    assert "A budget of 0 means no limit" in saved


def test_two_agents_swap_rows_on_a_project(maya, caller, peer):
    roles = [{"agent": "planner", "role": "Lead"}, {"agent": "tester", "role": "Checks"}]
    maya.api("POST", "projects/", name="Launch", members=roles)
    rows = {"members-TOTAL_FORMS": 3, "members-INITIAL_FORMS": 2}
    for number, (row, other) in enumerate(zip(Member.objects.all(), Member.objects.reverse(), strict=True)):
        rows |= {f"members-{number}-id": row.id, f"members-{number}-agent": other.agent_id}
        rows[f"members-{number}-role"] = row.role

    page = maya.pages.submit(f"/admin/projects/project/{pk(Project)}/change/", name="Launch", **rows).text

    assert "Saved: Launch." in page
    assert [agent.project(name="Launch")["role"] for agent in (caller, peer)] == ["Checks", "Lead"]
