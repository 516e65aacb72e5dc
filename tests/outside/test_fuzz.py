"""No input at any door gives a server error or logs a traceback. FUZZ_SEED and FUZZ_ROUNDS make it try more."""

import itertools
import json
import re
from urllib.parse import parse_qsl, urljoin, urlsplit

import pytest
from django.apps import apps
from django.test import Client

from accounts.models import Invitation, Person
from tests.support.doors import tool_call
from tests.support.fuzzing import TEXTS, Forms, Fuzzer, Request, routes

CSRF = "c" * 32
QUERIES = ["page", "q", "cursor", "before", "from", "artifact", "next"]
ADMIN_QUERIES = ["p", "o", "q", "_popup", "_to_field", "_changelist_filters", "_facets", "id", "agent", "organisation"]
DESTRUCTIVE = re.compile(r"retire|reconnect|revoke|remove|block|hang.up|delete|logout|rotate|decide|disconnect")


@pytest.fixture
def fuzzer(site, caplog, settings, monkeypatch):
    settings.RATE_LIMITS = settings.ACCOUNT_RATE_LIMITS = settings.IDP_OIDC_RATE_LIMITS = False
    monkeypatch.setattr("core.limits.WAIT_MOST", 0)
    return Fuzzer(caplog)


@pytest.fixture
def known(settings, maya, omar, noor, caller, callee, third, call):
    """Real values by parameter name, so that a request gets past its first lookup."""
    line = caller.say("Hello", artifact={"name": "a.txt", "media_type": "text/plain", "content": "x"})
    third.ring(caller), maya.befriend(omar), maya.block(third)
    caller.ask_user(question="Which?", options=["a", "b"], wait_seconds=0)
    maya.set(caller, guidance="Be brief.")
    maya.api("POST", "projects/", name="planner", members=[{"agent": "planner", "role": "Lead"}])
    maya.pages.submit("/admin/accounts/invitation/add/", addresses="a@example.com", role="member", send="a@example.com")
    Person.objects.filter(email=maya.email).update(is_superuser=True)
    settings.PRIVATE_HOSTS = ["127.0.0.1"]
    maya.api("POST", "webhooks/", url="http://127.0.0.1/never-sent-to", events=["call.ended"])
    ids = {f"{kind}_id": maya.all(f"{kind}s/")[0]["id"] for kind in ("prompt", "contact", "block", "app", "webhook")}
    return ids | {
        "name": "planner",
        "agent": "planner",
        "call_id": call,
        "line_id": line["id"],
        "to": callee.address,
        "address": callee.address,
        "code": omar.get("me/")["invite_url"].split("/")[-2],
        "token": Invitation.objects.get().token,
        "extension": "csv",
        "app_label": "accounts",
    }


def paths(fuzzer, known, chosen):
    """Each chosen route with real parameters, after trying it with bad ones. Those that destroy things come last."""
    for template, names in sorted(routes(), key=lambda route: bool(DESTRUCTIVE.search(route[0]))):
        if chosen(template):
            good = {name: known.get(name) or _id_in(template, known) for name in names}
            bad = [template % (good | {name: text}) for name in names for text in fuzzer.some(TEXTS, 2)]
            yield template % good, bad


def _id_in(template, known):
    if model := re.match(r"/admin/(\w+)/(\w+)/", template):
        row = apps.get_model(*model.groups()).objects.order_by("id").first()
        return row.id if row else 1
    return next((known[name] for name in known if f"/{name.removesuffix('_id')}s/" in template), known["line_id"])


def signed_in(owner):
    """A new session, since the last request may have ended one."""
    client = Client()
    client.force_login(Person.objects.get(email=owner.email))
    return {"cookie": f"sessionid={client.cookies['sessionid'].value}; csrftoken={CSRF}", "x-csrftoken": CSRF}


