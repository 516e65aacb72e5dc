"""People and chats, acting only through HTTP."""

import itertools
import json
import re
from concurrent.futures import ThreadPoolExecutor

PASSWORD = "correct horse battery"
_background = ThreadPoolExecutor(256)
_ids = itertools.count(1)


def in_background(work, *args, **kwargs):
    return _background.submit(work, *args, **kwargs)


def together(*works):
    return [each.result(120) for each in [in_background(work) for work in works]]


def texts(items):
    return [item["data"]["text"] for item in items if item["source"]["kind"] == "line"]


def kinds(items):
    return [item["source"]["kind"] for item in items]


def statuses(lines):
    return [line["data"]["text"] for line in lines if line["source"]["kind"] == "status"]


def tool_call(tool, arguments, request_id=None):
    params = {"name": f"switchboard_{tool}", "arguments": arguments}
    return {"jsonrpc": "2.0", "id": request_id or next(_ids), "method": "tools/call", "params": params}


class App:
    def __init__(self, site, token, id=None, path=None):
        self.site, self.token, self.id = site, token, id
        self.path = path or f"/mcp/t/{token}"

    def post(self, message, **headers):
        accept = {"accept": "application/json, text/event-stream", "content-type": "application/json"}
        return self.site.http.post(self.path, content=json.dumps(message), headers=accept | headers)

    def call(self, tool, **arguments):
        """The reply, or the refusal. Every reply is held to the conventions that all tools share."""
        response = self.post(tool_call(tool, arguments))
        assert response.status_code == 200, response.text
        result = response.json()["result"]
        reply = result["structuredContent"]
        assert [json.loads(block["text"]) for block in result["content"] if block["type"] == "text"] == [reply]
        assert result["isError"] == ("error" in reply)
        written, page = json.dumps(reply, ensure_ascii=False), reply.get("items", reply.get("lines"))
        assert len(written) <= 24_000 if page is None else len(written.encode()) <= 10_000 or len(page) == 1
        return reply

    def attempt(self):
        return self.call("connect")["attempt"]

    def new_chat(self, name, owner=None, **arguments):
        reply = self.call("connect", attempt=self.attempt(), intent="new", name=name, **arguments)
        return Chat(self, reply["token"], reply, owner)


class Chat:
    """`chat.tool(...)` must succeed; `chat.refused("tool", ...)` must not, and gives the error."""

    def __init__(self, app, token, connected, owner=None):
        self.app, self.token, self.connected, self.owner = app, token, connected, owner
        self.name, self.address = connected["name"], connected["address"]

    def call(self, tool, **arguments):
        return self.app.call(tool, **arguments, **{"as": self.token})

    def __getattr__(self, tool):
        def call(**arguments):
            reply = self.call(tool, **arguments)
            assert "error" not in reply and reply.get("status") != "question", reply
            return reply

        return call

    def refused(self, tool, **arguments):
        reply = self.call(tool, **arguments)
        assert "error" in reply, reply
        return reply["error"]

    def say(self, text, **arguments):
        return self.talk(text=text, **arguments)

    def ask(self, text, **arguments):
        return self.talk(text=text, kind="question", **arguments)["id"]

    def answer(self, question, text=None, **arguments):
        return self.talk(text=text, about=question, state="answered", **arguments)

    def upload(self, name, content, **arguments):
        begun = self.file(name=name, **arguments)
        response = self.app.site.http.put(begun["upload_url"], content=content)
        assert response.status_code == 200, response.text
        return begun["file_id"]

    def download(self, file_id):
        response = self.app.site.http.get(self.file(id=file_id)["download_url"])
        assert response.status_code == 200, response.text
        return response.content

    def items(self, **arguments):
        return self.check(**arguments)["items"]

    def hears(self, **arguments):
        return texts(self.items(**arguments))

    def transcript(self, call_id, **arguments):
        return self.get_call(call_id=call_id, **arguments)["lines"]

    def ring(self, other, **arguments):
        return self.place_call(to=other.address, **arguments)["call_id"]

    def calls(self, other, decision="always_allow", **arguments):
        """Rings, has it answered, and reads both sides' notices."""
        call_id = self.ring(other, **arguments)
        other.owner.decide(decision, kind="ring", agent=other.name, call_id=call_id)
        self.check(), other.check()
        return call_id

    def through(self, app):
        """The same token in another App, without the connect exchange."""
        return Chat(app, self.token, self.connected, self.owner)

    def in_new_chat(self, app=None):
        app = app or self.app
        reply = app.call("connect", attempt=app.attempt(), intent="existing", token=self.token)
        return Chat(app, self.token, reply, self.owner)


