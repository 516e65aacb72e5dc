"""The device flow, and Agents that should always answer."""

import pytest

from config.tasks import send_messages, watch_agents


def begin(site):
    return site.http.post("/identity/o/api/device/code", data={"client_id": "swb", "machine": "<b>box</b>"}).json()


def poll(site, begun):
    grant = {"client_id": "swb", "grant_type": "urn:ietf:params:oauth:grant-type:device_code"}
    return site.http.post("/identity/o/api/token", data=grant | {"device_code": begun["device_code"]}).json()


def post(site, token, path, action, **fields):
    return site.http.post(path, json={"action": action, **fields}, headers={"authorization": f"Bearer {token}"})


def test_a_code_serves_once_and_gives_only_an_agents_token(site, maya, omar):
    begun = begin(site)
    link = begun["verification_uri_complete"]
    page = maya.pages.text(link)
    assert "&lt;b&gt;box" in page and "If someone sent you" in page
    assert poll(site, begun)["error"] == "authorization_pending"
    maya.pages.submit(link, name="laptop")
    assert omar.pages.submit(link, name="thief").status_code == 400
    token = poll(site, begun)["access_token"]
    assert poll(site, begun)["error"] == "invalid_grant"
    assert site.http.get("/api/v1/me/", headers={"authorization": f"Bearer {token}"}).status_code == 401
    assert site.http.get("/host/", headers={"authorization": f"Bearer {token}"}).json()["name"] == "laptop"


def test_picking_an_agent_disconnects_its_chats(site, maya, caller):
    begun = begin(site)
    maya.pages.submit(begun["verification_uri_complete"], agent="planner")
    assert poll(site, begun)["address"] == caller.address
    assert "name" not in caller.call("whoami")


def test_a_code_can_be_refused_expires_and_cannot_be_guessed_at_speed(site, maya, clock):
    refused, late = begin(site), begin(site)
    maya.pages.submit(refused["verification_uri_complete"], refuse="")
    assert poll(site, refused)["error"] == "access_denied"
    assert any("too many codes" in maya.pages.get("/device/?code=BBBB-BBBB").text for _ in range(45))
    clock.skip(hours=1)
    assert poll(site, late)["error"] == "expired_token" and maya.all("agents/") == []


@pytest.fixture
def token(site, maya):
    made = maya.api("POST", "agents/", name="desk", always_on=True)
    assert post(site, made["token"], "/monitor/", "start", lease="a" * 16).status_code == 200
    return made["token"]


def test_it_has_no_deadline_and_its_owner_is_told_once_that_it_is_down_and_once_that_it_is_back(
    site, mail, maya, peer, clock, token
):
    assert [each["always_on"] for each in peer.list_agents(query="desk")["agents"]] == [True]
    mail.start()
    for _ in range(4):
        clock.pass_(hours=6), watch_agents(), send_messages()
    assert "desk is down" in maya.pages.text("/")
    assert [each["agent"] for each in maya.get("digest/")["agents_down"]] == ["desk"]
    assert post(site, token, "/host/", "beat", lease="a" * 16).status_code == 200
    watch_agents(), watch_agents(), send_messages()
    assert "desk is down" not in maya.pages.text("/")
    down, back = (each["Subject"] for each in mail.received)
    assert "desk is down" in down and "desk is back" in back
