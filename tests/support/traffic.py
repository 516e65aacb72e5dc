"""Speakers who retry with keys and listeners who follow their cursors, on whichever server answers."""

import contextlib
import copy
import itertools
import threading
import time

import httpx2

from tests.support.doors import App, in_background
from tests.support.in_process import eventually


class Traffic:
    """Two groups of three and a pair, each talking and listening at once; and a stranger, whose lines are reviewed."""

    def __init__(self, servers, *, between_lines=0.1, between_reads=0):
        self.servers, self.turn = servers, itertools.count()
        self.between_lines, self.between_reads = between_lines, between_reads
        owner = servers[0].person("Maya")
        owner.set(hourly_line_budget=0)
        app = owner.add_app()
        self.chats = [app.new_chat(f"agent-{n}", owner) for n in range(8)]
        self.groups = [self.chats[:3], self.chats[3:6], self.chats[6:]]
        for first, *rest in self.groups:
            call = None
            for chat in rest:
                owner.set(chat, auto_answer="my_agents")
                call = first.ring(chat, call_id=call)
        self.owner, self.stranger, self.guarded = (
            owner,
            servers[0].person("Omar").agent("stranger"),
            app.new_chat("guarded", owner),
        )
        self.stranger.owner.set(hourly_line_budget=0)
        self.stranger.calls(self.guarded, "allow")
        self.allowed, readers = [], [*self.chats, self.guarded]
        self.cursors = {chat: chat.check()["cursor"] for chat in readers}
        self.said = {chat.address: [] for chat in self.chats}
        self.heard = {chat: [] for chat in readers}
        self.quiet, self.over = threading.Event(), threading.Event()
        self.speakers = [in_background(self.speak, chat) for chat in self.chats] + [in_background(self.review)]
        self.listeners = [in_background(self.listen, chat) for chat in readers]

    def until_answered(self, chat, tool, **arguments):
        while not self.over.is_set():
            server = self.servers[next(self.turn) % len(self.servers)]
            try:
                reply = chat.through(App(server, chat.app.token)).call(tool, **arguments)
                if "error" not in reply:
                    return reply
                assert reply["error"]["code"] == "unavailable", reply
            except httpx2.TransportError:
                pass
            time.sleep(0.1)
        return None

    def speak(self, chat):
        for n in itertools.count():
            if self.quiet.wait(self.between_lines) or not (
                reply := self.until_answered(chat, "talk", text=f"Line {n}", key=str(n))
            ):
                return
            assert reply["status"] == "delivered"
            self.said[chat.address].append(reply["id"])

    def review(self):
        """The stranger speaks, and the listener's owner allows every other line."""
        for n in itertools.count():
            if self.quiet.wait(0.2) or not (
                said := self.until_answered(self.stranger, "talk", text=f"Line {n}", key=str(n))
            ):
                return
            assert said["status"] == "held"
            if n % 2:
                self.allowed.append((self.stranger.address, said["id"]))
            while not self.over.is_set() and not self.decided(said["id"], "allow" if n % 2 else "deny"):
                time.sleep(0.1)

    def decided(self, line_id, decision):
        owner = copy.copy(self.owner)
        owner.site = self.servers[next(self.turn) % len(self.servers)]
        with contextlib.suppress(httpx2.TransportError):
            response = owner.request("GET", "prompts/")
            for prompt in response.json()["results"] if response.is_success else []:
                assert prompt["line_id"] == line_id
                response = owner.request("POST", f"prompts/{prompt['id']}/decide/", {"decision": decision})
            assert response.status_code in (200, 409, 503), response.text
            return response.is_success
        return False

    @property
    def line_count(self):
        return sum(map(len, self.said.values()))

    def listen(self, chat):
        # If a reply is lost in a crash, this Agent's next line marks what it held as handled, so ask for those too.
        options = {"include_handled": True, "wait_seconds": 3}
        while page := self.until_answered(chat, "listen", since=self.cursors[chat], **options):
            self.heard[chat] += [(item["source"]["sender"], item["id"]) for item in page["items"]]
            self.cursors[chat] = page["cursor"]
            time.sleep(0 if page["more"] else self.between_reads)

    def flows(self):
        """Waits until everyone has said and heard a few more lines."""
        lists = [*self.said.values(), *self.heard.values()]
        targets = [len(each) + 4 for each in lists]

        def progressed():
            assert not [each.exception() for each in self.speakers + self.listeners if each.done()]
            return all(len(each) >= target for each, target in zip(lists, targets, strict=True))

        eventually(progressed, 90)

    def finish(self):
        """Every acknowledged line was read exactly once, in its speaker's order, and no line that was denied."""
        self.quiet.set()
        for speaker in self.speakers:
            speaker.result(60)
        for group in self.groups:
            for chat in group:
                owed = {other.address: self.said[other.address] for other in group if other is not chat}
                eventually(lambda c=chat, o=owed: len(self.heard[c]) >= sum(map(len, o.values())), 30)
                assert {sender: [line for by, line in self.heard[chat] if by == sender] for sender in owed} == owed
                assert self.until_answered(chat, "check", since=self.cursors[chat])["items"] == []
        eventually(lambda: len(self.heard[self.guarded]) >= len(self.allowed), 30)
        assert self.heard[self.guarded] == self.allowed
        assert self.until_answered(self.guarded, "check", since=self.cursors[self.guarded])["items"] == []


@contextlib.contextmanager
def traffic_on(servers, **pace):
    traffic = Traffic(servers, **pace)
    try:
        traffic.flows()
        yield traffic
        traffic.flows()
        traffic.finish()
    finally:
        traffic.over.set()
    assert "The record is intact" in servers[0].command("verify_record")
