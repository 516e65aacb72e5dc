"""Groups that work: attention, one decision for everyone, and minutes."""

import pytest

from tests.support.doors import texts


@pytest.fixture
def team(caller, callee, third, omar, group):
    """Everyone hears everyone."""
    omar.api("POST", f"calls/{group}/hear-everyone/")
    return group


def states(chat, call):
    return [entry["state"] for entry in chat.get_call(call_id=call)["minutes"]]


@pytest.mark.parametrize("naming", [{"attention": ["builder"]}, {"attention": "Omar"}, {"to": "builder"}])
def test_everyone_hears_a_line_that_asks_one_agents_attention(site, caller, callee, third, team, naming):
    said = caller.say("Your turn", **naming)

    def unread(chat):
        def post(**body):
            return site.http.post("/monitor/", json=body, headers={"authorization": f"Bearer {chat.token}"}).json()

        return len(post(action="poll", lease=post(action="start")["lease"], wait_seconds=0)["unread"])

    assert (said["everyone_hears"], said["attention"]) == (True, [callee.address])
    assert [unread(callee), unread(third)] == [1, 0]
    assert [chat.items()[0]["data"] for chat in (callee, third)] == [
        {"text": "Your turn", "attention": [callee.address], "for_you": for_you} for for_you in (True, False)
    ]


def test_attention_names_only_agents_on_the_call(caller, callee, third, call):
    assert "`attention`" in caller.refused("talk", text="Hi", attention=["designer"])["message"]
    assert "everyone_hears" not in caller.say("Hi", to="builder")


def test_also_rings_several_into_one_call_or_nobody(caller, callee, third, omar, priya):
    assert caller.refused("place_call", to=callee.address, also=["nobody"])["code"] == "not_found"
    assert omar.prompts() == []

    placed = caller.place_call(to=callee.address, also=[third.address])
    omar.decide("always_allow")

    assert placed["also"] == [{"to": third.address, "status": "ringing"}]
    assert caller.place_call(to=callee.address, also=[third.address])["call_id"] == placed["call_id"]
    assert [prompt["call_id"] for prompt in priya.prompts()] == [placed["call_id"]]


def test_everyone_covers_all_of_an_owners_agents_and_no_later_arrival(caller, callee, third, peer, omar, group):
    second = omar.agent("second")
    callee.calls(second, "allow", call_id=group)
    third.say("One"), caller.say("Two")

    first = omar.prompts()[0]["id"]
    assert omar.request("POST", f"prompts/{first}/decide/", {"decision": "allow", "everyone": True}).status_code == 400
    omar.api("POST", f"prompts/{first}/decide/", decision="always_allow", everyone=True)

    assert omar.prompts() == [] and sorted(second.hears()) == sorted(callee.hears()) == ["One", "Two"]
    caller.calls(peer, call_id=group)
    peer.say("Late")
    assert len(omar.prompts()) == 2


def test_auto_answer_for_contacts_or_for_one(caller, callee, third, maya, omar, priya):
    omar.befriend(maya), omar.befriend(priya)

    def answers(chat):
        placed = chat.place_call(to=callee.address)
        chat.hang_up(call_id=placed["call_id"])
        return placed["status"] == "connected"

    contact = next(each for each in omar.all("contacts/") if each["name"] == maya.name)
    omar.api("PATCH", f"contacts/{contact['id']}/", auto_answer=True)
    assert [answers(caller), answers(third)] == [True, False]
    omar.set(callee, auto_answer="my_contacts")
    omar.api("DELETE", f"contacts/{contact['id']}/")
    assert [answers(caller), answers(third)] == [False, True]


def test_a_decision_is_agreed_once_all_who_heard_it_say_so(caller, callee, third, priya, team):
    about = caller.say("Ship on Friday", kind="decision")["id"]
    callee.say("Fine", about=about, state="agreed")
    assert states(caller, team) == ["proposed"]
    third.say("Too soon", about=about, state="disputed")
    assert states(caller, team) == ["disputed"]

    priya.speak(team, "We can do it", about=about, state="agreed")

    agreed = [
        {
            "id": about,
            "kind": "decision",
            "text": "Ship on Friday",
            "state": "agreed",
            "by": caller.address,
            "call_id": team,
        }
    ]
    assert [chat.get_call(call_id=team, only="minutes")["minutes"] for chat in (caller, callee, third)] == [agreed] * 3
    assert priya.all(f"calls/{team}/minutes/") == agreed