@pytest.mark.parametrize("door", ["pages", "admin", "signed out"])
def test_pages_and_their_forms(fuzzer, known, maya, door):
    def chosen(route):
        if door == "signed out":
            return route.startswith(("/accounts/", "/join/", "/invite/", "/admin/login"))
        return not route.startswith("/api/") and route.startswith("/admin/") == (door == "admin")

    forms = {}
    for path, bad_paths in paths(fuzzer, known, chosen):
        headers = {"cookie": f"csrftoken={CSRF}", "x-csrftoken": CSRF} if door == "signed out" else signed_in(maya)
        get = Request("GET", path, headers)
        status, text = fuzzer.send(get)
        for bad, method in itertools.product(bad_paths, ["GET", "POST"]):
            fuzzer.send(Request(method, bad, headers))
        fuzzer.vary_envelope(get, 1)
        if status not in (404, 405):
            page = Forms(text)
            linked = {name for link in page.links for name, _ in parse_qsl(link)}
            names = fuzzer.some(ADMIN_QUERIES if door == "admin" else QUERIES, 3)
            fuzzer.vary_fields(get, "query", 1, [*names, *sorted(linked)])
            for method, action, fields in page.found:
                fields.pop("csrfmiddlewaretoken", None)
                target = urlsplit(urljoin(path, action)).path
                forms[method, target, *fields] = Request(
                    method, target, **{"query" if method == "GET" else "form": fields}
                )
        forms.setdefault(("POST", path), Request("POST", path, form={}))

    for form in sorted(forms.values(), key=lambda form: bool(DESTRUCTIVE.search(form.path))):
        form.headers = headers if door == "signed out" else signed_in(maya)
        fuzzer.vary_fields(form, "query" if form.method == "GET" else "form", 1)
        fuzzer.vary_envelope(form, 1)
    fuzzer.check()


def example(schema, known, name="", components=None):
    """A value that fits a JSON schema."""
    if "$ref" in schema:
        return example(components[schema["$ref"].rpartition("/")[2]], known, name, components)
    if "properties" in schema:
        return {name: example(each, known, name, components) for name, each in schema["properties"].items()}
    if "items" in schema:
        return [example(schema["items"], known, name, components)]
    plain = {"integer": 1, "number": 0, "boolean": True}.get(schema.get("type"), known.get(name, "text"))
    return schema.get("enum", [plain])[0]


def test_the_owner_api(fuzzer, known, maya):
    headers, schema = {"authorization": f"Bearer {maya.api_token}"}, json.loads(maya.request("GET", "schema/").text)
    known, deletions = known | {"time_zone": "UTC"}, []
    for path, bad_paths in paths(fuzzer, known, lambda route: route.startswith("/api/")):
        documented = (
            each for route, each in schema["paths"].items() if re.fullmatch(re.sub("{.*?}", "[^/]+", route), path)
        )
        for method, operation in next(documented, {"get": {}}).items():
            request = Request(method.upper(), path, headers)
            if body := operation.get("requestBody"):
                shape = body["content"]["application/json"]["schema"]
                request.json = example(shape, known, components=schema["components"]["schemas"])
            for bad in bad_paths:
                fuzzer.send(Request(request.method, bad, headers, json=request.json))
            if method == "delete":
                deletions.append(request)
                continue
            fuzzer.vary_fields(request, "json", 3)
            fuzzer.vary_fields(request, "query", 1, [each["name"] for each in operation.get("parameters", [])])
            fuzzer.vary_envelope(request, 3)
            fuzzer.send(request)
    for request in deletions:
        fuzzer.vary_envelope(request, 2)
    fuzzer.check()


def test_tools_and_protocol_messages(fuzzer, known, caller):
    def post(message, **headers):
        return Request(
            "POST", caller.app.path, {"accept": "application/json, text/event-stream", **headers}, json=message
        )

    tools = caller.app.post({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}).json()["result"]["tools"]
    for tool in sorted(tools, key=lambda tool: bool(DESTRUCTIVE.search(tool["name"]))):
        name, schema = tool["name"].removeprefix("switchboard_"), tool["inputSchema"]
        full = example(schema, known)
        least = {each: full[each] for each in schema.get("required", [])} | {"as": caller.token}
        for argument, value in full.items():
            for spoiled in fuzzer.spoiled({argument: value}, 3):
                fuzzer.send(post(tool_call(name, least | spoiled)))

    client, version = {"name": "fuzz", "version": "1"}, "2026-07-28"
    meta = {"protocolVersion": version, "clientInfo": client, "clientCapabilities": {}}
    meta = {f"io.modelcontextprotocol/{name}": value for name, value in meta.items()}
    for method, params in {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client},
        "server/discover": {},
        "ping": {},
        "tools/list": {"cursor": "x"},
        "tools/call": {"name": "switchboard_list_agents", "arguments": {}},
        "resources/read": {"uri": "x:y"},
        "notifications/cancelled": {"requestId": 1},
    }.items():
        message = {"jsonrpc": "2.0", "method": method} | ({} if "notifications" in method else {"id": 1})
        newer = {"mcp-protocol-version": version, "mcp-method": method, "mcp-name": params.get("name", "")}
        for request in (
            post(message | {"params": params}),
            post(message | {"params": params | {"_meta": meta}}, **newer),
        ):
            fuzzer.vary_fields(request, "json", 2)
            fuzzer.vary_envelope(request, 8)
    for text in TEXTS:
        fuzzer.send(Request("POST", f"/mcp/t/{text}/{text}", json=tool_call("check", {})))
    fuzzer.check()


