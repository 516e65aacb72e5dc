"""A partner's server, played by the test: it posts to our door, and a receiver on loopback takes what we send."""

import json

from core.tokens import new_id
from federation.partners import immediate_send
from federation.partners.client import EXTENSION, PATH
from tests.support.in_process import eventually
from tests.support.receivers import Receiver

PARTNERS_PAGE = "/admin/accounts/partnership/"


def envelope(data):
    message = {"messageId": new_id(), "role": "ROLE_USER", "extensions": [EXTENSION], "parts": [{"data": data}]}
    return {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": message}}


def event(type, **fields):
    return {"type": type, "id": new_id(), **fields}


def line(text="Hello", **fields):
    return event("line", **{"line": new_id(), "text": text, **fields})


class Peer(Receiver):
    def __init__(self, site, code):
        super().__init__(self.acknowledge)
        self.site, self.code, self.token, self.heard = site, code, "", []
        self.address, self.server_url = f"buyer@{code}.switchboard", f"http://127.0.0.1:{self.port}"
        self.sent = {}  # the ids of each call's events

    def acknowledge(self, request):
        data, reply = request.json()["params"]["message"]["parts"][0]["data"], {}
        self.heard.append(data)
        if data["op"] == "events":
            reply = {"received": data["after"] + len(data["events"]), "received_id": data["events"][-1]["id"]}
        elif data["op"] == "pair":
            self.token = data["token"]
            reply = {name: value for name, value in self.introduction().items() if name not in ("op", "url")}
        elif data["op"] == "check":
            reply = {"restored_at": None, "out_of_step": []}
        return 200, {}, json.dumps({"result": {"message": {"parts": [{"data": reply}]}}}).encode()

    def post(self, content, token=None):
        headers = {"authorization": f"Bearer {self.token if token is None else token}", "a2a-extensions": EXTENSION}
        response = self.site.http.post(PATH, content=content, headers=headers)
        settle()
        return response

    def ask(self, data, token=None):
        """The reply's data, or the refusal's reason."""
        reply = self.post(json.dumps(envelope(data)), token).json()
        if "error" in reply:
            return reply["error"]["data"][0]["reason"]
        return reply["result"]["message"]["parts"][0]["data"]

    def introduction(self):
        ours = {"code": self.code, "name": "Zebra Ltd", "token": new_id() * 2, "restored_at": None}
        return {"op": "pair", "url": self.server_url, **ours}

    def pair(self, admin):
        self.token = self.ask(self.introduction(), link_token(admin))["token"]
        return self

    def batch(self, call, *events):
        """What follows all that has been taken so far."""
        before = self.sent.get(call, [])
        return {"op": "events", "call": call, "after": len(before), "after_id": "".join(before[-1:]), "events": events}

    def tell(self, call, *events):
        reply = self.ask(self.batch(call, *events))
        assert isinstance(reply, dict), reply
        self.sent.setdefault(call, []).extend(each["id"] for each in events)

    def ringing(self, to, **fields):
        return event("ring", **{"caller": self.address, "to": to, "owner": {"id": "1", "name": "Zed Zebra"}, **fields})

    def ring(self, to, **fields):
        self.tell(call := new_id(), self.ringing(to, **fields))
        return call

    def calls(self, chat, **fields):
        call = self.ring(chat.address, **fields)
        chat.owner.decide("always_allow", kind="ring", call_id=call), chat.check(), settle()
        return call


def link_token(admin):
    return admin.api("POST", "partners/")["link"].split("/")[-2]


def settle():
    eventually(immediate_send.is_idle)
