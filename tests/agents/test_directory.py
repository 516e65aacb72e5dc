"""Finding Agents, people and calls; contacts and invite links."""

import pytest

from tests.support.doors import PASSWORD, Pages


def names(reply, key="agents"):
    return [each["name"] for each in reply[key]]


def test_an_agent_sees_colleagues_contacts_and_companions_less_the_unlisted(
    caller, peer, callee, third, maya, noor, priya
):
    hidden = noor.agent("hidden")
    noor.set(hidden, listed=False)
    maya.befriend(priya)
    assert names(caller.list_agents()) == ["designer", "tester"]

    caller.calls(callee), caller.calls(hidden)

    assert {each["name"]: each["on_a_call_with_you"] for each in caller.list_agents()["agents"]} == {
        "builder": True,
        "designer": False,
        "hidden": True,
        "tester": False,
    }
    assert names(peer.list_agents()) == ["planner"]  # a contact is one person's, not the organisation's


def test_every_tool_shows_an_agent_in_one_shape(caller, peer):
    call = caller.calls(peer)
    shape = {
        "name": "tester",
        "address": peer.address,
        "owner": "Noor Haddad",
        "purpose": "Tests releases",
        "answers": "on_request",
        "always_on": False,
        "on_a_call_with_you": True,
    }

    assert caller.list_agents()["agents"] == caller.list_people(query="noor")["people"][0]["agents"] == [shape]
    assert caller.find_agent(name="tester")["agent"] == caller.get_call(call_id=call)["parties"][1] == shape
    assert caller.find_call()["calls"][0]["with"] == [shape]


@pytest.mark.parametrize(
    "query, found",
    [
        ("ZOE", ["zoe"]),
        ("Zoé's agent", ["helper", "helper-two", "zoe"]),
        ("zoe martin", ["helper", "helper-two"]),
        ("helper", ["helper"]),
        ("Zoé’s helper two", ["helper-two"]),
        ("`Noor`.", ["zoe"]),
        ("Hadd", ["zoe"]),
    ],
)
def test_find_agent_ignores_case_and_accents_and_prefers_an_exact_name(caller, maya, noor, query, found):
    zoe = maya.colleague("Zoé Martin")
    zoe.agent("helper"), zoe.agent("helper-two"), noor.agent("zoe")

    reply = caller.find_agent(name=query)

    assert [each["name"] for each in reply.get("candidates") or [reply["agent"]]] == found
    assert ("agent" in reply) == (len(found) == 1)


def test_find_agent_takes_an_address_but_not_a_strangers(caller, peer, callee):
    assert caller.find_agent(name=peer.address.upper())["agent"]["name"] == "tester"
    assert caller.refused("find_agent", name=callee.address) == caller.refused(
        "find_agent", name="a@zzzzzzzz.switchboard"
    )


def test_a_long_directory_comes_in_pages(caller, maya):
    owners = [maya.colleague(f"Person {letter}") for letter in "ABC"]
    apps = [owner.add_app() for owner in owners]
    made = [apps[n % 3].new_chat(f"agent-{n:02}", purpose="x" * 200).name for n in range(90)]

    for tool, key in [("list_agents", "agents"), ("list_people", "people")]:
        pages = [caller.call(tool)]
        while pages[-1]["more"]:
            pages.append(caller.call(tool, after=pages[-1]["next"]))
        listed = [name for page in pages for name in names(page, key)]
        assert len(pages) > 1
        assert listed == (made if key == "agents" else [maya.name, *(owner.name for owner in owners)])


def test_find_call_filters_and_searches_newest_first(caller, callee, third, peer):
    ended = caller.calls(callee, title="Budget review")
    caller.hang_up(call_id=ended)
    open_ = caller.calls(third)
    third.say("The Café budget is 100%")
    ringing = caller.ring(peer)

    def found(**filters):
        return [each["call_id"] for each in caller.find_call(**filters)["calls"]]

    assert found() == [ringing, open_, ended]
    assert (found(query="BUDGET"), found(query="CAFÉ"), found(query="1%")) == ([open_, ended], [open_], [])
    assert [found(status=status) for status in ("ringing", "connected", "ended")] == [[ringing], [open_], [ended]]
    assert [found(**{"with": name}) for name in ("omar", third.address, "tester")] == [[ended], [open_], [ringing]]
    assert found(after=open_) == [ended]


def test_an_invite_link_makes_a_mutual_removable_contact(caller, callee, maya, omar):
    link = caller.list_people()["invite_url"]
    omar.pages.text(link)
    assert maya.all("contacts/") == []

    omar.pages.submit(link), omar.pages.submit(link)

    assert (names(caller.list_agents()), names(callee.list_agents())) == (["builder"], ["planner"])
    (contact,) = omar.all("contacts/")
    omar.api("DELETE", f"contacts/{contact['id']}/")
    assert maya.all("contacts/") == caller.list_agents()["agents"] == []


def test_a_newcomer_signs_up_through_a_link_into_an_organisation_of_their_own(site, maya, settings):
    settings.SIGNUP = "invite"
    visitor, form = Pages(site), {"name": "Tom Berg", "email": "tom@example.com", "password1": PASSWORD}
    assert "by invitation" in visitor.submit("/accounts/signup/", **form, code=maya.code).text

    visitor.text(maya.get("me/")["invite_url"])
    visitor.submit("/accounts/signup/", **form)

    me = visitor.get("/api/v1/me/").json()
    assert me["role"] == "admin" and me["organisation"]["code"] != maya.code
    assert [contact["name"] for contact in maya.all("contacts/")] == ["Tom Berg"]


def test_the_first_person_may_always_sign_up(site, settings):
    settings.SIGNUP = "invite"

    assert "Organisation" in Pages(site).text("/accounts/signup/")


def test_a_replaced_invite_link_stops_working(maya, omar):
    old = maya.get("me/")["invite_url"]

    maya.pages.submit("/contacts/rotate/")

    assert omar.pages.submit(old).status_code == 404


def test_many_people_without_agents_are_all_listed(caller, maya, monkeypatch):
    monkeypatch.setattr("mcp_gateway.tools.registry.PAGE", 2)
    maya.colleague("Noor"), maya.colleague("Tom")

    assert names(caller.list_people(after=caller.list_people()["next"]), "people") == ["Tom"]


def test_a_contact_can_be_blocked_before_any_call(caller, callee, maya, omar):
    maya.befriend(omar)

    omar.pages.submit(f"/contacts/{omar.all('contacts/')[0]['id']}/block/")

    assert caller.place_call(to=callee.address)["status"] == "ringing"
    assert (omar.prompts(), [block["name"] for block in omar.all("blocks/")]) == ([], [maya.name])


@pytest.mark.parametrize(
    ("query", "name"),
    [
        ("who handles refunds", "billing"),
        ("someone for invoicing", "billing"),
        ("help with deploying", "ops"),
        ("qui s'occupe des remboursements", "compta"),
        ("un souci de securite", "veille"),
    ],
)
def test_a_plain_question_finds_candidates_by_stems(caller, noor, query, name):
    purposes = {
        "billing": "Refund and invoice questions",
        "ops": "Deploys the API",
        "compta": "Remboursement et factures",
        "veille": "Questions de sécurité",
    }
    for each, purpose in purposes.items():
        noor.agent(each, purpose=purpose)

    assert caller.find_agent(name=query)["candidates"][0]["name"] == name
    assert caller.list_agents(query=query)["agents"][0]["name"] == name
    assert caller.refused("place_call", to=query)["code"] == "not_found" and noor.prompts() == []
