"""What an organisation sets and its members cannot loosen."""

from accounts.models import Organisation
from tests.support.admin import pk

CUSTOMERS = {"name": "a customer number", "regex": r"CUST-\d{6}"}


def refusal(owner, route, **body):
    response = owner.request("PATCH", route, body)
    assert response.status_code in (400, 403), response.text
    return response.json()["error"]["message"]


def test_required_review_cannot_be_turned_off(maya, noor, peer, caller, callee):
    outside, inside = peer.calls(callee), peer.calls(caller)
    noor.api("PATCH", f"calls/{outside}/", review_outgoing=False)
    assert maya.api("PATCH", "organisation/", review_outgoing="outsiders")["review_outgoing"] == "outsiders"

    assert peer.say("Between us", call_id=inside)["status"] == "delivered"
    assert [peer.say(text, call_id=outside)["status"] for text in ("One", "Two")] == ["held", "held"]
    assert "stop reviewing" not in noor.pages.text("/") and "requires you" in noor.pages.text(f"/calls/{outside}/")
    assert "organisation requires" in refusal(noor, f"calls/{outside}/", review_outgoing=False)
    assert "organisation requires" in refusal(noor, "agents/tester/", review_outgoing="never")
    assert noor.get("agents/tester/")["review_outgoing"] == "outsiders"

    noor.decide("always_allow", kind="outgoing")
    assert callee.hears() == ["One"] and peer.say("Three", call_id=outside)["status"] == "held"


def test_no_budget_goes_above_the_ceiling(maya, noor, peer, callee):
    peer.calls(callee), noor.set(hourly_line_budget=0)
    maya.api("PATCH", "organisation/", max_hourly_line_budget=2)

    assert noor.get("me/")["hourly_line_budget"] == 2
    assert "from 1 to 2" in refusal(noor, "me/", hourly_line_budget=3)
    assert [peer.say(str(n))["status"] for n in range(3)] == ["delivered", "delivered", "held"]
    assert "Lift it" not in noor.pages.text("/")
    noor.decide("always_allow", kind="budget")
    assert [peer.say(str(n))["status"] for n in range(3, 5)] == ["delivered", "held"]


def test_an_organisations_patterns_hold_its_own_lines_files_and_titles(maya, caller, callee, call, third):
    assert maya.api("PATCH", "organisation/", patterns=[CUSTOMERS])["patterns"] == [CUSTOMERS]
    file = caller.upload("list.txt", "Zoé is CUST-654321.\n".encode())

    said = caller.say("Voilà CUST-123456, merci", files=[file], artifact={"name": "a.txt", "content": "CUST-000001"})

    assert [(each["kind"], each["where"]) for each in said["findings"]] == [
        ("a customer number", where) for where in ("text", "artifact", "list.txt")
    ]
    assert "about to send a customer number" in maya.pages.text("/")
    maya.decide("redact", kind="secret")
    (heard,) = [item["data"] for item in callee.items() if "files" in item["data"]]
    assert heard["text"] == "Voilà [redacted], merci"
    assert callee.download(heard["files"][0]["id"]) == "Zoé is [redacted].\n".encode()
    assert maya.speak(call, "CUST-123456")["status"] == "held"
    assert caller.refused("place_call", to=third.address, title="About CUST-123456")["code"] == "secret_in_line"
    assert callee.say("CUST-123456")["status"] == "delivered"


def test_a_pattern_that_would_backtrack_for_ever_is_matched_at_once(maya, caller, call):
    maya.api("PATCH", "organisation/", patterns=[{"name": "nested", "regex": "(a+)+b"}])

    assert caller.say("a" * 8000)["status"] == "delivered" and caller.say("a" * 7999 + "b")["status"] == "held"


def test_a_bad_pattern_is_refused_where_it_is_typed(maya):
    for regex, cause in [("(", "missing )"), ("(?=a)b", "look-around"), ("a*", "empty text"), (r"\pL{900}", "large")]:
        assert cause in refusal(maya, "organisation/", patterns=[{"name": "mine", "regex": regex}]), regex
    assert "regex" in refusal(maya, "organisation/", patterns=[{"name": "mine"}])

    path = f"/admin/accounts/organisation/{pk(Organisation)}/change/"
    form = dict.fromkeys(("silence_minutes", "cap_minutes", "monitor_minutes", "hourly_line_budget"), 30)
    form |= {"name": "Acme", "external_calls": "anyone"}

    def save(patterns):
        return maya.pages.submit(path, **form, review_outgoing="never", patterns=patterns).text

    assert "missing ]" in (page := save("ok: a\r\nbad: [a-")) and "bad: [a-" in page
    assert "Line 2 has no colon" in save("ok: a\r\nCUST")
    assert maya.get("organisation/")["patterns"] == []
    save("\r\n a customer number :  CUST-\\d{6} \r\n")
    maya.pages.submit(path, **form)  # as the form was before it had these fields
    assert maya.get("organisation/")["patterns"] == [CUSTOMERS]
    assert r"a customer number: CUST-\d{6}" in maya.pages.text("/audit/events/")


def test_a_file_that_cannot_be_inspected_can_be_held(maya, caller, callee, call):
    maya.api("PATCH", "organisation/", hold_uninspected_files=True)

    assert caller.say("Text", files=[caller.upload("a.txt", b"Hello")])["status"] == "delivered"
    assert caller.say("Bytes", files=[caller.upload("a.bin", bytes(range(256)))])["status"] == "held"

    page, prompt = maya.pages.text("/"), maya.prompts()[0]
    assert "so it cannot be inspected" in page and "Redact" not in page
    assert maya.request("POST", f"prompts/{prompt['id']}/decide/", {"decision": "redact"}).status_code == 400
    maya.decide("allow")
    assert callee.hears() == ["Text", "Bytes"]


def test_a_pattern_that_is_too_costly_is_refused_when_it_is_saved(maya):
    costly = [{"name": "slow", "regex": "(?:[abc]*a[abc]{100}z)|c"}]
    assert "too slow" in maya.request("PATCH", "organisation/", {"patterns": costly}).json()["error"]["message"]
