"""A stand-in for Slack on loopback: the three methods that are used, and the signed requests that Slack would send."""

import hashlib
import hmac
import json
import re
import time
from urllib.parse import urlencode

from slack_sdk.models.blocks import Block

from config.tasks import send_messages
from tests.support.filling import form_on
from tests.support.receivers import Receiver

ADMIN_PAGE = "/admin/operator/slackapp/"
TOKEN, SECRET, TEAM = "xoxb-made-up-token", "made-up-signing-secret", "T0ACME"


def reply(**answer):
    return 200, {}, json.dumps(answer).encode()


class Slack(Receiver):
    def __init__(self):
        super().__init__(self.serve)
        self.api_url = f"http://127.0.0.1:{self.port}/api/"
        self.teams, self.messages = {TOKEN: TEAM}, []

    def serve(self, request):
        team, given = self.teams.get(request.headers["authorization"].removeprefix("Bearer ")), request.json()
        if team is None:
            return reply(ok=False, error="invalid_auth")
        if request.path == "/api/auth.test":
            return reply(ok=True, team_id=team, team="Acme HQ")
        if request.path == "/api/chat.postMessage":
            name = {"channel": f"D{given['channel']}", "ts": f"1700000000.{len(self.messages):06}"}
            self.messages.append(given | name)
            return reply(ok=True, **name)
        for message in self.messages:
            if request.path == "/api/chat.update" and all(message[key] == given[key] for key in ("channel", "ts")):
                message.update(given)
                return reply(ok=True)
        return reply(ok=False, error="message_not_found")

    def connect(self, admin, token=TOKEN, secret=SECRET):
        form = form_on(admin.pages, ADMIN_PAGE, "/connect/")
        return form.send(follow=True, token=token, signing_secret=secret)

    def send(self, owner, fields, secret=SECRET, age=0, **headers):
        """To the address of this owner's organisation. Signed as Slack documents it, and not by the SDK under test."""
        body, timestamp = urlencode(fields), str(int(time.time()) - age)
        signature = hmac.new(secret.encode(), f"v0:{timestamp}:{body}".encode(), hashlib.sha256).hexdigest()
        signed = {
            "content-type": "application/x-www-form-urlencoded",
            "x-slack-request-timestamp": timestamp,
            "x-slack-signature": f"v0={signature}",
        }
        return owner.site.http.post(f"/slack/{owner.code}/", content=body, headers=signed | headers)

    def command(self, owner, text, user, team=TEAM):
        fields = {"command": "/switchboard", "text": text, "team_id": team, "user_id": user, "user_name": user.lower()}
        return self.send(owner, fields)

    def code_for(self, owner):
        return re.search("/switchboard (link [a-z0-9]+)", owner.pages.submit("/settings/slack/begin/").text)[1]

    def link(self, owner, user):
        self.command(owner, self.code_for(owner), user)
        form = form_on(owner.pages, "/settings/slack/", "/confirm/")
        return form.send(follow=True, **dict(form.buttons))

    def click(self, owner, button, user, team=TEAM, **signing):
        payload = {"type": "block_actions", "team": {"id": team}, "user": {"id": user}, "actions": [button]}
        return self.send(owner, {"payload": json.dumps(payload)}, **signing)


def buttons_of(message):
    rows = [block["elements"] for block in message["blocks"] if block["type"] == "actions"]
    return {button["text"]["text"]: button for row in rows for button in row}


def texts_of(message, kind="plain_text"):
    parts = [part for block in message["blocks"] for part in block.get("elements") or [block["text"]]]
    return [part["text"] for part in parts if part["type"] == kind]


def latest(slack):
    send_messages()
    for block in Block.parse_all(slack.messages[-1]["blocks"]):
        block.validate_json()  # the SDK knows Slack's limits
    return slack.messages[-1]
