"""Push and email, against receivers on loopback."""

import base64
import email
import email.policy
import json
import os
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import http_ece
import pytest
from aiosmtpd.controller import Controller
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from switchboard_operator.tasks import send_messages, sweep
from tests.support.doors import kinds
from tests.support.in_process import eventually, in_own_connection
from tests.support.processes import free_port


class PushService:
    """Both a push service and the browser behind it."""

    def __init__(self):
        self.port, self.key, self.auth = free_port(), ec.generate_private_key(ec.SECP256R1()), os.urandom(16)
        self.received, self.status, self.server, self.signed_with = [], 201, None, None

    def subscribe(self, owner, endpoint=None):
        point = self.key.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
        keys = {
            k: base64.urlsafe_b64encode(v).decode().rstrip("=") for k, v in [("p256dh", point), ("auth", self.auth)]
        }
        return owner.pages.submit("/settings/push/", endpoint=endpoint or f"http://127.0.0.1:{self.port}/send", **keys)

    def start(self):
        service = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["content-length"]))
                assert self.headers["authorization"].startswith("vapid ") and self.headers["ttl"] == "86400"
                service.signed_with = self.headers["authorization"].partition("k=")[2]
                service.received.append(
                    json.loads(http_ece.decrypt(body, private_key=service.key, auth_secret=service.auth))
                )
                self.send_response(service.status)
                self.end_headers()

        self.server = HTTPServer(("127.0.0.1", self.port), Handler)
        threading.Thread(target=self.server.serve_forever, args=[0.05], daemon=True).start()


@pytest.fixture
def push(settings):
    settings.PUSH_HOSTS = ["127.0.0.1"]
    service = PushService()
    yield service
    if service.server:
        service.server.shutdown()


class MailServer:
    def __init__(self):
        self.port, self.received, self.controller = free_port(), [], None

    async def handle_DATA(self, server, session, envelope):
        self.received.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"

    def start(self):
        self.controller = Controller(self, hostname="127.0.0.1", port=self.port)
        self.controller.start()


@pytest.fixture
def mail(settings):
    server = MailServer()
    settings.EMAIL_BACKEND, settings.EMAIL_IS_SET_UP = "django.core.mail.backends.smtp.EmailBackend", True
    settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", server.port
    yield server
    if server.controller:
        server.controller.stop()


def test_a_push_is_retried_until_the_service_is_up_and_sent_once(caller, callee, omar, push, clock):
    push.subscribe(omar)
    caller.ring(callee, title="Zebra")
    send_messages()

    push.start()
    for _ in range(2):
        clock.skip(minutes=1)
        send_messages()

    link = f"http://127.0.0.1:8000/prompts/{omar.prompts()[0]['id']}/"
    assert push.received == [{"title": "planner is calling builder", "body": "Open your Inbox to decide.", "url": link}]


def test_a_burst_is_one_push_without_line_text(caller, reviewed, omar, push):
    push.start(), push.subscribe(omar)
    for n in range(5):
        caller.say(f"Zebra {n}")

    send_messages()

    assert [each["title"] for each in push.received] == ["planner has a line for builder"]


def test_a_subscription_that_is_gone_is_forgotten(caller, callee, omar, push):
    push.start(), push.subscribe(omar)
    assert "Turn off in 1 browser" in omar.pages.text("/settings/")
    push.status = 410
    caller.ring(callee)

    send_messages()

    assert "Turn off" not in omar.pages.text("/settings/")


@pytest.mark.parametrize("endpoint", ["https://elsewhere.invalid/", "https://127.0.0.1@elsewhere.invalid/", "http://["])
def test_only_known_push_services_are_accepted(omar, push, endpoint):
    response = push.subscribe(omar, endpoint)

    assert response.status_code == 400 and "known push service" in response.text


def test_an_email_goes_after_two_minutes_and_is_retried(caller, callee, reviewed, omar, mail, clock):
    caller.say("Zebra"), callee.ask_user(question="Zebra?")
    clock.skip(minutes=2, seconds=1)
    send_messages()

    mail.start()
    caller.ask_user(question="Too recent")
    for _ in range(2):
        clock.skip(seconds=40)
        send_messages()

    (message,) = mail.received
    assert (message["to"], message["subject"]) == (omar.email, "Switchboard: 2 things need you")
    assert "builder has a question for you" in message.get_content() and "Zebra" not in str(message)


def test_no_email_for_a_decided_prompt_or_someone_who_wants_none(caller, callee, call, maya, mail, clock):
    mail.start()
    maya.set(notify_by_email=False)
    caller.ask_user(question="May I?")
    clock.skip(minutes=3)

    send_messages()

    assert mail.received == []


def test_a_silent_mail_server_delays_nothing_else(caller, callee, omar, mail, push, clock):
    push.start(), push.subscribe(omar)
    caller.ring(callee)
    clock.skip(minutes=3)

    with socket.create_server(("127.0.0.1", mail.port)) as silent:
        sending = in_own_connection(send_messages)
        with silent.accept()[0]:
            eventually(lambda: push.received)
            clock.skip(hours=24)
            sweep()
            assert (len(push.received), kinds(caller.items()), sending.done()) == (1, ["call.unanswered"], False)
    sending.result(15)


def test_a_password_reset_is_emailed_or_says_why_not(site, maya, mail, settings):
    visitor = type(maya.pages)(site)
    assert visitor.submit("/accounts/password/reset/", email=maya.email).status_code == 503

    mail.start()
    visitor.submit("/accounts/password/reset/", email=maya.email)
    assert "/accounts/password/reset/key/" in mail.received[0].get_content()

    settings.EMAIL_IS_SET_UP = False
    assert "changepassword" in visitor.text("/accounts/password/reset/")
