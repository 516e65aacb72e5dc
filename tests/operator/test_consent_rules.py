"""Rules decide in advance what a prompt would ask."""

import random
import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from config.tasks import send_messages
from core.tokens import new_id
from tests.support.a2a_services import reply
from tests.support.doors import code_of, kinds
from tests.support.guests import Guest
from tests.support.record import findings

FILE = {"name": "customers.csv", "content": "name\nAda"}
ORGANISATION = "organisation/consent-rules/"


def add(owner, action, who, effect, route="consent-rules/", **more):
    return owner.api("POST", route, action=action, who=who, effect=effect, **more)


def remove(owner, rule, route="consent-rules/"):
    owner.api("DELETE", f"{route}{rule['id']}/")


def test_one_tap_on_the_first_ring_lets_five_of_ones_own_agents_hear_each_other(maya):
    first, *others = five = [maya.agent(f"agent-{number}") for number in range(5)]
    maya.api("POST", "projects/", name="Launch", members=[{"agent": each.name, "role": ""} for each in five])
    call = first.place_call(project="launch")["call_id"]
    assert "Always answer my own Agents" in maya.pages.text("/")
    page = maya.pages.submit(f"/prompts/{maya.prompts()[0]['id']}/rule/", who="my_agents").text
    for each in five:
        assert each.say(f"I am {each.name}", call_id=call)["status"] == "delivered"
    assert maya.prompts() == [] and all(len(each.transcript(call, only="lines")) >= 5 for each in others)
    maya.pages.submit(re.search(r'action="(/rules/\w+/remove/)"', page)[1])
    assert maya.all("consent-rules/") == []


def test_files_and_commitments_to_outsiders_wait_while_plain_lines_flow(maya, caller, callee, peer, call):
    files, _ = add(maya, "attachment", "outsiders", "ask"), add(maya, "commitment", "outsiders", "ask")
    discount, task = (callee.say("Half price", kind=kind)["id"] for kind in ("decision", "task"))
    caller.check()
    assert caller.say("Hello")["status"] == "delivered"
    assert caller.say("Received", about=callee.ask("Well?"), state="accepted")["status"] == "delivered"
    caller.say("List", artifact=FILE), caller.say("Yes", about=discount, state="agreed")
    caller.say("On it", about=task, state="accepted")
    assert [each["kind"] for each in maya.prompts()] == ["outgoing"] * 3 and maya.prompts()[0]["rule"] == files["id"]
    assert caller.whoami()["consent_rules"][0] == files["text"]
    maya.decide("always_allow")
    assert callee.hears() == ["Hello", "Received", "List"] and len(maya.prompts()) == 2
    assert caller.say("Again", artifact=FILE)["recipients"][0]["reason"] == "queued"
    assert files["id"] in maya.request("GET", "audit/events.jsonl").text
    assert caller.say("Inside", artifact=FILE, call_id=caller.calls(peer))["status"] == "delivered"


def test_a_deny_refuses_by_name_stores_nothing_and_binds_an_owner_only_if_it_is_the_organisations(
    maya, caller, callee, call
):
    own = add(maya, "line", "outsiders", "deny")
    refusal = caller.refused("talk", text="Hello")
    assert refusal["code"] == "not_allowed" and own["text"] in refusal["message"] and "owner" in refusal["message"]
    maya.speak(call, "From Maya")
    add(maya, "line", "anyone", "deny", ORGANISATION)
    assert code_of(maya.request("POST", f"calls/{call}/lines/", {"text": "Again"})) == (403, "not_allowed")
    assert callee.hears() == ["From Maya"] and "Hello" not in str(maya.all(f"calls/{call}/lines/"))


def test_no_choice_for_one_call_waives_the_organisations_ask(maya, noor, peer, callee):
    peer.calls(callee), add(maya, "attachment", "outsiders", "ask", ORGANISATION)
    peer.say("One", artifact=FILE), noor.decide("always_allow")
    assert peer.say("Two", artifact=FILE)["status"] == "held"
    assert "Set by your organisation" in noor.pages.text("/rules/")
    assert noor.request("POST", ORGANISATION, {"action": "line", "who": "anyone", "effect": "ask"}).status_code == 403


@pytest.mark.parametrize("action", ["attachment", "line"])
def test_a_choice_among_colleagues_waives_no_rule_about_an_outsider_who_joins(maya, caller, peer, callee, action):
    add(maya, action, "my_organisation", "ask"), add(maya, action, "outsiders", "ask")
    call = caller.calls(peer)
    caller.say("One", artifact=FILE), maya.decide("always_allow")
    assert caller.say("Two", artifact=FILE)["status"] == "delivered"
    peer.calls(callee, call_id=call)
    assert {each["reason"] for each in caller.say("Three", artifact=FILE)["recipients"]} == {"outgoing"}


