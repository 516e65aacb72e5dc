"""An A2A guest that speaks JSON-RPC by hand."""

import base64
import itertools
import json

_ids = itertools.count(1)


def file_part(name, content):
    return {"raw": base64.b64encode(content).decode(), "filename": name}


def state(task):
    return task["status"]["state"].removeprefix("TASK_STATE_")


def answer(task):
    return task["artifacts"][0]["parts"][0]["text"]


class Guest:
    def __init__(self, chat, name="Helpdesk bot"):
        self.http, self.added = chat.owner.site.http, chat.owner.api("POST", f"agents/{chat.name}/guests/", name=name)
        self.url, self.token, self.address = self.added["url"], self.added["token"], self.added["address"]
        self.route = f"agents/{chat.name}/guests/{self.added['id']}/"
        self.headers = {"authorization": f"Bearer {self.token}", "a2a-version": "1.0"}

    def card(self):
        return self.http.get(f"{self.url}.well-known/agent-card.json", headers=self.headers)

    def post(self, method, **params):
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
        return self.http.post(self.url, content=body, headers=self.headers)

    def ask(self, method, **params):
        reply = self.post(method, **params).json()
        assert "result" in reply, reply
        return reply["result"]

    def refused(self, method, **params):
        """JSON-RPC's code, and Switchboard's."""
        error = self.post(method, **params).json()["error"]
        return error["code"], error.get("data", [{}])[0].get("metadata", {}).get("code")

    def message(self, *parts, wait=False, **fields):
        parts = [{"text": part} if isinstance(part, str) else part for part in parts]
        message = {"messageId": f"message-{next(_ids)}", "role": "ROLE_USER", "parts": parts, **fields}
        return {"message": message, "configuration": {"returnImmediately": not wait}}

    def send(self, *parts, **fields):
        return self.ask("SendMessage", **self.message(*parts, **fields))["task"]

    def refused_to_send(self, *parts, **fields):
        return self.refused("SendMessage", **self.message(*parts, **fields))

    def get(self, task):
        return self.ask("GetTask", id=task["id"])

    def states(self, *tasks):
        return [state(self.get(task)) for task in tasks]
