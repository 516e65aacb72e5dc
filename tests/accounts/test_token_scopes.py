"""Personal tokens that may do less than their owner, or not for ever."""

import copy
import re

from tests.support.filling import form_on
from tests.support.routes import ROUTE_TABLE


def with_token(owner, **fields):
    page = form_on(owner.pages, "/settings/", "/settings/tokens/").send(name="Script", **fields)
    holder = copy.copy(owner)
    holder.api_token = re.search("sbp_[a-z0-9]+", page.text)[0]
    return holder


def test_a_narrow_token_is_refused_every_change_but_its_own(maya):
    for scope in ("read", "decide"):
        holder = with_token(maya, scope=scope)
        for row in ROUTE_TABLE:  # which test_access.py holds to be every route
            method, route = re.sub("{.*?}", "none", row).split()
            response = holder.request(method, route)
            if method == "GET" or (scope == "decide" and route.endswith("/decide/")):
                assert response.status_code in (200, 404), (scope, row)
            else:
                assert (response.status_code, response.json()["error"]["code"]) == (403, "forbidden"), (scope, row)
                assert f"has the scope `{scope}`" in response.text


def test_only_a_wide_enough_token_decides_or_sees_the_invite_link(site, maya, caller):
    reader, decider = with_token(maya, scope="read"), with_token(maya, scope="decide")
    question = caller.ask_user(question="May I?")["request_id"]

    refusal = reader.request("POST", f"prompts/{question}/decide/", {"decision": "allow"}).json()["error"]
    assert "needs `decide`" in refusal["message"] and len(reader.prompts()) == 1
    decider.decide("allow")
    assert caller.items()[0]["data"]["decision"] == "allow"

    assert reader.get("me/")["invite_url"] is None and decider.get("me/")["invite_url"] is None
    assert with_token(maya).get("me/")["invite_url"] == maya.pages.get("/api/v1/me/").json()["invite_url"] is not None

    # Tokens are made only on a page, and no token opens one. Nor does a session beside a token widen it.
    bearer = {"authorization": f"Bearer {reader.api_token}"}
    assert site.http.get("/settings/", headers=bearer).headers["location"].startswith("/accounts/login/")
    assert "scope `read`" in maya.pages.http.patch("/api/v1/me/", json={"name": "M"}, headers=bearer).text


def test_a_narrow_token_is_not_shown_the_key_in_a_webhooks_address(maya, settings):
    settings.PRIVATE_HOSTS, url = ["127.0.0.1"], "http://127.0.0.1/hook/key"  # nothing here sends to it
    route = f"webhooks/{maya.api('POST', 'webhooks/', url=url, events=['call.ended'])['id']}/"
    reader = with_token(maya, scope="read")

    assert maya.get(route)["url"] == url
    assert reader.all("webhooks/") == [reader.get(route)] == [maya.get(route) | {"url": None}]


def test_an_expired_token_says_so_and_settings_and_the_audit_show_its_terms(maya, clock):
    holder = with_token(maya, scope="read", days="7")
    page = maya.pages.text("/settings/")
    assert "Read only · Valid until" in page and "Everything · Never expires" in page and "Expired" not in page
    event = next(each for each in maya.all("audit/events/") if each["details"].get("name") == "Script")
    assert [each["value"] for each in event["particulars"]] == ["Read only", event["details"]["expires_at"]]

    clock.skip(days=6, hours=23)
    assert holder.request("GET", "me/").status_code == 200
    clock.skip(hours=1)
    response = holder.request("GET", "me/")
    assert response.status_code == 401 and "expired at" in response.json()["error"]["message"]
    assert "Expired" in maya.pages.text("/settings/")
    assert maya.request("GET", "me/").status_code == 200

    for fields in ({"scope": "more"}, {"days": "-1"}):
        assert maya.pages.submit("/settings/tokens/", name="Script", **fields).status_code == 400
