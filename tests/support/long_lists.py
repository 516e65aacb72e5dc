"""A request for each list that a door takes, filled to a given size. Each gives the text of its answer."""

import json
import re
from urllib.parse import urlencode

from federation.partners.client import EXTENSION, PATH
from tests.support.doors import tool_call
from tests.support.guests import Guest
from tests.support.scim import PATCH, USER, Provider

_SCIM_BYTES = 60_000
TOO_LONG = re.compile("too (many|large)|flat JSON|5,000 JSON|Up to 200|Name fewer|may number 50|could not be read")


def long_requests(admin, chat, call, size):
    http, guest, provider = admin.site.http, Guest(chat), Provider(admin)
    user, link_token = provider.create(f"{size}@acme.test"), admin.api("POST", "partners/")["link"].split("/")[-2]

    def many(item, size=size):
        return [item] * (size // (len(compact(item)) + 1))

    def compact(value):
        return json.dumps(value, separators=(",", ":"))

    def send(method, path, token, body, **headers):
        content = compact(body)
        headers |= {"authorization": f"Bearer {token}", "content-type": "application/json"}
        return lambda: http.request(method, path, content=content, headers=headers).text

    def api(method, route, **body):
        return send(method, f"/api/v1/{route}", admin.api_token, body)

    def mcp(message):
        return send("POST", "/mcp", chat.app.token, message, accept="application/json, text/event-stream")

    def tool(name, **arguments):
        return mcp(tool_call(name, {"as": chat.token, **arguments}))

    def rpc(method, **params):
        return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}

    def partner(**data):
        body = rpc("SendMessage", message={"parts": [{"data": data}]})
        return send("POST", PATH, link_token, body, **{"a2a-extensions": EXTENSION})

    def scim(method, path, **body):
        return send(method, f"/scim/v2/{path}", provider.token, body)

    def form(path, **fields):
        pages = admin.pages.http
        content = urlencode({"csrfmiddlewaretoken": pages.cookies["csrftoken"], **fields}, doseq=True, safe=":,\n")
        headers = {"content-type": "application/x-www-form-urlencoded"}
        return lambda: pages.post(path, content=content, headers=headers).text

    organisation = admin.pages.get("/admin/accounts/organisation/").url.path
    empty, nested = many({}), many([[[[[[[[[[]]]]]]]]]])
    wide = dict.fromkeys(map(str, range(size // 12)), 0)
    operations = many({"op": "add", "value": {}}, _SCIM_BYTES)
    names = [f"{number:x}" for number in range(size // 9)]
    return {
        "API files": api("POST", f"calls/{call}/lines/", text="Hi", files=empty),
        "API files, nested": api("POST", f"calls/{call}/lines/", text="Hi", files=nested),
        "API attention": api("POST", f"calls/{call}/lines/", text="Hi", attention=empty),
        "API also": api("POST", "calls/", agent=chat.name, to="x", also=empty),
        "API events": api("POST", "webhooks/", url="https://example.com/", events=empty),
        "API patterns": api("PATCH", "organisation/", patterns=empty),
        "API members": api("POST", "projects/", name="Launch", members=empty),
        "API leads": api("POST", "projects/", name="Launch", leads=empty),
        "MCP files": tool("talk", text="Hi", files=empty),
        "MCP attention": tool("talk", text="Hi", attention=many("a")),
        "MCP options, as a string": tool("ask_user", question="Which?", options=compact(many(1))),
        "MCP also": tool("place_call", to="x", also=many("a")),
        "MCP initialize": mcp(rpc("initialize", capabilities={"experimental": wide}, clientInfo={"name": "x"})),
        "SCIM emails": scim("POST", "Users", schemas=[USER], userName="x", emails=many({}, _SCIM_BYTES)),
        "SCIM Operations": scim("PATCH", f"Users/{user['id']}", schemas=[PATCH], Operations=operations),
        "A2A parts": send("POST", guest.url, guest.token, rpc("SendMessage", message={"parts": empty})),
        "partner events": partner(op="events", events=empty),
        "partner fields": partner(op="end", **wide),
        "form to": form("/calls/new/", agent=chat.name, to=",".join(names)),
        "form add": form(f"/calls/{call}/add/", to=",".join(names)),
        "form prompts": form("/prompts/decide/", decision="deny", prompts=" ".join(names)),
        "form patterns": form(organisation, review_outgoing="never", patterns=":\n" * (size // 4)),
        "form addresses": form("/admin/accounts/invitation/add/", role="member", addresses="a " * (size // 2)),
        "form escapes": form(f"/calls/{call}/say/", text="/" * (size // 3)),
        "form files": form(f"/calls/{call}/say/", text="Hi", files=["a"] * (size // 8)),
    }