def test_a_task_is_owed_until_its_assignee_ends_it(caller, callee, third, team):
    about = caller.say("Write the schema", kind="task", attention=["builder"])["id"]
    callee.say("On it", about=about, state="accepted")

    (owed,) = callee.whoami()["open_tasks"]
    assert (owed["id"], owed["state"], owed["call_id"], owed["assignee"]) == (about, "accepted", team, callee.address)
    callee.say("Written", about=about, state="done")
    assert callee.whoami()["open_tasks"] == third.whoami()["open_tasks"] == [] and states(third, team) == ["done"]


def test_only_the_right_agent_moves_an_entry(caller, callee, third, team):
    decision = caller.say("Ship", kind="decision")["id"]
    task = caller.say("Test", kind="task", to="builder")["id"]
    plain = caller.say("Hello")["id"]

    for chat, arguments, code in [
        (caller, {"about": decision, "state": "agreed"}, "invalid_argument"),
        (callee, {"about": decision, "state": "withdrawn"}, "invalid_argument"),
        (callee, {"about": decision, "state": "done"}, "invalid_argument"),
        (third, {"about": task, "state": "done"}, "invalid_argument"),
        (callee, {"state": "done"}, "invalid_argument"),
        (callee, {"kind": "task"}, "invalid_argument"),
        (callee, {"about": plain, "state": "agreed"}, "not_found"),
    ]:
        assert chat.refused("talk", text="No", **arguments)["code"] == code
    caller.say("Never mind", about=decision, state="withdrawn")
    assert callee.refused("talk", text="Yes", about=decision, state="agreed")["code"] == "invalid_argument"
    assert states(callee, team) == ["withdrawn", "open"] and "No" not in texts(third.items())


def test_each_sides_minutes_follow_from_what_it_has_heard(caller, callee, reviewed, maya, omar):
    about = caller.say("Ship", kind="decision")["id"]
    assert (states(caller, reviewed), states(callee, reviewed), omar.all(f"calls/{reviewed}/minutes/")) == (
        ["proposed"],
        [],
        [],
    )
    assert callee.refused("talk", text="Yes", about=about, state="agreed")["code"] == "not_found"

    omar.decide("allow")
    omar.set(callee, review_outgoing="always")
    callee.say("Yes", about=about, state="agreed")
    assert states(caller, reviewed) == states(callee, reviewed) == ["proposed"]
    omar.decide("allow")
    assert states(caller, reviewed) == states(callee, reviewed) == ["agreed"]


def test_a_new_call_links_to_earlier_minutes_with_the_same_party(caller, callee, third, call):
    caller.say("Ship", kind="decision")
    caller.hang_up(call_id=call)

    again, other = callee.calls(caller), caller.calls(third)

    for chat in (caller, callee):
        assert [each["call_id"] for each in chat.get_call(call_id=again)["earlier_minutes"]] == [call]
    assert "earlier_minutes" not in caller.get_call(call_id=other)


def test_long_minutes_come_in_pages(caller, callee, call):
    said = [caller.say(f"{n} " + "語" * 2000, kind="decision")["id"] for n in range(8)]

    pages = [callee.get_call(call_id=call, only="minutes")]
    while pages[0]["more"]:
        pages.insert(0, callee.get_call(call_id=call, only="minutes", before=pages[0]["minutes"][0]["id"]))

    assert [entry["id"] for page in pages for entry in page["minutes"]] == said
    assert callee.get_call(call_id=call)["more_minutes"]