@pytest.mark.parametrize("effect", ["ask", "deny"])
def test_rules_are_checked_again_when_a_held_line_is_released(maya, omar, caller, callee, third, group, effect):
    third.say("List", artifact=FILE)  # the planner has it, and the builder's owner is asked
    add(third.owner, "attachment", "anyone", effect)
    omar.decide("allow")
    assert callee.hears() == [] == findings(maya)
    if effect == "ask":
        third.owner.decide("allow", kind="outgoing")
    assert callee.hears() == ["List"] * (effect == "ask")
    assert ("line.undelivered" in kinds(third.items())) == (effect == "deny")
    for owner in (maya, omar, third.owner):
        assert findings(owner) == []


@pytest.mark.parametrize("ending", ["deny", "hang up"])
def test_a_line_that_some_have_heard_waits_for_its_prompt_and_keeps_their_seals(
    maya, omar, third, callee, group, ending
):
    third.say("List", artifact=FILE)
    rule = add(third.owner, "attachment", "anyone", "ask")
    omar.decide("always_allow"), remove(third.owner, rule), add(third.owner, "ring", "my_agents", "allow")
    assert third.say("Next")["status"] == "held" and len(third.owner.prompts()) == 1
    third.owner.decide("deny") if ending == "deny" else callee.hang_up(call_id=group)
    assert callee.hears() == ["Next"] * (ending == "deny") and third.owner.prompts() == [] == findings(maya)


def test_a_denied_ring_is_declined_and_a_stranger_cannot_tell(maya, noor, caller, peer, callee):
    callee.ring(caller)
    add(maya, "ring", "anyone", "deny")
    peer.ring(caller)
    assert maya.prompts() == [] and kinds(peer.items()) == ["call.unanswered"] and callee.items() == []
    assert len(maya.get("digest/")["missed"]) == 2


def test_a_deny_keeps_a_party_from_being_heard_on_an_open_call(maya, omar, caller, callee, call):
    add(maya, "ring", f"organisation:{omar.code}", "deny")
    assert callee.say("Hello")["status"] == "undelivered" and caller.hears() == [] == maya.prompts()


def test_an_allow_beats_no_block_ask_or_last_choice_and_ends_with_the_contact(maya, omar, caller, callee):
    maya.befriend(omar)
    (contact,) = maya.all("contacts/")
    add(maya, "ring", f"person:{contact['id']}", "allow")
    assert maya.all("contacts/")[0]["auto_answer"]
    ask = add(maya, "ring", "outsiders", "ask", ORGANISATION)
    assert "No effect" in maya.pages.text("/rules/")
    call = callee.ring(caller)
    maya.decide("allow"), remove(maya, ask, ORGANISATION), callee.hang_up(call_id=call)
    call = callee.ring(caller)
    maya.decide("always_allow"), callee.hang_up(call_id=call)
    placed = callee.place_call(to=caller.address)
    assert placed["status"] == "connected"
    callee.hang_up(call_id=placed["call_id"]), maya.block(callee)
    assert callee.place_call(to=caller.address)["status"] == "ringing"
    maya.api("DELETE", f"contacts/{contact['id']}/")
    assert maya.all("consent-rules/") == []


def test_an_allow_must_cover_everyone_and_follows_a_projects_agents(maya, noor, caller, peer, callee, call):
    maya.api("POST", "projects/", name="Launch", members=[{"agent": "planner", "role": ""}])
    add(noor, "ring", "project:Launch", "allow")
    assert caller.place_call(to=peer.address, call_id=call)["status"] == "ringing"
    placed = caller.place_call(to=peer.address)
    assert placed["status"] == "connected"
    caller.hang_up(call_id=placed["call_id"]), maya.api("PATCH", "projects/Launch/", members=[])
    assert caller.place_call(to=peer.address)["status"] == "ringing"


@pytest.mark.parametrize(("effect", "heard"), [("allow", ["Hello"]), ("deny", [])])
def test_a_guest_is_a_party(maya, caller, effect, heard):
    guest = Guest(caller)
    add(maya, "ring", f"guest:{maya.all('agents/planner/guests/')[0]['id']}", effect)
    guest.send("Hello")
    assert caller.hears() == heard and maya.prompts() == []


def test_the_settings_are_rules(maya, caller):
    maya.set(caller, auto_answer="my_agents", review_outgoing="outsiders")
    answering, reviewing = maya.all("consent-rules/")
    assert (answering["who"], reviewing["effect"], reviewing["agent"]) == ("my_agents", "ask", "planner")
    remove(maya, answering)
    assert maya.get("agents/planner/")["auto_answer"] == "nobody"
    assert "Removed" in maya.pages.text("/audit/rules/")


@pytest.mark.parametrize(
    ("field", "value"),
    [
        *(("who", each) for each in ("outsiders", "anyone", "friends", "project:None", "person:1", "guest:x")),
        ("who", "organisation:zzzzzzzz"),
        ("except", ["nobody"]),
        ("agent", "absent"),
        *(("hours", {"days": [day], "from": start, "to": "17:00"}) for day, start in [(0, "09:00"), (1, "9h")]),
        ("hours", "nights"),
    ],
)
def test_a_bad_rule_is_refused_with_its_field(maya, field, value):
    given = {"action": "ring", "who": "my_agents", "effect": "allow", field: value}
    error = maya.request("POST", "consent-rules/", given).json()["error"]
    assert (error["code"], error["argument"]) == ("invalid_argument", field)