def test_the_monitor_route(fuzzer, caller):
    headers = {"authorization": f"Bearer {caller.token}"}
    for action in ("poll", "wake", "stop", "start"):
        started = fuzzer.send(Request("POST", "/monitor/", headers, json={"action": "start", "new": True}))[1]
        body = {
            "action": action,
            "lease": json.loads(started).get("lease"),
            "new": False,
            "cursor": 0,
            "wait_seconds": 0,
        }
        fuzzer.vary_fields(Request("POST", "/monitor/", headers, json=body), "json", 8)
        fuzzer.vary_envelope(Request("POST", "/monitor/", headers, json=body), 20)
    fuzzer.check()


def test_oauth(fuzzer, maya):
    back = "http://127.0.0.1/callback"
    metadata = {
        "client_name": "Fuzz",
        "redirect_uris": [back],
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": "none",
        "scope": "mcp",
    }
    registration = Request("POST", "/identity/o/api/clients", json=metadata)
    client = {"client_id": json.loads(fuzzer.send(registration)[1])["client_id"]}
    resource = {"resource": "http://127.0.0.1:8000/mcp", "scope": "mcp"}
    asking = {"response_type": "code", "redirect_uri": back, "state": "s", "code_challenge": "c" * 43}
    asking |= {"code_challenge_method": "S256", **client, **resource}
    consent = Request("GET", "/identity/o/authorize", signed_in(maya), query=asking)
    fields = next(fields for _, _, fields in Forms(fuzzer.send(consent)[1]).found if "request" in fields)
    grants = [
        {"grant_type": "authorization_code", "code": "x", "redirect_uri": back, "code_verifier": "v" * 43},
        {"grant_type": "refresh_token", "refresh_token": "x", "client_secret": ""},
    ]
    for request, part in [
        (registration, "json"),
        (consent, "query"),
        (Request("POST", consent.path, consent.headers, form=fields), "form"),
        *((Request("POST", "/identity/o/api/token", form=grant | client | resource), "form") for grant in grants),
        (Request("POST", "/identity/o/api/revoke", form={"token": "x", "token_type_hint": "x", **client}), "form"),
    ]:
        fuzzer.vary_fields(request, part, 4)
        fuzzer.vary_envelope(request, 15)
    fuzzer.check()


def test_the_websocket_handshake(fuzzer, maya):
    handshake = Request("WEBSOCKET", "/ws/", signed_in(maya) | {"origin": "http://127.0.0.1:8000"})
    assert fuzzer.send(handshake)[0] == 101
    fuzzer.vary_envelope(handshake, 200)
    for text in TEXTS:
        fuzzer.send(Request("WEBSOCKET", f"/{text}", handshake.headers))
    fuzzer.check()


def test_every_bad_header_and_body_on_a_form_and_in_the_api(fuzzer, maya):
    fuzzer.vary_envelope(Request("POST", "/settings/tokens/", signed_in(maya), form={"name": "é"}), 200)
    fuzzer.vary_envelope(Request("PATCH", "/api/v1/me/", signed_in(maya), json={"name": "é"}), 200)
    fuzzer.check()


@pytest.mark.parametrize("change", [{"0-agent": "x"}, {"0-agent": "9" * 30}, {"0-id": "x"}, {"0-id": "0"}, {}])
def test_a_spoiled_row_on_the_project_form_is_refused(maya, caller, change):
    maya.api("POST", "projects/", name="launch", members=[{"agent": "planner", "role": "Lead"}])
    path = f"/admin/projects/project/{apps.get_model('projects.Project').objects.get().id}/change/"
    fields = next(fields for _, _, fields in Forms(maya.pages.text(path)).found if "plan" in fields)
    prefix = next(name for name in fields if name.endswith("TOTAL_FORMS")).removesuffix("TOTAL_FORMS")
    fields = {name: value for name, value in fields.items() if not name.startswith(("_", "csrf", "leads"))}
    # With a snapshot, an unknown id would be a row that someone else has removed.
    fields = {name: value for name, value in fields.items() if not name.endswith("snapshot")}

    response = maya.pages.submit(path, **fields | {prefix + name: value for name, value in change.items()})

    assert response.status_code == (409 if "0-id" in change else 200)
    assert (response.url.path == path) == bool(change)
