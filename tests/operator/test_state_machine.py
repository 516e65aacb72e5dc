"""Random play against a small model of consent."""

import itertools
import json
import re

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule, run_state_machine_as_test

from tests.support.consent_model import AGENTS, BUDGET, Line, Model
from tests.support.doors import Chat

CREDENTIAL = "postgres://app:hunter2@db/app"
agents = st.sampled_from(AGENTS)
picks = st.integers(0, 11)
decisions = st.sampled_from(["always_allow", "allow", "deny"])


class Play(RuleBasedStateMachine):
    site = None
    numbers = itertools.count()

    def __init__(self):
        super().__init__()
        self.model, self.rung = Model(), {}
        self.owners = [self.site.person(f"Owner {n}") for n in AGENTS]
        self.chats = []  # two Apps each
        for owner in self.owners:
            owner.set(hourly_line_budget=BUDGET)
            chat = owner.agent("agent")
            self.chats.append([chat, chat.through(owner.add_app())])
        self.number = {chats[0].address: n for n, chats in enumerate(self.chats)}
        self.handed = {n: {} for n in AGENTS}  # by seq
        self.lost_notices = {n: {} for n in AGENTS}  # only lines are announced; these show in the call's state
        self.cursors = {}  # the last that reached each App
        self.open_prompts, self.asked = [], {}
        self.files = {}  # a file's id as uploaded, by its line's text

    def changed(self):
        self.model.settle()
        self.open_prompts = [(n, prompt) for n in AGENTS for prompt in self.owners[n].prompts()]
        for n, prompt in self.open_prompts:
            if prompt["kind"] == "held_line":
                assert self.line_of(prompt).gate == "clear", "a listener's owner was asked too early"
                assert self.line_of(prompt).fate[n] == "held"

    def line_of(self, prompt):
        return next(line for line in self.model.lines if line.id == prompt["line_id"])

    def seats(self):
        return [(call, n) for call, parties in self.model.parties.items() if len(parties) > 1 for n in sorted(parties)]

    def seat(self, pick):
        return self.seats()[pick % len(self.seats())]

    @initialize(first=decisions, second=decisions)
    def begin_with_a_call(self, first, second):
        self.ring(0, 1)
        self.decide(0, first)
        if self.seats():
            self.ring_in(0, 2)
            self.decide(0, second)

    @rule(caller=agents, callee=agents)
    def ring(self, caller, callee, call=None):
        if caller != callee:
            placed = self.chats[caller][0].call("place_call", to=self.chats[callee][0].address, call_id=call)
            if placed.get("error", {}).get("code") == "still_ringing":  # by another Agent on the call
                return
            call = placed["call_id"]
            self.model.parties.setdefault(call, {caller})
            self.changed()
            for _, prompt in self.open_prompts:
                if prompt["kind"] == "ring":
                    self.rung.setdefault(prompt["id"], set(self.model.parties[prompt["call_id"]]))

    @precondition(lambda self: self.seats())
    @rule(pick=picks, callee=agents)
    def ring_in(self, pick, callee):
        call, caller = self.seat(pick)
        self.ring(caller, callee, call)

    @precondition(lambda self: self.seats())
    @rule(
        pick=picks,
        app=st.booleans(),
        lose_reply=st.booleans(),
        secrets=st.lists(st.sampled_from([False, False, True]), min_size=1, max_size=3),
    )
    def say(self, pick, app, lose_reply, secrets, **marks):
        call, speaker = self.seat(pick)
        for secret in secrets:
            text = f"line-{next(self.numbers)}-end"
            arguments = {
                "call_id": call,
                "key": text,
                **marks,
            }
            content = f"{text} {CREDENTIAL}" if secret else text
            if pick % 3:
                arguments["artifact"] = {"name": text, "content": content}
            else:
                arguments["files"] = [self.chats[speaker][app].upload(text, content.encode())]
                self.files[text] = arguments["files"][0]
            self.asked[text] = arguments
            if lose_reply:
                self.chats[speaker][app].say(text, **arguments)
            said = self.receive(speaker, app, self.chats[speaker][app].say(text, **arguments))
            assert self.chats[speaker][not app].say(text, **arguments)["id"] == said["id"]
            self.expect(said, text, call, speaker, secret=secret, marks=marks)
        self.changed()

    def expect(self, said, text, call, speaker, *, secret, marks, by_owner=False):
        fate = dict.fromkeys(self.model.parties[call] - (set() if by_owner else {speaker}), "held")
        line = Line(said["id"], text, call, speaker, "", fate, by_owner, marks, self.number.get(marks.get("attention")))
        line.gate = "secret" if secret else self.model.gate_after_secret(line)
        self.model.lines.append(line)
        self.model.settle()
        if marks.get("state") == "withdrawn":
            self.model.take_back(line)
        told = {self.number[r["address"]]: r["status"].replace("undelivered", "dropped") for r in said["recipients"]}
        assert told == fate

    @precondition(lambda self: self.seats())
    @rule(pick=picks, how=st.sampled_from(["aloud", "aloud, with a secret", "in private", "on no call", "review"]))
    def steer(self, pick, how):
        (call, n), text = self.seat(pick), f"line-{next(self.numbers)}-end"
        owner = self.owners[n]
        if how == "review":
            self.model.reviewed ^= {(call, n)}
            owner.api("PATCH", f"calls/{call}/", review_outgoing=(call, n) in self.model.reviewed)
        elif how.startswith("aloud"):
            said = owner.speak(call, text if how == "aloud" else f"{text} {CREDENTIAL}")
            self.expect(said, text, call, n, secret=how != "aloud", marks={}, by_owner=True)
        else:
            route, more = (
                (f"calls/{call}/lines/", {"private": True}) if how == "in private" else ("agents/agent/messages/", {})
            )
            owner.api("POST", route, text=text, **more)
            self.model.messages[n].append(text)
        self.changed()

    @precondition(lambda self: self.seats())
    @rule(pick=picks, state=st.sampled_from(["agreed", "agreed", "disputed"]))
    def propose_and_answer(self, pick, state):
        call, n = self.seat(pick)
        self.say(pick, False, False, [False], kind="decision")
        for other in sorted(self.model.parties[call] - {n}):
            heard = [e for e in self.model.seen_by(other) if e.call == call and e.is_decision and e.speaker != other]
            if heard:
                self.say(self.seats().index((call, other)), False, False, [False], about=heard[-1].id, state=state)

    @precondition(lambda self: self.seats())
    @rule(
        pick=picks,
        moves=st.lists(st.sampled_from(["accepted", "answered", "answered", "declined", "withdrawn"]), max_size=3),
    )
    def ask_and_settle(self, pick, moves):
        call, n = self.seat(pick)
        assignee = min(self.model.parties[call] - {n})
        self.say(pick, False, False, [False], kind="question", attention=self.chats[assignee][0].address)
        question = self.model.lines[-1]
        for state in moves:
            mover = n if state == "withdrawn" else assignee
            if question in self.model.seen_by(mover) and not question.outcome:
                self.say(self.seats().index((call, mover)), False, False, [False], about=question.id, state=state)

    @precondition(lambda self: self.model.open_questions())
    @rule(pick=picks)
    def erase_a_question(self, pick):
        """Once it has been read, so that the model of what was handed stays as it is."""
        question = self.model.open_questions()[pick % len(self.model.open_questions())]
        if "held" not in question.fates and question.text not in self.files:
            for n in AGENTS:
                self.follow_cursor(n, 0)
            self.owners[question.assignee].api("DELETE", f"audit/lines/{question.id}/")
            question.outcome, question.erased_by = ("unanswered", None), question.assignee

    def check_questions(self):
        """Its asker, repeating the call that asked, is given the model's outcome, and its assignee agrees."""
        for question in (each for each in self.model.lines if each.assignee is not None):
            state, answer = question.outcome
            told = self.chats[question.speaker][0].say(question.text, **self.asked[question.text])["question"]
            assert (told["state"], told.get("answer", {}).get("id")) == (state, answer)
            theirs = {each["id"]: each["state"] for each in self.owners[question.assignee].all("minutes/")}
            is_known = question.fate[question.assignee] == "delivered" and question.erased_by is None
            assert theirs.get(question.id) == (state if is_known else None)

    @precondition(lambda self: self.open_prompts)
    @rule(choices=st.lists(st.tuples(picks, decisions), min_size=1, max_size=3))
    def decide_some(self, choices):
        for pick, decision in choices:
            if self.open_prompts:
                self.decide(pick, decision)

    def decide(self, pick, decision):
        (n, prompt), model = self.open_prompts[pick % len(self.open_prompts)], self.model
        asker, call, kind = self.number[prompt["from"]], prompt["call_id"], prompt["kind"]
        if kind == "secret" and decision == "always_allow":
            decision, self.line_of(prompt).redacted = "redact", True
        barred = kind == "ring" and any(frozenset((n, other)) in model.blocked for other in model.parties[call])
        response = self.owners[n].request("POST", f"prompts/{prompt['id']}/decide/", {"decision": decision})
        assert response.status_code == (409 if barred and decision != "deny" else 200)

        if kind == "ring" and decision == "deny":
            model.choose(n, {asker}, decision)
        elif kind == "ring" and not barred:
            model.answer(call, asker, n, self.rung[prompt["id"]], decision)
        elif kind == "held_line":
            line = self.line_of(prompt)
            model.choose(n, {asker}, decision)
            model.drop([line], [n]) if decision == "deny" else line.allowed.add(n)
            if decision == "always_allow":
                model.hears[call, n, asker] = model.lines.index(line)
        elif kind in ("secret", "outgoing") and decision == "deny":
            model.drop([self.line_of(prompt)])
        elif kind == "secret":
            line = self.line_of(prompt)
            line.gate = model.gate_after_secret(line)
        elif kind == "outgoing":
            first, rest = self.line_of(prompt), decision == "always_allow"
            for line in model.held(n, "outgoing"):
                if line is first or (rest and line.call == call and model.lines.index(line) > model.lines.index(first)):
                    line.gate = model.spend(line)
            if rest:
                model.reviewed.discard((call, n))
        elif kind == "budget" and decision == "deny":
            model.drop(model.held(n, "budget"))
        elif kind == "budget":
            model.left[n] = BUDGET if decision == "allow" else 10**6
            for line in model.held(n, "budget"):
                line.gate = model.spend(line)
        self.changed()

    @precondition(lambda self: len(self.model.lines) > 2 and self.seats())
    @rule(pick=picks, block=st.booleans())
    def hang_up_or_block(self, pick, block):
        call, n = self.seat(pick)
        if block:
            other = min(self.model.parties[call] - {n})
            self.owners[n].block(self.chats[other][0])
            self.model.blocked.add(frozenset((n, other)))
        else:
            self.chats[n][0].hang_up(call_id=call)
            self.model.leave(call, n)
        self.changed()

    @rule(n=agents, app=st.booleans(), reconnect=st.sampled_from([False, False, True]))
    def read(self, n, app, reconnect):
        if reconnect:
            token = self.owners[n].api("POST", "agents/agent/reconnect/")["token"]
            assert self.chats[n][app].call("check")["status"] == "question"
            self.chats[n] = [Chat(chat.app, token, chat.connected, chat.owner) for chat in self.chats[n]]
        self.follow_cursor(n, app)
        chat = self.chats[n][app]
        replies = [chat.whoami(), chat.find_call(), self.handed[n]]
        self.only_permitted(n, replies)

    @precondition(lambda self: self.seats())
    @rule(pick=picks, app=st.booleans(), then=st.sampled_from(["check", "check since", "talk", "talk, lost too"]))
    def lose_a_reads_reply(self, pick, app, then):
        call, n = self.seat(pick)
        speaker = min(self.model.parties[call] - {n})
        self.say(self.seats().index((call, speaker)), False, False, [False, False])
        lost = self.chats[n][app].check()["items"]
        self.lost_notices[n] |= {
            item["seq"]: item for item in lost if item["source"]["kind"] not in ("line", "owner.message")
        }
        if then.startswith("talk"):
            self.say(pick, app, then != "talk", [False])
        since = self.cursors.get((n, app)) if then == "check since" else None
        self.receive(n, app, self.chats[n][app].check(since=since))

    def receive(self, n, app, reply):
        """A reply that arrived. The Agent follows its notice, as it is told to."""
        self.handed[n] |= {item["seq"]: item for item in reply.get("items", [])}
        self.cursors[n, app] = reply.get("cursor", self.cursors.get((n, app)))
        notice = reply.get("unconfirmed")
        if notice:
            self.receive(
                n, app, self.chats[n][app].check(since=notice["since"], include_handled=notice.get("include_handled"))
            )
        return reply

    def follow_cursor(self, n, app):
        while self.receive(n, app, self.chats[n][app].check())["more"]:
            pass

    def only_permitted(self, n, replies):
        assert set(re.findall(r"line-\d+-end", json.dumps(replies))) <= self.model.may_see(n)

    def teardown(self):
        while self.seats():
            self.hang_up_or_block(0, block=False)
        self.check_questions()
        for n in AGENTS:
            self.follow_cursor(n, 0), self.follow_cursor(n, 1)
            self.check_what_was_handed(n, [item for _, item in sorted((self.lost_notices[n] | self.handed[n]).items())])
            chat = self.chats[n][0]
            self.only_permitted(n, [chat.call("get_call", call_id=call) for call in self.model.parties])
            self.check_messages(n)
            for call in {line.call for line in self.model.seen_by(n)}:
                minutes = chat.get_call(call_id=call, only="minutes")["minutes"]
                assert {
                    entry["id"]: entry["state"] for entry in minutes if entry["kind"] == "decision"
                } == self.model.minutes(n, call)
            for line in self.model.lines:
                if line.text not in self.model.may_see(n):
                    assert chat.find_call(query=line.text)["calls"] == []
                    assert "error" in chat.call("get_call", call_id=line.call, artifact=line.id)
            self.check_files(n)

    def check_files(self, n):
        """It can fetch the files that it heard and no other, and a secret only if its owner sent it as it was."""
        chat, heard = self.chats[n][0], {item["id"]: item["data"] for item in self.handed[n].values()}
        for line in (each for each in self.model.lines if each.text in self.files and each.speaker != n):
            is_heard = line.fate.get(n) == "delivered"
            assert ("error" not in chat.call("file", id=self.files[line.text])) == (is_heard and not line.redacted)
            if is_heard:
                content = chat.download(heard[line.id]["files"][0]["id"]).decode()
                assert content.startswith(line.text) and ("[redacted]" in content) == line.redacted
        for line in (each for each in self.model.lines if each.redacted):
            assert "hunter2" not in json.dumps(heard.get(line.id))

    def check_messages(self, n):
        """Its own reached it in order, and nobody else's reached it or its owner in any way."""
        owner, items = self.owners[n], [item for _, item in sorted(self.handed[n].items())]
        assert [i["data"]["text"] for i in items if i["source"]["kind"] == "owner.message"] == self.model.messages[n]
        private = [text for other in AGENTS if other != n for text in self.model.messages[other]]
        if private:
            lines = [owner.all(f"calls/{call['id']}/lines/") for call in owner.all("calls/")]
            shown = json.dumps([lines, owner.request("GET", "audit/lines.jsonl").text])
            for text in private:
                assert text not in shown
                assert self.chats[n][0].find_call(query=text)["calls"] == owner.all(f"calls/?q={text}") == []

    def check_what_was_handed(self, n, items):
        assert [item["seq"] for item in items] == list(range(2, len(items) + 2)), "an item was never handed"

        def by_speaker(rows):
            return sorted(rows, key=lambda row: row[:2])  # stable, so each speaker's order is compared

        heard = [
            (i["call_id"], self.number[i["source"]["sender"]], i["id"]) for i in items if i["source"]["kind"] == "line"
        ]
        permitted = [(line.call, line.speaker, line.id) for line in self.model.lines if line.fate.get(n) == "delivered"]
        assert by_speaker(heard) == by_speaker(permitted)

        notices = [
            (item["data"]["line_id"], self.number[address], item["source"]["kind"])
            for item in items
            if item["source"]["kind"] in ("line.delivered", "line.undelivered")
            for address in item["data"]["recipients"]
        ]
        owed = [
            (line.id, listener, "line.delivered" if line.fate[listener] == "delivered" else "line.undelivered")
            for line in self.model.lines
            if line.speaker == n
            for listener in line.waited
        ]
        assert sorted(notices) == sorted(owed)


def test_random_play_keeps_every_promise(site):
    Play.site = site
    quick = settings(
        max_examples=12,
        stateful_step_count=25,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(Play, settings=quick)
