"""Lines both ways on calls between two servers, and the proof that each speaker was told what became of every one."""

import contextlib
import itertools
import threading
import time

import httpx2

from tests.support.doors import in_background, together
from tests.support.in_process import eventually
from tests.support.partner_servers import connect, pair


class PartnerTraffic:
    """Each server places two calls. On one of them, the called owner reviews each line and denies every other one."""

    def __init__(self, servers, *, between_lines):
        self.between_lines, self.listener_of, self.reviewed = between_lines, {}, []
        owners = pair(*servers)
        apps = {owner: owner.add_app() for owner in owners}
        for n, (decision, sides) in enumerate(itertools.product(["always_allow", "allow"], [owners, owners[::-1]])):
            caller, callee = (apps[owner].new_chat(f"agent-{n}", owner) for owner in sides)
            connect(caller, callee, decision)
            self.listener_of |= {caller: callee, callee: caller}
            self.reviewed += [caller] * (decision == "allow")
        self.chats, self.allowed = list(self.listener_of), set()
        self.cursors = {chat: chat.check()["cursor"] for chat in self.chats}
        self.said, self.heard, self.told = ({chat: [] for chat in self.chats} for _ in range(3))
        self.quiet, self.over = threading.Event(), threading.Event()
        self.speakers = [in_background(self.speak, chat) for chat in self.chats]
        self.others = [in_background(self.listen, chat) for chat in self.chats]
        self.others += [in_background(self.review, chat) for chat in self.reviewed]

    def until_answered(self, chat, tool, **arguments):
        while not self.over.is_set():
            with contextlib.suppress(httpx2.TransportError):
                reply = chat.call(tool, **arguments)
                if "error" not in reply:
                    return reply
                assert reply["error"]["code"] in ("unavailable", "too_many"), reply
            time.sleep(0.5)
        return None

    def speak(self, chat):
        for n in itertools.count():
            if self.quiet.wait(self.between_lines) or not (
                reply := self.until_answered(chat, "talk", text=f"Line {n}", key=str(n))
            ):
                return
            self.said[chat].append(reply["id"])

    def listen(self, chat):
        # If a reply is lost in a crash, this Agent's next line marks what it held as handled, so ask for those too.
        options = {"include_handled": True, "wait_seconds": 3}
        while page := self.until_answered(chat, "listen", since=self.cursors[chat], **options):
            for item in page["items"]:
                kind, data = item["source"]["kind"], item["data"]
                if kind == "line":
                    assert item["source"]["sender"] == self.listener_of[chat].address
                    assert self.listener_of[chat] not in self.reviewed or item["id"] in self.allowed, item
                    self.heard[chat].append((item["id"], data["text"]))
                else:
                    assert kind in ("line.delivered", "line.undelivered"), item
                    self.told[chat].append((data["line_id"], data.get("reason", "delivered")))
            self.cursors[chat] = page["cursor"]
            time.sleep(0 if page["more"] else 0.5)

    def review(self, speaker):
        listener = self.listener_of[speaker]
        while not self.over.wait(0.5):
            with contextlib.suppress(httpx2.TransportError):
                response = listener.owner.request("GET", "prompts/")
                assert response.status_code in (200, 503), response.text
                for prompt in response.json()["results"] if response.is_success else []:
                    if prompt["line_id"] in self.said[speaker]:
                        self.decide(listener.owner, prompt, allow=self.said[speaker].index(prompt["line_id"]) % 2)

    def decide(self, owner, prompt, *, allow):
        if allow:
            self.allowed.add(prompt["line_id"])
        response = owner.request("POST", f"prompts/{prompt['id']}/decide/", {"decision": "allow" if allow else "deny"})
        assert response.status_code in (200, 409, 503), response.text

    @property
    def line_count(self):
        return sum(map(len, self.said.values()))

    def wait_until(self, condition):
        def reached():
            for work in self.speakers + self.others:
                if work.done():
                    work.result()
            return condition()

        eventually(reached, 180)

    def flows(self):
        """Waits until everyone has heard a line, and been told of one."""
        counts = [(each, len(each)) for each in (*self.heard.values(), *self.told.values())]
        self.wait_until(lambda: all(len(each) > count for each, count in counts))

    def finish(self):
        """Each line was heard once and in order, unless it was denied, and its speaker was told which, once."""
        self.quiet.set()
        self.wait_until(lambda: all(speaker.done() for speaker in self.speakers))
        for speaker, listener in self.listener_of.items():
            said, heard, told = self.said[speaker], self.heard[listener], self.told[speaker]
            owed = {line: f"Line {n}" for n, line in enumerate(said) if n % 2 or speaker not in self.reviewed}
            self.wait_until(lambda: len(heard) >= len(owed) and len(told) >= len(said))  # noqa: B023 (used at once)
            assert heard == list(owed.items())
            assert sorted(told) == sorted((line, "delivered" if line in owed else "denied") for line in said)
            assert [line for line, fate in told if fate == "delivered"] == list(owed)
        self.over.set()
        for work in self.others:
            work.result(90)
        for chat in self.chats:
            assert chat.items(since=self.cursors[chat], include_handled=True) == []


@contextlib.contextmanager
def traffic_between(servers, *, between_lines):
    traffic = PartnerTraffic(servers, between_lines=between_lines)
    try:
        traffic.flows()
        yield traffic
        traffic.finish()
    finally:
        traffic.over.set()
    for verdict in together(*(lambda server=server: server.command("verify_record") for server in servers)):
        assert "The record is intact" in verdict
