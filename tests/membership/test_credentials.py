"""The list of credentials, and what each way of ending access does to them."""

import re
from functools import partial
from importlib import import_module
from unittest import mock

import pytest
from django.apps import apps
from django.core.management import CommandError

from accounts.models import Person
from accounts.partners import PartnerLink
from agents.installations import add_app
from agents.models import App as AppRow
from config.features import INTEGRATION_CREDENTIALS
from integrations.push.models import PushSubscription
from integrations.slack.models import SlackLink
from integrations.webhooks.models import Webhook
from membership.credentials import BEFORE_EVENTS, WITH_EVENTS
from membership.sign_in.models import Identity
from tests.support.doors import PASSWORD, App, Pages, tool_call
from tests.support.guests import Guest
from tests.support.in_process import parked
from tests.support.providers import by_password, enrol, prove, words
from tests.support.scim import Provider

NEW = {"password1": "another horse battery", "password2": "another horse battery"}

NO_PERSONS_CREDENTIAL = {
    "the organisation's or the server's": "Organisation Domain Partnership Provider Service SlackApp Client",
    "about a person, and opens nothing": "Block Caution Contact Newcomer Prompt Rule ScimUser EmailAddress",
    "the record": "Deletion Delivery File KeptName Line LogEntry Minute PolicyVersion ProjectDecision",
    "a repeat's answer, whose tokens end by themselves": "Submission",
    "part of a kind that is listed": "Binding",
}


def test_every_table_that_could_hold_a_credential_is_on_the_list():
    def could(field):
        is_secret = re.search("token|secret|password|^(digest|hash|code|session_key)$", field.name)
        return is_secret or field.related_model is Person

    tables = {model.__name__ for model in apps.get_models() if any(map(could, model._meta.concrete_fields))}
    listed = {
        table.__name__ for kind in (*BEFORE_EVENTS, *INTEGRATION_CREDENTIALS, *WITH_EVENTS) for table in kind.tables
    }

    assert tables - listed == set(" ".join(NO_PERSONS_CREDENTIAL.values()).split())


def in_admin(admin, action, row):
    path = f"/admin/{row._meta.app_label}/{row._meta.model_name}/"
    return admin.pages.submit(path, action=action, _selected_action=[row.pk], confirmed="")


def row_of(owner):
    return Person.objects.get(email=owner.email)


def start_monitor(chat):
    headers = {"authorization": f"Bearer {chat.token}"}
    return chat.app.site.http.post("/monitor/", json={"action": "start"}, headers=headers)


def reset_page(site, email, mailoutbox):
    visitor = Pages(site)
    visitor.submit("/accounts/password/reset/", email=email)
    return visitor, visitor.get(re.search(r"/accounts/password/reset/key/\S+", mailoutbox[-1].body)[0])


@pytest.fixture
def ada(maya):
    return maya.colleague("Ada Byron", "admin")


@pytest.fixture
def held(site, settings, slack, oidc, maya, ada):
    """Gives Ada one of each kind, and then a function that names those that still work."""
    settings.PRIVATE_HOSTS, chat, scim = ["127.0.0.1"], ada.agent("helper"), Provider(ada)
    prove(maya, "example.com"), oidc.set_up(maya), oidc.sign_in(ada.pages, "ada", ada.email)
    slack.connect(maya), slack.link(ada, "UADA")
    ada.api("POST", "webhooks/", url="http://127.0.0.1/never-sent-to", events=["agent.wake"])
    PushSubscription.objects.create(person=row_of(ada), endpoint="http://127.0.0.1/never-sent-to")
    guest, session, invite_link = Guest(chat), Pages(site).sign_in(ada.email), ada.get("me/")["invite_url"]
    agents_file = chat.file(id=chat.upload("notes.txt", b"Notes"))["download_url"]
    ada.api("POST", "partners/")
    inviting = partial(ada.pages.submit, "/admin/accounts/invitation/add/", addresses="tom@example.org", role="admin")
    sent = inviting(send=re.search('name="send" value="(.*?)"', words(inviting()))[1])
    invitation = re.search(r"/join/\w+/", sent.text)[0]

    def working():
        replies = {
            "session": session.get("/api/v1/me/"),
            "API token": ada.request("GET", "me/"),
            "App": chat.app.post(tool_call("rules", {})),
            "Agent token": site.http.get("/monitor/", headers={"authorization": f"Bearer {chat.token}"}),
            "file URL": site.http.get(agents_file),
            "guest": guest.card(),
            "invite link": Pages(site).get(invite_link),
            "invitation": Pages(site).get(invitation),
            "SCIM token": scim.send("GET", "Users"),
        }
        tables = (Webhook, PushSubscription, SlackLink, Identity, PartnerLink)
        rows = {table.__name__ for table in tables if table.objects.exists()}
        return rows | {name for name, reply in replies.items() if reply.status_code == 200}

    working.at_first, working.chat = working(), chat
    assert len(working.at_first) == 14
    return working