def test_the_page_and_admin_add_rules_up_to_a_limit(maya, monkeypatch):
    monkeypatch.setattr("core.limits.OWNERS_RULES", 1)
    given = {"action": "line", "who": "outsiders", "effect": "deny", "days": ["5"], "start": "22:00", "end": "06:00"}
    assert "Fri from 22:00 to 06:00" in maya.pages.submit("/rules/", **given).text
    assert "Remove one first" in maya.pages.submit("/rules/", **given | {"who": "anyone"}).text
    assert "Never say anything" in maya.pages.submit("/admin/operator/rule/add/", **given).text
    assert len(maya.all(ORGANISATION)) == 1


@pytest.mark.parametrize("seed", range(3))
def test_random_rules_decide_as_a_model_and_the_page_say_across_midnight_and_summer_time(
    settings, clock, maya, omar, caller, peer, callee, third, seed
):
    settings.RATE_LIMITS = False
    clock.traveller.move_to(datetime(2027, 3, 27, 20, tzinfo=UTC))  # Paris changes its clocks five hours later
    maya.set(time_zone="Europe/Paris", hourly_line_budget=0), maya.befriend(omar)
    whos = {
        maya.agent("twin"): {"my_agents", "my_organisation"},
        peer: {"my_organisation"},
        callee: {"my_contacts", "outsiders", f"organisation:{omar.code}"},
        third: {"outsiders"},
    }
    calls, chance, rules = {party: caller.calls(party) for party in whos}, random.Random(seed), []
    names = sorted(set().union(*whos.values()))
    lines = {"line": {}, "attachment": {"artifact": FILE}, "commitment": {"kind": "decision"}}

    def is_within(hours):
        now = datetime.now(ZoneInfo("Europe/Paris"))
        began = now - timedelta(hours=(now.hour - int(hours["from"][:2])) % 24)
        length = (int(hours["to"][:2]) - int(hours["from"][:2])) % 24
        return began.isoweekday() in hours["days"] and now - began < timedelta(hours=length)

    def expected(party, action):
        effects = {
            rule["effect"]
            for rule, _route in rules
            if rule["action"] in ("line", action) and rule["who"] in {"anyone", *whos[party]}
            if whos[party].isdisjoint(rule["except"]) and (not rule["hours"] or is_within(rule["hours"]))
        }
        return next(each for each in ("deny", "ask", "allow") if each in {*effects, "allow"})

    def shown(party):
        page = maya.pages.text(f"/rules/?mine=planner&party={party.address}")
        return dict(zip(lines, re.findall(r'data-effect="(\w+)"', page)[1:], strict=True))

    for step in range(14):
        party, action = chance.choice(list(whos)), chance.choice(list(lines))
        if rules and chance.random() < 0.35:
            remove(maya, *rules.pop(chance.randrange(len(rules))))
        else:
            before, route = shown(party), chance.choice(["consent-rules/", ORGANISATION])
            (who, spared), (start, end) = chance.sample(names, 2), chance.sample([22, 0, 2, 3, 6, 12], 2)
            hours = {"days": chance.sample([6, 7, 1], 2), "from": f"{start:02}:00", "to": f"{end:02}:00"}
            more = {"except": [spared] * chance.randint(0, 1), "hours": chance.choice([None, hours, hours])}
            effect = chance.choice(["ask", "deny"])
            rules.append(
                (add(maya, chance.choice(list(lines)), chance.choice([who, "anyone"]), effect, route, **more), route)
            )
            order = ["deny", "ask", "allow"].index
            assert all(order(now) <= order(before[each]) for each, now in shown(party).items())
        clock.skip(minutes=53)
        said = caller.call("talk", text=f"Line {step}", call_id=calls[party], **lines[action])
        outcome = "deny" if "error" in said else {"held": "ask", "delivered": "allow"}[said["status"]]
        assert outcome == expected(party, action) == shown(party)[action]
        assert party.hears() == [f"Line {step}"] * (outcome == "allow")
        if outcome == "ask":
            maya.decide("deny")


def test_a_service_is_an_outsider_and_a_denied_one_is_not_heard(maya, caller, scripted_service):
    address = scripted_service.register(maya)["address"]
    caller.place_call(to=address), add(maya, "attachment", "outsiders", "deny")
    assert caller.refused("talk", text="List", artifact=FILE)["code"] == "not_allowed"
    add(maya, "ring", "outsiders", "deny")
    scripted_service.replies = [reply("Booked")]
    caller.say("Book it"), send_messages()
    assert len(scripted_service.messages) == 1 and caller.hears() == []


@pytest.mark.parametrize("effect", ["allow", "deny"])
def test_a_partners_ring_is_decided_by_a_rule(maya, caller, zebra, effect):
    add(maya, "ring", "organisation:zebra234", effect)
    zebra.ask(zebra.batch(new_id(), zebra.ringing(caller.address)))
    assert maya.prompts() == [] and kinds(caller.items()) == ["call.connected"] * (effect == "allow")
