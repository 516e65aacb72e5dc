"""Every tool and API route, tried on one owner's things by five people."""

import re
from types import SimpleNamespace

import pytest
from django.urls import get_resolver

from accounts.models import Organisation
from accounts.partners import Partnership
from agents.outsiders import add_outside_organisation
from mcp_gateway.tools import TOOLS
from tests.support.routes import ANYONE, ORGANISATION, OWNER, PEOPLE, PRIVATE, ROUTE_TABLE
from web.api.urls import no_such_route, schema

TOOL_TABLE = {
    "connect": (ANYONE, {"attempt": "{attempt}", "intent": "existing", "token": "{token}"}),
    "whoami": (ANYONE, {}),
    "rules": (ANYONE, {}),
    "monitor_recipe": (ANYONE, {}),
    "project": (OWNER, {"name": "Launch"}),
    "list_agents": (ANYONE, {}),
    "list_people": (ANYONE, {}),
    "find_agent": (ORGANISATION, {"name": "bystander"}),
    "place_call": (OWNER, {"to": "someone@zzzzzzzz.switchboard", "call_id": "{call}"}),
    "talk": (OWNER, {"text": "Hello", "call_id": "{call}"}),
    "check": (ANYONE, {"since": "0"}),
    "listen": (ANYONE, {"since": "0", "wait_seconds": "0"}),
    "pause": (ANYONE, {}),
    "get_call": (OWNER, {"call_id": "{call}", "artifact": "{line}"}),
    "file": (OWNER, {"id": "{file}"}),
    "find_call": (ANYONE, {"query": PRIVATE}),
    "ask_user": (OWNER, {"question": "May I?", "call_id": "{call}"}),
    "hang_up": (OWNER, {"call_id": "{call}"}),
}


@pytest.fixture
def scene(settings, scripted_service, maya, priya, callee):
    settings.PRIVATE_HOSTS = ["127.0.0.1"]
    people = {role: maya.colleague(role.title(), role) for role in ("admin", "auditor")}
    people |= {"colleague": maya.colleague("Colleague"), "outsider": priya, "owner": maya.colleague("Owner")}
    chats = {who: person.agent(f"agent-of-{who}") for who, person in people.items()}
    owner, chat = people["owner"], chats["owner"]
    maya.agent("bystander")
    owner.set(chat, guidance=PRIVATE)
    owner.befriend(callee.owner)
    call = chat.calls(callee, title=PRIVATE)
    maya.api("POST", "projects/", name="Launch", members=[{"agent": chat.name}])
    file = callee.upload("notes.txt", PRIVATE.encode())
    things = {
        "file": file,
        "project": "Launch",
        "agent": chat.name,
        "token": chat.token,
        "partner": callee.address,
        "call": call,
        "line": callee.say(PRIVATE, kind="task", artifact={"name": "a", "content": PRIVATE}, files=[file])["id"],
        "prompt": chat.ask_user(question=PRIVATE)["request_id"],
        "app": owner.add_app(PRIVATE).id,
        "webhook": owner.api("POST", "webhooks/", url=f"http://127.0.0.1/{PRIVATE}", events=["call.ended"])["id"],
        "card_url": scripted_service.card_url,
        "service": scripted_service.register(maya)["id"],
        "guest": owner.api("POST", f"agents/{chat.name}/guests/", name=PRIVATE)["id"],
        "leaked": owner.add_app().id,
        "rule": owner.api("POST", "consent-rules/", action="commitment", who="my_contacts", effect="ask")["id"],
        "shared_rule": maya.api("POST", "organisation/consent-rules/", action="ring", who="my_contacts", effect="ask")[
            "id"
        ],
        "contact": owner.all("contacts/")[0]["id"],
    }
    home = Organisation.objects.get(code=maya.code)
    elsewhere = {"partner": add_outside_organisation(home=home, name="Elsewhere"), "url": "http://127.0.0.1"}
    things["partnership"] = Partnership.objects.create(organisation=home, **elsewhere).public_id
    callee.owner.api("DELETE", f"audit/lines/{callee.say('Regretted')['id']}/")
    things["request"] = maya.all("audit/erasure-requests/")[0]["id"]
    return SimpleNamespace(people=people, chats=chats, things=things, partner=callee)


def filled(arguments, things):
    return arguments and {k: v.format(**things) if isinstance(v, str) else v for k, v in arguments.items()}


def test_every_tool_as_everyone(scene):
    assert {f"switchboard_{tool}" for tool in TOOL_TABLE} == set(TOOLS)

    for tool, ((allowed, may_read), arguments) in TOOL_TABLE.items():
        for who in reversed(PEOPLE):
            chat = scene.chats[who]
            reply = chat.call(tool, **filled(arguments, scene.things | {"attempt": chat.app.attempt()}))
            assert reply.get("error", {}).get("code") == (None if who in allowed else "not_found"), (tool, who)
            assert who in may_read or PRIVATE not in str(reply), (tool, who)


def test_every_route_as_everyone(site, scene):
    served = {
        f"{method.upper()} {re.sub('<.*?>', '{}', str(route.pattern).removeprefix('api/v1/'))}"
        for subject in get_resolver("web.urls").url_patterns
        for route in subject.url_patterns
        if "api/v1/" in str(route.pattern) and route.callback not in (no_such_route, schema)
        for method in ("get", "post", "put", "patch", "delete")
        if hasattr(route.callback.cls, method)
    }
    assert {re.sub("{.*?}", "{}", row) for row in ROUTE_TABLE} == served

    for row, ((allowed, may_read), body) in ROUTE_TABLE.items():
        if "{block}" in row:
            scene.things["block"] = scene.people["owner"].all("blocks/")[0]["id"]
        method, route = row.format(**scene.things).split()
        assert site.http.request(method, f"/api/v1/{route}").status_code == 401, row
        for who in reversed(PEOPLE):
            response = scene.people[who].request(method, route, filled(body, scene.things))
            assert response.is_success if who in allowed else response.status_code in (403, 404), (row, who)
            assert who in may_read or PRIVATE not in response.text, (row, who)