@pytest.mark.parametrize("door", ["mail", "command", "settings"])
def test_a_reset_ends_every_credential_and_says_so(site, settings, mailoutbox, ada, held, door):
    listening = parked(held.chat)

    if door == "mail":
        settings.EMAIL_IS_SET_UP = True
        visitor, page = reset_page(site, ada.email, mailoutbox)
        assert "A reset ends every other way into this account" in page.text
        said = visitor.submit(page.url.path, **NEW).text
    elif door == "command":
        with mock.patch("getpass.getpass", return_value=NEW["password1"]):
            said = site.command("changepassword", ada.email)
    else:
        said = ada.pages.submit("/accounts/password/change/", oldpassword=PASSWORD, end_tokens="on", **NEW).text

    assert held() == set() and listening.exception(5)
    assert "webhooks, Agent tokens, Apps and their sign-ins, API tokens, the SCIM token." in said
    again = Pages(site)
    again.submit("/accounts/login/", login=ada.email, password=NEW["password1"])
    assert "Its token ended" in again.text("/agents/helper/")
    assert again.get("/api/v1/agents/helper/").json()["answers"] == "on_request"
    url = re.search(r"/mcp/t/sba_\w+/sbt_\w+", again.submit("/agents/helper/reconnect/").text)[0]
    assert App(site, "", path=url).call("whoami")["name"] == "helper"
    assert "ended all the Apps, tokens and links of Ada Byron" in again.text("/audit/events/")
    site.command("verify_record")


def test_only_links_and_sessions_stay_ended_after_a_deactivation_and_off_boarding_ends_the_rest(maya, ada, held):
    in_admin(maya, "deactivate", row_of(ada)), in_admin(maya, "reactivate", row_of(ada))
    assert held.at_first - held() == {"session", "invitation", "PartnerLink"}

    in_admin(maya, "off_board", row_of(ada))
    assert held() == {"Identity", "SCIM token"}


def test_an_admins_links_do_not_come_back_with_the_role(maya, ada, held):
    for role in ("member", "admin"):
        maya.pages.submit(f"/admin/accounts/person/{row_of(ada).id}/change/", role=role)

    assert held.at_first - held() == {"invitation", "PartnerLink"}


def test_a_browser_that_a_new_password_signs_out_is_no_longer_notified(ada, held):
    done = ada.pages.submit("/accounts/password/change/", oldpassword=PASSWORD, **NEW)

    assert done.url.path == "/settings/" and "sessions in other browsers, browser notifications." in done.text
    assert held.at_first - held() == {"session", "PushSubscription"}


def test_resetting_two_factor_signs_the_lost_phone_out(site, maya, ada, held):
    enrol(ada.pages)

    in_admin(maya, "reset_two_factor", row_of(ada))

    assert held.at_first - held() == {"session", "PushSubscription"}
    assert by_password(site, ada.email).get("/api/v1/me/").status_code == 200


def test_a_token_that_was_being_made_during_a_reset_is_not_given(site, maya):
    def reset_meanwhile(**fields):
        with mock.patch("getpass.getpass", return_value=PASSWORD):
            site.command("changepassword", maya.email)
        return add_app(**fields)

    with mock.patch("web.agents.api.add_app", reset_meanwhile):
        assert maya.request("POST", "apps/", {"name": "Late"}).status_code == 503

    assert not AppRow.objects.exists()


def test_a_strangers_two_factor_does_not_cost_the_owner_their_address(site, settings, mailoutbox):
    settings.EMAIL_IS_SET_UP, stranger = True, Pages(site)
    stranger.submit("/accounts/signup/", name="Not Ada", email="ada@example.com", password1=PASSWORD)
    enrol(stranger)

    visitor, page = reset_page(site, "ada@example.com", mailoutbox)
    visitor.submit(page.url.path, **NEW)

    signing_in = visitor.submit("/accounts/login/", login="ada@example.com", password=NEW["password1"])
    assert signing_in.url.path == "/accounts/2fa/authenticate/" and stranger.get("/api/v1/me/").status_code == 401
    visitor, page = reset_page(site, "ada@example.com", mailoutbox)
    assert "Your address is free" in visitor.submit(page.url.path, free="1").text


