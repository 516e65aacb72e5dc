"""A push service and a mail server on loopback."""

import base64
import email
import email.policy
import json
import os

import http_ece
from aiosmtpd.controller import Controller
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from tests.support.processes import free_port
from tests.support.receivers import Receiver


class PushService(Receiver):
    """Both a push service and the browser behind it."""

    def __init__(self):
        super().__init__(201)
        self.key, self.auth = ec.generate_private_key(ec.SECP256R1()), os.urandom(16)

    def subscribe(self, owner, endpoint=None):
        point = self.key.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
        keys = {
            k: base64.urlsafe_b64encode(v).decode().rstrip("=") for k, v in [("p256dh", point), ("auth", self.auth)]
        }
        return owner.pages.submit("/settings/push/", endpoint=endpoint or f"http://127.0.0.1:{self.port}/send", **keys)

    @property
    def shown(self):
        assert all(each.headers["ttl"] == "86400" for each in self.received)
        opened = (http_ece.decrypt(each.body, private_key=self.key, auth_secret=self.auth) for each in self.received)
        return list(map(json.loads, opened))

    @property
    def signed_with(self):
        return self.received[-1].headers["authorization"].partition("k=")[2]

    @property
    def claims(self):
        token = self.received[-1].headers["authorization"].removeprefix("vapid t=")
        return json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))


class MailServer:
    def __init__(self):
        self.port, self.received, self.controller = free_port(), [], None
        self.refusals, self.tried = {}, []

    async def handle_RCPT(self, server, session, envelope, address, options):
        self.tried.append(address)
        envelope.rcpt_tos.append(address)
        return self.refusals.get(address, "250 OK")

    async def handle_DATA(self, server, session, envelope):
        self.received.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"

    def start(self):
        self.controller = Controller(self, hostname="127.0.0.1", port=self.port)
        self.controller.start()
