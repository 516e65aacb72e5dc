"""Deactivating and reactivating a member by hand, and inviting an off-boarded address again."""

from accounts.models import Event, Person
from agents.models import Agent
from calls.verification.agents import verify_agents
from config.tasks import send_messages
from integrations.webhooks.models import live_webhooks
from tests.support.admin import act, invite, join, pk
from tests.support.doors import PASSWORD, Pages, kinds, tool_call
from tests.support.in_process import parked
from tests.support.oauth import Flow, status_with
from tests.support.slack import buttons_of, latest

MEMBERS = "/admin/accounts/person/"


def test_deactivation_stops_every_credential_and_reactivation_restores_all_but_sessions(
    site, settings, maya, noor, peer, callee
):
    settings.PRIVATE_HOSTS = ["127.0.0.1"]
    noor.api("POST", "webhooks/", url="http://127.0.0.1/never-sent-to", events=["prompt.opened"])
    flow, unused_session = Flow(noor), Pages(site).sign_in(noor.email)
    oauth, her = flow.tokens(), pk(Person, email=noor.email)
    link = peer.file(id=peer.upload("notes.txt", b"Notes"))["download_url"]
    peer.calls(callee)
    listening = parked(peer)

    def statuses():
        return [
            noor.request("GET", "me/").status_code,
            peer.app.post(tool_call("rules", {})).status_code,
            status_with(site, oauth["access_token"]),
            site.http.get("/monitor/", headers={"authorization": f"Bearer {peer.token}"}).status_code,
            site.http.get(link).status_code,
        ]

    assert "Deactivated: Noor Haddad" in act(maya, Person, "deactivate", her).text

    assert listening.exception(5) and statuses() == [401, 401, 401, 403, 403]
    assert noor.pages.get("/api/v1/me/").status_code == 401 and "error" in flow.refresh(oauth)
    assert "deactivated" in Pages(site).submit("/accounts/login/", login=noor.email, password=PASSWORD).text
    assert kinds(callee.items()) == ["call.ended"] and not live_webhooks().exists()
    assert noor.email in maya.pages.text(f"{MEMBERS}?state=deactivated")
    assert noor.email not in maya.pages.text(f"{MEMBERS}?state=off-boarded")

    act(maya, Person, "reactivate", her)

    assert statuses() == [200] * 5 and live_webhooks().exists()
    assert status_with(site, flow.refresh(oauth)["access_token"]) == 200
    assert unused_session.get("/api/v1/me/").status_code == 401
    assert Pages(site).sign_in(noor.email).get("/api/v1/me/").status_code == 200
    assert "Maya Lindqvist reactivated Noor Haddad." in maya.pages.text("/audit/events/")


def test_reactivation_lifts_only_the_suspensions_that_deactivation_made(maya, noor, peer):
    before, meanwhile, her = noor.agent("before"), noor.agent("meanwhile"), pk(Person, email=noor.email)
    act(maya, Agent, "suspend", pk(Agent, name="before"))
    act(maya, Person, "deactivate", her)

    act(maya, Agent, "suspend", pk(Agent, name="meanwhile"))
    assert "Reactivate them under Members" in act(maya, Agent, "resume", pk(Agent, name="tester")).text
    act(maya, Person, "reactivate", her)

    assert peer.whoami()["name"] == "tester"
    assert before.refused("check")["code"] == meanwhile.refused("check")["code"] == "suspended"


def test_a_deactivated_persons_click_in_slack_decides_nothing(slack, maya, noor, peer, callee):
    slack.connect(maya), slack.link(noor, "UNOOR")
    callee.ring(peer), send_messages()
    answer = buttons_of(latest(slack))["Answer"]

    act(maya, Person, "deactivate", pk(Person, email=noor.email))

    assert slack.click(noor, answer, "UNOOR").status_code == 404


def test_the_last_admin_stays_and_off_boarding_is_final(maya, noor, peer):
    me, her = pk(Person, email=maya.email), pk(Person, email=noor.email)
    assert "is the last admin" in act(maya, Person, "deactivate", her, me).text
    assert noor.request("GET", "me/").status_code == 200

    for action in ("deactivate", "off_board"):
        act(maya, Person, action, her)

    assert "invite them again" in act(maya, Person, "reactivate", her).text
    assert maya.get("audit/agents/tester/")["retired_at"] and noor.request("GET", "me/").status_code == 401


def test_an_off_boarded_address_is_invited_again_and_the_old_record_stays(site, maya, noor, peer, callee):
    peer.calls(callee), peer.say("On the record")
    her = pk(Person, email=noor.email)
    act(maya, Person, "deactivate", her)
    preview = maya.pages.submit("/admin/accounts/invitation/add/", addresses=noor.email, role="member").text
    assert "Left out: deactivated" in preview
    act(maya, Person, "off_board", her)

    (link,) = invite(maya, noor.email)
    join(site, link, "Noor Again")

    session = Pages(site).sign_in(noor.email)
    assert session.get("/api/v1/me/").json()["name"] == "Noor Again"
    assert session.get("/api/v1/agents/").json()["results"] == [] and noor.request("GET", "me/").status_code == 401
    assert [line["text"] for line in maya.all("audit/lines/")] == ["On the record"]
    assert ".invalid" not in maya.pages.text(MEMBERS)
    assert "tester" in maya.pages.text("/audit/events/?person=Haddad")  # her email now names the newcomer
    site.command("verify_record")
    # The first release's events name an Agent's owner only by the email that added its App.
    Event.objects.filter(kind="agent.created").update(seal_version=1)
    assert list(verify_agents(Person.objects.get(id=her).organisation)) == []
