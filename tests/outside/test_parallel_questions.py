"""Fifty questions at once on one call, answered in a shuffled order through a `kill -9`."""

import asyncio
import contextlib
import random
import time
from functools import partial

import httpx
import httpx2
from a2a import types as a2a
from a2a.client import ClientConfig, create_client
from a2a.client.errors import A2AClientError

from tests.support.a2a_client import everything, request
from tests.support.doors import in_background
from tests.support.guests import Guest
from tests.support.in_process import eventually
from tests.support.partner_servers import PartnerServers, connect, pair
from tests.support.processes import Server

QUESTIONS = [f"Question {number}" for number in range(50)]
ANSWERS = [text.upper() for text in QUESTIONS]


def ask_until_answered(chat, text):
    while True:
        with contextlib.suppress(httpx2.TransportError, AssertionError):
            question = chat.say(text, kind="question", key=text, wait_seconds=50)["question"]
            if question["state"] not in ("open", "accepted"):
                return question["answer"]["text"]
        time.sleep(0.3)  # the server is down, and nothing tells a client when it is back


def answer_shuffled(chat, server):
    asked = {}

    def has_all():
        asked.update((item["id"], item["data"]["text"]) for item in chat.items() if "to_answer" in item["data"])
        return len(asked) == len(QUESTIONS)

    eventually(has_all, 120)
    for number, (question, text) in enumerate(
        random.Random(1).sample(sorted(asked.items(), key=lambda each: each[1]), 50)
    ):
        if number % 10 == 0:
            chat.call("talk", text="Received", about=question, state="accepted")
        if number == 25:
            server.kill(), server.up()
        # Lines for a partner that is down count as held, and only so many may be.
        answering = partial(chat.call, "talk", text=text.upper(), about=question, state="answered")
        eventually(lambda answering=answering: answering().get("error", {}).get("code") != "too_many", 120)
    eventually(lambda: chat.whoami()["owed"] == [], 60)
    assert len(chat.owner.all("minutes/?state=answered")) == len(chat.owner.all("minutes/")) == 50


def test_from_an_agent(tmp_path):
    with Server(tmp_path, SWITCHBOARD_RATE_LIMITS="off") as server:
        asker, answerer = server.person("Maya").agent("ci"), server.person("Omar").agent("billing")
        asker.calls(answerer)
        waits = [in_background(ask_until_answered, asker, text) for text in QUESTIONS]
        answer_shuffled(answerer, server)

        assert [each.result(60) for each in waits] == ANSWERS


def test_between_partners(tmp_path):
    with PartnerServers(tmp_path, "-c", "fsync=off") as both:
        asker, answerer = (owner.agent("agent") for owner in pair(*both.servers))
        connect(asker, answerer)
        waits = [in_background(ask_until_answered, asker, text) for text in QUESTIONS]
        answer_shuffled(answerer, both.servers[0])

        assert [each.result(60) for each in waits] == ANSWERS


def test_from_a_guest_with_the_sdk(tmp_path):
    async def ask_all(guest):
        async with httpx.AsyncClient(headers={"Authorization": f"Bearer {guest.token}"}, timeout=30) as http:
            client = await create_client(guest.url, ClientConfig(httpx_client=http, streaming=False))

            async def ask(text):
                while True:
                    with contextlib.suppress(A2AClientError):
                        (event,) = await everything(client.send_message(request(text, text)))
                        if event.task.status.state == a2a.TaskState.TASK_STATE_COMPLETED:
                            return event.task.artifacts[0].parts[0].text
                    await asyncio.sleep(0.3)

            return await asyncio.wait_for(asyncio.gather(*map(ask, QUESTIONS)), 180)

    with Server(tmp_path, SWITCHBOARD_RATE_LIMITS="off") as server:
        answerer = server.person("Omar").agent("billing")
        guest = Guest(answerer)
        first = guest.send("Ring")
        guest.send(QUESTIONS[0], messageId=QUESTIONS[0]), guest.ask("CancelTask", id=first["id"])
        answerer.owner.decide("always_allow")
        answers = in_background(asyncio.run, ask_all(guest))
        answer_shuffled(answerer, server)

        assert answers.result(60) == ANSWERS