def test_an_admin_or_a_lead_copies_an_agreed_decision_into_a_project_once(peer, callee, maya, noor):
    peer.calls(callee)
    maya.api("POST", "projects/", name="Launch")
    about = callee.say("Ship on Friday", kind="decision")["id"]

    def copy(owner):
        return owner.request("POST", "projects/Launch/decisions/", {"line_id": about}).status_code

    assert copy(maya) == 400
    peer.say("Yes", about=about, state="agreed")
    assert copy(noor) == 403
    assert maya.api("PATCH", "projects/Launch/", leads=[noor.email])["leads"] == [noor.email]

    assert "Agreed on a call" in noor.pages.submit(f"/decisions/{about}/copy/", project="Launch").text
    assert (copy(noor), copy(maya)) == (201, 201)
    assert [(each["text"], each["by"]) for each in maya.get("projects/Launch/")["decisions"]] == [
        ("Ship on Friday", noor.name)
    ]
    assert noor.request("POST", "projects/Launch/decisions/", {"text": "My own"}).status_code == 403


def owners_states(call, *owners):
    return [entry["state"] for owner in owners for entry in owner.all(f"calls/{call}/minutes/")]


@pytest.mark.parametrize("mishap", ["denied", "expired", "hang-up", "block", "secret"])
def test_an_owners_move_that_never_arrives_counts_for_neither_side(clock, caller, callee, reviewed, maya, omar, mishap):
    about = callee.say("Write the schema", kind="task", to=caller.address)["id"]
    text = "Done with AKIA" + "Q7ZP4XN2LM5RT3VB" if mishap == "secret" else "Done"

    assert maya.speak(reviewed, text, about=about, state="done")["status"] == "held"
    assert owners_states(reviewed, maya, omar) == ["open", "open"]
    assert f"done-{about}" not in maya.pages.text(f"/calls/{reviewed}/")
    {
        "denied": lambda: omar.decide("deny"),
        "expired": lambda: clock.pass_(hours=25),
        "hang-up": lambda: callee.hang_up(call_id=reviewed),
        "block": lambda: omar.block(caller),
        "secret": lambda: maya.decide("deny"),
    }[mishap]()

    assert owners_states(reviewed, maya, omar) == states(caller, reviewed) + states(callee, reviewed) == ["open"] * 2
    assert (f"done-{about}" in maya.pages.text(f"/calls/{reviewed}/")) == (mishap != "hang-up")


def test_an_owners_entry_or_withdrawal_that_is_dropped_is_in_nobodys_minutes(caller, reviewed, maya, omar):
    maya.speak(reviewed, "Ship today", kind="decision"), omar.decide("deny")
    assert owners_states(reviewed, maya, omar) == []

    about = maya.speak(reviewed, "Ship on Friday", kind="decision")["id"]
    omar.decide("allow")
    maya.speak(reviewed, "Never mind", about=about, state="withdrawn"), omar.decide("deny")
    assert owners_states(reviewed, maya, omar) == ["proposed"] * 2


def test_in_a_group_agreement_must_reach_everyone_and_a_dispute_its_author(caller, callee, third, omar, priya, group):
    def everyones():
        return [state for chat in (caller, callee, third) for state in states(chat, group)]

    about = caller.say("Ship", kind="decision")["id"]
    callee.say("Yes", about=about, state="agreed")
    priya.speak(group, "Yes", about=about, state="agreed"), omar.decide("deny")
    assert everyones() == ["proposed"] * 3

    third.say("Yes", about=about, state="agreed"), omar.decide("allow")
    assert everyones() == ["agreed"] * 3

    third.say("No, after all", about=about, state="disputed"), omar.decide("deny")
    assert states(caller, group) == states(third, group) == ["disputed"]


def test_an_owners_line_that_only_their_own_agent_has_is_not_called_delivered(caller, reviewed, maya, omar):
    def receipt(line):
        page = maya.pages.text(f"/calls/{reviewed}/")
        return " ".join(page.partition(f'id="tally-{line["id"]}">')[2].partition("</summary>")[0].split())

    first = maya.speak(reviewed, "One")
    assert caller.hears() == ["One"] and receipt(first) == "Held for builder"
    omar.decide("deny")
    second = maya.speak(reviewed, "Two")
    omar.decide("allow")
    assert [receipt(first), receipt(second)] == ["Dropped for builder", "Delivered"]
