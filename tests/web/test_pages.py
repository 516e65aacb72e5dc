"""The owner's pages and API, without JavaScript."""

import io
import re
import time

import pytest
from allauth.mfa.totp.internal.auth import format_hotp_value, hotp_value
from django.core.management import call_command

from tests.support.doors import PASSWORD, Pages


def test_a_decision_needs_no_javascript_but_does_need_the_csrf_token(caller, callee, omar):
    call = caller.ring(callee)
    route = f"/prompts/{omar.prompts()[0]['id']}/decide/"
    assert omar.pages.http.post(route, data={"decision": "always_allow"}).status_code == 403
    assert omar.pages.http.post(f"/api/v1{route}", json={"decision": "always_allow"}).status_code == 403

    assert omar.pages.submit(route, decision="always_allow").url.path == f"/calls/{call}/"
    assert "The first decision stands" in omar.pages.submit(route, decision="deny").text


def test_a_refused_form_keeps_what_was_typed_and_says_why(caller, maya):
    asked = caller.ask_user(question="May I?")["request_id"]
    long = "Zebra " * 1400
    responses = [
        maya.pages.submit("/agents/planner/", purpose="Kept", guidance=long, auto_answer="nobody"),
        maya.pages.submit(f"/prompts/{asked}/decide/", decision="allow", note=long),
    ]

    for response in responses:
        assert response.status_code == 400 and long.strip() in response.text and "the limit is 8,000" in response.text
    assert 'value="Kept"' in responses[0].text and caller.whoami()["purpose"] == "Plans releases"
    assert 'value="-5"' in maya.pages.submit("/settings/", name="Maya", time_zone="UTC", cap_minutes="-5").text


def test_guidance_keeps_its_versions_and_an_unchanged_text_makes_none(caller, maya):
    for text in ("First\r\nversion", "First\r\nversion", "Second"):
        page = maya.pages.submit("/agents/planner/", guidance=text, auto_answer="nobody", listed="on").text

    assert re.findall(r"Version (\d)", page) == ["2", "1"] and "First\nversion" in page
    assert caller.whoami()["guidance"]["text"] == "Second"


def test_settings_reach_the_agent_and_the_clock_on_the_page(caller, call, maya):
    maya.pages.submit("/settings/", name="Maya L", time_zone="Asia/Tokyo", silence_minutes="5")

    assert caller.whoami()["listen"] == {"silenceMinutes": 5, "capMinutes": 120, "monitorMinutes": 720}
    assert " JST" in maya.pages.text("/calls/")
    assert maya.pages.get("/api/v1/calls/").json()["results"][0]["created_at"].endswith("Z")
    assert maya.set(silence_minutes=None)["silence_minutes"] == 30


def test_a_personal_token_is_shown_once_and_can_be_revoked(site, maya):
    token = re.search(r"sbp_\w+", maya.pages.submit("/settings/tokens/", name="Script").text)[0]
    page, headers = maya.pages.text("/settings/"), {"authorization": f"Bearer {token}"}
    assert token not in page and site.http.get("/api/v1/me/", headers=headers).status_code == 200

    maya.pages.submit(re.search(r"/settings/tokens/\w+/revoke/", page)[0])

    assert site.http.get("/api/v1/me/", headers=headers).status_code == 401