class Owner:
    def __init__(self, site, name, email, code, api_token):
        self.site, self.name, self.email, self.code, self.api_token = site, name, email, code, api_token
        self._browser = None

    def request(self, method, route, body=None):
        headers = {"authorization": f"Bearer {self.api_token}", "content-type": "application/json"}
        content = None if body is None else json.dumps(body)
        return self.site.http.request(method, f"/api/v1/{route}", content=content, headers=headers)

    def api(self, method, route, **body):
        response = self.request(method, route, body or None)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def get(self, route):
        return self.api("GET", route)

    def all(self, route):
        page = self.get(route)
        return page["results"] + (self.all(page["next"].partition("/api/v1/")[2]) if page["next"] else [])

    def add_app(self, name="Laptop", product="claude-code"):
        added = self.api("POST", "apps/", name=name, product=product)
        return App(self.site, added["token"], added["id"])

    def agent(self, name, **arguments):
        return self.add_app().new_chat(name, self, **arguments)

    def set(self, chat=None, **fields):
        return self.api("PATCH", f"agents/{chat.name}/" if chat else "me/", **fields)

    def prompts(self, **match):
        return [prompt for prompt in self.all("prompts/") if match.items() <= prompt.items()]

    def decide(self, decision, note=None, choice=None, **match):
        """Decides the oldest prompt that matches."""
        prompt = self.prompts(**match)[0]
        self.api("POST", f"prompts/{prompt['id']}/decide/", decision=decision, note=note, choice=choice)
        return prompt

    def speak(self, call, text, **fields):
        return self.api("POST", f"calls/{call}/lines/", text=text, **fields)

    def block(self, chat):
        return self.api("POST", "blocks/", address=chat.address)

    def befriend(self, other):
        assert other.pages.submit(self.get("me/")["invite_url"]).status_code == 200

    def colleague(self, name, role="member"):
        return self.site.person(name, join=self.code, role=role)

    @property
    def pages(self):
        self._browser = self._browser or Pages(self.site).sign_in(self.email)
        return self._browser


class Pages:
    """A browser without JavaScript."""

    def __init__(self, site):
        self.http = site.new_client(follow_redirects=True)

    def get(self, path, **options):
        return self.http.get(path, **options)

    def text(self, path):
        response = self.get(path)
        assert response.status_code == 200, response.text
        return response.text

    def submit(self, path, files=None, **fields):
        if "csrftoken" not in self.http.cookies:
            self.get("/accounts/login/")
        return self.http.post(path, data={"csrfmiddlewaretoken": self.http.cookies["csrftoken"], **fields}, files=files)

    def sign_in(self, email):
        assert self.submit("/accounts/login/", login=email, password=PASSWORD).url.path == "/"
        return self


class Site:
    """Subclasses say how to reach it and how to run a command on it."""

    def person(self, name, *, organisation=None, join=None, role="member", superuser=False):
        email = re.sub(r"[^a-z]", "", name.lower()) + f"{next(_ids)}@example.com"
        where = ["--join", join, "--role", role] if join else ["--organisation", organisation or f"{name} & Co"]
        flags = ["--json", "--password-stdin", *["--superuser"] * superuser]
        printed = self.command("add_person", "--email", email, "--name", name, *where, *flags, stdin=PASSWORD)
        return Owner(self, name, **json.loads(printed))


def code_of(response):
    return response.status_code, response.json()["error"]["code"]
