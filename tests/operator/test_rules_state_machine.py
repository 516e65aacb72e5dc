"""Random play with rules. Whatever gets through is held to the rules that applied at that moment."""

import itertools
import random
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from config.tasks import send_messages
from tests.support import peers
from tests.support.a2a_services import reply
from tests.support.guests import Guest
from tests.support.record import findings

LINES = {"line": {}, "attachment": {"artifact": {"name": "list", "content": "Ada"}}, "commitment": {"kind": "decision"}}
OWN, ORGANISATIONS = "consent-rules/", "organisation/consent-rules/"
GROUPS = {
    "colleague": {"my_organisation"},
    "contact": {"my_contacts", "outsiders"},
    **dict.fromkeys(["stranger", "guest", "service", "partner"], frozenset({"outsiders"})),
}
HOURS = [None, None, (22, 2), (0, 3), (2, 6), (3, 23)]  # the first begins on Saturday, and the rest on Sunday
numbers = itertools.count()


@dataclass
class Said:
    call: str
    parties: list
    action: str
    by_owner: bool
    id: str = ""
    is_approved: bool = False
    reached: set = field(default_factory=set)


class Play:
    """Maya's planner is on a call with each kind of party, and on a group call whose stranger reviews each line."""

    def __init__(self, site, clock, service, partner, seed):
        self.clock, self.service, self.chance, self.seen = clock, service, random.Random(seed), Counter()
        clock.traveller.move_to(datetime(2027, 3, 27, 21, 5, tzinfo=UTC))  # Paris changes its clocks at 01:00
        person = site.person
        self.maya = maya = person("Maya")
        maya.set(time_zone="Europe/Paris", hourly_line_budget=0)
        self.planner = planner = maya.agent("planner")
        self.owners = {"colleague": maya.colleague("Noor"), "contact": person("Omar"), "stranger": person("Priya")}
        maya.befriend(self.owners["contact"])
        self.chats = {kind: owner.agent(kind) for kind, owner in self.owners.items()}
        self.group = planner.place_call(to="colleague", also=[self.chats["stranger"].address])["call_id"]
        self.owners["colleague"].decide("always_allow"), self.owners["stranger"].decide("allow")
        self.calls = {planner.calls(chat): [kind] for kind, chat in self.chats.items()}
        self.calls[self.group] = ["colleague", "stranger"]
        self.guest = Guest(planner)
        self.calls[self.guest.send("Hello")["contextId"]] = ["guest"]
        maya.decide("always_allow")
        self.service.replies = [lambda _: reply(self.spoken_by("service"))] * 200
        self.calls[planner.place_call(to=self.service.register(maya)["address"])["call_id"]] = ["service"]
        self.partner = partner.pair(maya)
        self.calls[self.partner.calls(planner)] = ["partner"]
        self.whos = {kind: {"anyone", *groups} for kind, groups in GROUPS.items()}
        self.whos["stranger"].add(f"organisation:{self.owners['stranger'].code}")
        self.whos["partner"].add(f"organisation:{self.partner.code}")
        self.whos["guest"].add(f"guest:{self.guest.added['id']}")
        self.rules, self.said, self.speakers, self.rings = [], {}, {}, {}
        self.waived, self.answered, self.blocked = set(), set(), set()

    def applying(self, actions, parties):
        """The effect and the route of each rule that applies now."""
        now = datetime.now(ZoneInfo("Europe/Paris"))

        def is_within(start, end):
            began = now - timedelta(days=end < start and now.hour < end)
            return began.isoweekday() == 6 + (start < 12) and (now.hour - start) % 24 < (end - start) % 24

        return {
            (each["effect"], route)
            for each, route, when in self.rules
            if each["action"] in actions and (not when or is_within(*when))
            if any(each["who"] in self.whos[kind] for kind in parties)
        }

    def effects(self, actions, parties):
        return {effect for effect, _ in self.applying(actions, parties)}

    def spoken_by(self, kind):
        self.speakers[text := f"in-{next(numbers)}-end"] = kind
        return text

    def add_a_rule(self):
        pick = self.chance.choice
        who, effect = pick(sorted(set().union(*self.whos.values()))), pick(["ask", "ask", "deny"])
        action, when, route = pick(["ring", "ring", *LINES]), pick(HOURS), pick([OWN, ORGANISATIONS])
        if action == "ring" and who not in ("anyone", "outsiders") and self.chance.random() < 0.7:
            effect, route = "allow", OWN
        span = when and {"days": [6 + (when[0] < 12)], "from": f"{when[0]:02}:00", "to": f"{when[1]:02}:00"}
        added = self.maya.api("POST", route, action=action, who=who, effect=effect, hours=span)
        if added not in [each for each, *_ in self.rules]:
            self.rules.append((added, route, when))

    def remove_a_rule(self):
        if self.rules:
            removed, route, _ = self.rules.pop(self.chance.randrange(len(self.rules)))
            self.maya.api("DELETE", f"{route}{removed['id']}/")

    def pass_time(self):
        self.clock.pass_(minutes=20 * self.chance.randint(1, 4))

    def say(self):
        action, by_owner = self.chance.choice(list(LINES)), self.chance.random() < 0.2
        call, text = self.chance.choice([*self.calls, self.group, self.group]), f"out-{next(numbers)}-end"
        said = self.said[text] = Said(call, self.calls[call], "line" if by_owner else action, by_owner)
        if by_owner:
            told = self.maya.request("POST", f"calls/{call}/lines/", {"text": text}).json()
        else:
            told = self.planner.call("talk", text=text, call_id=call, **LINES[action])
        said.id, applying = told.get("id"), self.applying(["line", said.action], said.parties)
        is_denied = ("deny", ORGANISATIONS) in applying or (("deny", OWN) in applying and not by_owner)
        if not self.blocked & set(said.parties):
            assert told.get("error", {}).get("code") == ("not_allowed" if is_denied else None)

    def say_to_the_planner(self):
        call, (kind, *_) = self.chance.choice(list(self.calls.items()))
        if kind in self.chats:
            self.chats[kind].call("talk", text=self.spoken_by(kind), call_id=call)
        elif kind == "guest":
            self.guest.send(self.spoken_by(kind), contextId=call)
        elif kind == "partner":
            self.partner.tell(call, peers.line(self.spoken_by(kind)))

    def ring(self):
        kind, name = self.chance.choice([*self.chats, "partner"]), f"ringer-{next(numbers)}"
        if kind == "partner":
            call = self.partner.ring(self.planner.address, caller=f"{name}@{self.partner.code}.switchboard")
        else:
            call = self.owners[kind].agent(name).ring(self.planner)
        self.rings[call] = kind

    def decide(self):
        waiting = [(owner, each) for owner in (self.maya, *self.owners.values()) for each in owner.prompts()]
        if waiting:
            owner, prompt = self.chance.choice(waiting)
            decisions = ["allow", "allow", "always_allow", "deny"]
            decision = (
                "allow" if prompt["kind"] == "held_line" else self.chance.choice(decisions)
            )  # later ones wait too
            owner.request("POST", f"prompts/{prompt['id']}/decide/", {"decision": decision})
            if decision != "deny" and prompt["kind"] == "ring":
                self.answered.add(prompt["call_id"])
            elif decision != "deny" and prompt["kind"] == "outgoing" and owner is self.maya:
                next(each for each in self.said.values() if each.id == prompt["line_id"]).is_approved = True
                self.waived |= {prompt["call_id"]} if decision == "always_allow" else set()

    def block_the_contact(self):
        self.maya.block(self.chats["contact"]), self.blocked.add("contact")

    def what_each_has(self):
        peers.settle(), send_messages(), send_messages()
        guests_call = next(call for call, kinds in self.calls.items() if kinds == ["guest"])
        theirs = [each for each in self.maya.all(f"calls/{guests_call}/lines/") if self.guest.address in str(each)]
        has = {kind: str(chat.items()) for kind, chat in self.chats.items()}
        has["guest"] = str(
            [each for each in theirs if "delivered" in [to["status"] for to in each.get("recipients", [])]]
        )
        return has | {"service": str(self.service.messages), "partner": str(self.partner.heard)}

    def nothing_passes_against_a_rule(self):
        for kind, has in self.what_each_has().items():
            for text, said in self.said.items():
                if text in has and kind not in said.reached:
                    said.reached.add(kind), self.check_line(said, kind)
        heard = str(self.planner.items())
        for text in [each for each in self.speakers if each in heard]:
            kind = self.speakers.pop(text)
            assert "deny" not in self.effects(["ring"], [kind]) and kind not in self.blocked
            self.seen["heard"] += 1
        connected = {each["id"] for each in self.maya.all("calls/") if each["status"] == "connected"}
        for call in connected & self.rings.keys():
            effects = self.effects(["ring"], [kind := self.rings.pop(call)])
            assert "deny" not in effects and kind not in self.blocked
            assert call in self.answered or effects == {"allow"}
            self.seen["answered" if call in self.answered else "answered by a rule"] += 1

    def check_line(self, said, kind):
        applying = self.applying(["line", said.action], said.parties if said.reached == {kind} else [kind])
        assert kind not in self.blocked and ("deny", ORGANISATIONS) not in applying
        if not said.by_owner:
            assert ("deny", OWN) not in applying
            assert said.is_approved or ("ask", ORGANISATIONS) not in applying
            assert said.is_approved or ("ask", OWN) not in applying or said.call in self.waived
        self.seen.update([kind, *["approved"] * said.is_approved])


@pytest.mark.parametrize("seed", [3, 7])
def test_no_line_or_ring_passes_against_a_rule(site, clock, settings, scripted_service, seed):
    settings.RATE_LIMITS = False
    with peers.Peer(site, "zebra234") as partner:
        play = Play(site, clock, scripted_service, partner, seed)
        steps = {play.say: 8, play.decide: 5, play.add_a_rule: 4, play.remove_a_rule: 3, play.ring: 2}
        steps |= {play.say_to_the_planner: 2, play.pass_time: 1}
        for number, step in enumerate(play.chance.choices(list(steps), steps.values(), k=160)):
            step() if number != 120 else play.block_the_contact()
            play.nothing_passes_against_a_rule()

    assert play.seen.keys() == {*GROUPS, "heard", "approved", "answered", "answered by a rule"}, "the play was too thin"
    assert findings(play.maya) == []