def test_two_factor_is_asked_for_at_sign_in(site, maya):
    def code(offset):
        return format_hotp_value(hotp_value(secret, int(time.time()) // 30 + offset))

    maya.pages.submit("/accounts/reauthenticate/", password=PASSWORD)
    secret = re.search(r'value="([A-Z2-7]{32})"', maya.pages.text("/accounts/2fa/totp/activate/"))[1]
    maya.pages.submit("/accounts/2fa/totp/activate/", code=code(0))
    visitor = Pages(site)

    visitor.submit("/accounts/login/", login=maya.email, password=PASSWORD)

    assert visitor.get("/api/v1/me/").status_code == 401
    assert visitor.submit("/accounts/2fa/authenticate/", code=code(1)).url.path == "/"


def test_signing_in_is_rate_limited(site, maya):
    visitor = Pages(site)
    for _ in range(6):
        visitor.submit("/accounts/login/", login=maya.email, password="wrong")

    assert "Too many" in visitor.submit("/accounts/login/", login=maya.email, password=PASSWORD).text


def test_an_artifact_downloads_as_plain_text(caller, callee, call, omar, priya):
    artifact = {"name": '../a"\r\nSet-Cookie: b.html', "content": "<script>é</script>", "media_type": "text/html"}
    path = f"/calls/{call}/artifacts/{caller.say('See', artifact=artifact)['id']}/"

    response = omar.pages.get(path)

    assert (response.text, response.headers["content-type"]) == ("<script>é</script>", "text/plain; charset=utf-8")
    assert response.headers["content-disposition"] == 'attachment; filename="_a___Set-Cookie_ b.html"'
    assert priya.pages.get(path).status_code == priya.pages.get(f"/calls/{call}/").status_code == 404


@pytest.mark.parametrize(
    "said, shown",
    [
        ("a\u202eb\u200bc", "a⟨U+202E⟩b⟨U+200B⟩c"),
        ("hid\U000e0064en a\u200db", "hid⟨U+E0064⟩en a⟨U+200D⟩b"),
        ("😀\ufe0f\ufe01\ufe02", "😀\ufe0f⟨U+FE01⟩⟨U+FE02⟩"),
        *[
            (kept, kept)
            for kept in ("👩‍👩‍👧 ❤️‍🔥 1️⃣", "می‌خواهم", "🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f")
        ],
    ],
)
def test_invisible_characters_are_shown_but_needed_joiners_are_not(caller, call, omar, said, shown):
    caller.say(said)

    assert f'<p class="said">{shown}</p>' in omar.pages.text(f"/calls/{call}/")


def test_calls_are_searched_by_title_name_and_line(caller, callee, third, maya):
    first, second = caller.calls(callee, title="Budget"), caller.calls(third)
    third.say("A zebra")

    for query, found in [("budget", first), ("priya", second), ("ZEBRA", second)]:
        assert re.findall(r'"cover" href="/calls/(\w+)/', maya.pages.text(f"/calls/?q={query}")) == [found]


def test_pages_carry_a_strict_policy_and_are_not_cached(maya):
    headers = maya.pages.get("/").headers

    assert (
        "default-src 'self'" in headers["content-security-policy"]
        and "unsafe" not in headers["content-security-policy"]
    )
    assert headers["cache-control"] == "no-store"


@pytest.mark.parametrize(
    "method, route, body, status, named",
    [
        ("PATCH", "me/", {"cap_minutes": 0}, 400, "cap_minutes"),
        ("PATCH", "me/", {"budget": 1}, 400, "budget"),
        ("PATCH", "me/", {"time_zone": "Mars/Olympus"}, 400, "time_zone"),
        ("PATCH", "me/", ["name"], 400, "JSON object"),
        ("PATCH", "agents/planner/", {"guidance": "\ud800"}, 400, "guidance"),
        ("POST", "apps/", {"name": "a", "product": "emacs"}, 400, "product"),
        ("GET", "calls/?cursor=1", None, 400, "cursor"),
        ("GET", "calls/%00/", None, 400, "NUL"),
        ("PUT", "me/", {}, 405, "PUT"),
        ("GET", "me", None, 404, "slash"),
    ],
)
def test_the_api_refuses_in_one_shape(caller, maya, method, route, body, status, named):
    response = maya.request(method, route, body)

    assert response.status_code == status and named in response.json()["error"]["message"]


def test_an_owner_cannot_raise_their_own_role(noor):
    assert noor.set(role="admin")["role"] == "member"


def test_a_long_list_comes_in_pages(caller, call, maya):
    said = [caller.say(str(n))["id"] for n in range(110)]

    assert maya.get(f"calls/{call}/lines/")["next"]
    assert [line["id"] for line in maya.all(f"calls/{call}/lines/")][1:] == said


def test_the_schema_is_valid_and_public(site):
    from drf_spectacular.management.commands.spectacular import Command

    call_command(Command(), "--validate", "--fail-on-warn", stdout=io.StringIO())

    assert "/api/v1/prompts/{id}/decide/" in site.http.get("/api/v1/schema/").json()["paths"]


def test_a_ringing_call_has_a_page_from_which_to_cancel_it(caller, callee, maya, omar):
    call = caller.ring(callee)
    assert "Nothing can be said until" in maya.pages.text(f"/calls/{call}/")

    assert "The call has ended" in maya.pages.submit(f"/calls/{call}/hang-up/").text
    assert omar.prompts() == []