def test_a_first_password_or_a_refused_one_ends_nothing(site, maya):
    for typed, cause in [(["one horse battery", "two horse battery"], "differ"), (["short"] * 2, "too short")]:
        with mock.patch("getpass.getpass", side_effect=typed), pytest.raises(CommandError, match=cause):
            site.command("changepassword", maya.email)
    Person.objects.update(password="!")  # as `add_person` leaves it without --password-stdin

    with mock.patch("getpass.getpass", return_value=PASSWORD):
        assert "ended" not in site.command("changepassword", maya.email)

    assert maya.request("GET", "me/").status_code == maya.pages.get("/api/v1/me/").status_code == 200


@pytest.mark.parametrize("url", ["given", "put together"])
@pytest.mark.parametrize("door", ["api", "page", "admin"])
def test_revoking_an_app_ends_the_agent_token_in_its_url(site, maya, caller, door, url):
    if url == "given":
        caller.token = maya.api("POST", "agents/planner/reconnect/")["token"]
    else:
        second = maya.add_app()
        caller.through(second).whoami()
        App(site, second.token, path=f"{second.path}/{caller.token}").call("whoami")
    leaked = AppRow.objects.latest("id")
    assert caller.whoami() and start_monitor(caller).status_code == 200

    if door == "api":
        maya.api("DELETE", f"apps/{leaked.public_id}/")
    elif door == "page":
        assert '<a href="/agents/planner/">planner</a>' in maya.pages.submit(f"/apps/{leaked.public_id}/revoke/").text
    else:
        in_admin(maya, "revoke", leaked)

    assert start_monitor(caller).status_code == 401 and caller.call("whoami")["status"] == "question"


def test_a_chats_token_starts_no_monitor_once_its_last_app_is_revoked(maya, caller):
    elsewhere = caller.in_new_chat(maya.add_app())

    maya.api("DELETE", f"apps/{caller.app.id}/")
    assert elsewhere.whoami() and start_monitor(caller).status_code == 200

    maya.api("DELETE", f"apps/{elsewhere.app.id}/")
    assert start_monitor(caller).status_code == 401
    assert caller.in_new_chat(maya.add_app()).name == "planner"


@pytest.mark.parametrize("scim_first", [False, True])
def test_only_an_admin_undoes_an_admins_deactivation(maya, noor, scim_first):
    scim = Provider(maya)
    user = scim.user(noor.email)
    if scim_first:
        scim.replace(user, active=False)
    assert "Deactivated: Noor Haddad" in in_admin(maya, "deactivate", row_of(noor)).text

    scim.replace(user, active=False)
    for reply in (scim.put(user, active=True, displayName="Noor Quist"), scim.replace(user, active=True)):
        assert (reply.status_code, reply.json()["active"], reply.json()["displayName"]) == (200, False, "Noor Quist")
    assert noor.request("GET", "me/").status_code == 401

    in_admin(maya, "reactivate", row_of(noor))
    assert noor.request("GET", "me/").status_code == 200
    assert [scim.replace(user, active=each).json()["active"] for each in (False, True)] == [False, True]


@pytest.mark.parametrize("action", ["deactivate", "off_board"])
def test_scim_does_not_bring_back_as_a_new_user_someone_whom_an_admin_shut_out(maya, noor, action):
    scim = Provider(maya)
    user = scim.user(noor.email)
    in_admin(maya, action, row_of(noor))
    scim.send("DELETE", f"Users/{user['id']}")

    again = scim.create(noor.email, active=True)

    assert not again["active"] and not scim.replace(again, active=True).json()["active"]
    in_admin(maya, "reactivate", row_of(noor))
    assert scim.user(noor.email)["active"]


def test_an_upgrade_reads_from_the_record_whom_an_admin_shut_out(maya, noor, ada):
    scim, tom = Provider(maya), maya.colleague("Tom Berg")
    scim.replace(scim.user(ada.email), active=False)
    in_admin(maya, "deactivate", row_of(noor)), in_admin(maya, "off_board", row_of(tom))
    Person.objects.update(deactivated_by_admin=False)

    import_module("accounts.migrations.0014_ended_access").fill(apps, None)

    assert set(Person.objects.filter(deactivated_by_admin=True)) == {row_of(noor), row_of(tom)}
