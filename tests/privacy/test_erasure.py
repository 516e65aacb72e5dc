"""An admin erases a line from their organisation's record."""

from django.db import transaction

from accounts.models import Organisation
from calls.models import Call, Delivery, Line, MessageSeal, Party
from calls.search.indexing import index_new_lines
from calls.verification.calls import stored_delivery, with_sealed_values
from core.keys import IMPORTED, keyring
from core.tokens import hash_with
from privacy.retention import enforce_retention
from tests.support.doors import kinds, texts
from tests.support.privacy import ERASED
from tests.support.record import findings, new_seal_key, run
from tests.support.samples import SECRET
from tests.support.traces import doors_showing, places_holding


def erase(admin, line):
    assert admin.request("DELETE", f"audit/lines/{line}/").status_code == 204


def test_each_side_erases_its_own_record_and_the_last_destroys_the_bytes(site, maya, omar, caller, callee, reviewed):
    word = "quokkazine"
    file = caller.upload(f"{word}.txt", word.encode())
    content = {"artifact": {"name": word, "content": word}, "files": [file], "kind": "decision"}
    line = caller.say(f"Ship {word}", key="k", **content)["id"]
    prompt = omar.decide("always_allow", note=f"About {word}")["id"]
    callee.check(), callee.say("Agreed", about=line, state="agreed"), caller.check(), index_new_lines()
    maya.api("POST", "projects/", name="Launch")
    maya.pages.submit(f"/decisions/{line}/copy/", project="Launch")
    assert "projects/Launch/" in doors_showing(word, caller, reviewed, line, file)
    theirs = doors_showing(word, callee, reviewed, line, file, [prompt])
    assert len(theirs) > 25

    erase(maya, line), erase(maya, line)
    assert doors_showing(word, caller, reviewed, line, file) == set()
    assert doors_showing(word, callee, reviewed, line, file, [prompt]) == theirs
    (shown,) = [each["data"] for each in caller.transcript(reviewed) if each["id"] == line]
    assert (shown["text"], shown["erased"]) == (ERASED, True)
    assert caller.refused("talk", text="Again", files=[file])["code"] == "not_found"
    assert findings(maya) == findings(omar) == []

    (request,) = omar.all("audit/erasure-requests/")
    assert (request["line_id"], request["organisation"], request["state"]) == (line, "Acme", "open")
    assert f"Acme erased line {line}" in str(omar.all("audit/events/"))
    new_seal_key()
    assert omar.api("POST", f"audit/erasure-requests/{request['id']}/", accept=True)["state"] == "accepted"
    assert doors_showing(word, callee, reviewed, line, file, [prompt]) == set()
    retry = caller.say(f"Ship {word}", key="k", **content)
    assert (retry["id"], retry["repeat"]) == (line, True)
    assert places_holding(word) == set() and maya.all("audit/erasure-requests/") == []
    assert not Delivery.objects.filter(line__public_id=line).exclude(salt="")
    assert "intact" in site.command("verify_record")


def test_a_listener_erases_first_a_request_is_refused_and_a_hold_refuses_all(maya, omar, caller, callee, call):
    word, file = "wombatine", caller.upload("notes.txt", b"wombatine")
    line = caller.say(word, files=[file])["id"]
    callee.check(), erase(omar, line)
    assert doors_showing(word, callee, call, line, file) == set() and caller.download(file) == b"wombatine"
    route = f"audit/erasure-requests/{maya.all('audit/erasure-requests/')[0]['id']}/"

    Organisation.objects.filter(code=maya.code).update(legal_hold=True)
    for refused in (maya.request("DELETE", f"audit/lines/{line}/"), maya.request("POST", route, {"accept": True})):
        assert refused.status_code == 409 and "legal hold" in refused.text
    Organisation.objects.update(legal_hold=False)
    assert maya.api("POST", route, accept=False)["state"] == "refused"
    assert maya.request("POST", route, {"accept": True}).json()["error"]["code"] == "already_decided"
    assert texts(caller.transcript(call)) == [word]
    erase(maya, line)
    assert places_holding(word) == set() and not Party.objects.exclude(last_fingerprint="")


def test_a_line_on_its_way_is_withdrawn_and_whoever_waited_is_told(maya, omar, caller, callee, reviewed):
    held, behind = caller.say("numbatine")["id"], caller.say("Behind it")["id"]
    omar.api("POST", f"prompts/{omar.prompts()[1]['id']}/decide/", decision="always_allow")
    erase(maya, held)
    told = [(item["source"]["kind"], item["data"]["line_id"], item["data"].get("reason")) for item in caller.items()]
    assert told == [("line.undelivered", held, "erased"), ("line.delivered", behind, None)]
    assert omar.prompts() == [] and callee.hears() == ["Behind it"]

    unread = caller.say("Unread")["id"]
    erase(maya, unread)
    (item,) = callee.items()
    assert (item["source"]["kind"], item["data"]["line_id"]) == ("line.withdrawn", unread)
    assert callee.say("Anything else?")["unread"] == 0
    assert "Unread" in [row["text"] for row in omar.all("audit/lines/")]

    secret = caller.say(f"numbatine {SECRET}")["id"]
    maya.decide("deny", note="Not numbatine", kind="secret")
    message = maya.api("POST", "agents/planner/messages/", text="numbatine", key="m")["id"]
    erase(maya, secret), erase(maya, message)
    assert maya.api("POST", "agents/planner/messages/", text="numbatine", key="m")["repeat"]
    assert kinds(caller.items())[-2:] == ["line.undelivered", "line.withdrawn"]
    assert places_holding("numbatine") == set() and MessageSeal.objects.get().salt == ""
    assert findings(maya) == findings(omar) == []


def test_only_a_true_tombstone_accounts_for_missing_content(maya, omar, caller, callee, call):
    gone, half, kept, edited = (caller.say(text)["id"] for text in ("Gone", "Half", "Kept", "Edited"))
    erase(maya, gone), erase(omar, gone), erase(maya, half)
    ids = dict(Line.objects.values_list("public_id", "id"))
    blank = f"UPDATE calls_line SET text = '', fingerprint = '' WHERE id = {ids[kept]}"
    unsalt = f"UPDATE calls_delivery SET salt = '' WHERE line_id = {ids[kept]}"
    mark = f"UPDATE calls_line SET erased_from = 'all' WHERE id = {ids[kept]}"
    forge = f"UPDATE calls_tombstone SET destroyed = '[{ids[kept]}]', last_line_id = {ids[kept]}"
    unmark = f"UPDATE calls_line SET erased_from = NULL WHERE id = {ids[half]}"
    for change, finding in {
        blank: "was edited or moved",
        f"{blank}; {unsalt}": "has lost its content",
        f"{blank}; {unsalt}; {mark}": "has no tombstone",
        f"{blank}; {unsalt}; {mark}; {forge}": "edited or forged",
        f"UPDATE calls_line SET erased_from = ',0,' WHERE id = {ids[kept]}": "has no tombstone",
        f"UPDATE calls_line SET text = 'Forged' WHERE id = {ids[gone]}": "given content since",
        f"UPDATE calls_line SET sender = 'other' WHERE id = {ids[gone]}": "was edited or moved",
        f"UPDATE calls_delivery SET content_digest = '' WHERE line_id = {ids[gone]}": "was edited or moved",
        "UPDATE calls_tombstone SET cause = 'retention'": "edited or forged",
        "DELETE FROM calls_tombstone": "has lost its content",
        unmark: "has been put back",
        f"{unmark}; DELETE FROM calls_tombstone WHERE first_line_id = {ids[half]}": "has been put back",
    }.items():
        with transaction.atomic():
            run(change)
            assert finding in " ".join(findings(maya)), change
            transaction.set_rollback(True)
    assert findings(maya) == []

    Line.objects.filter(public_id=edited).update(text="Tampered")
    erase(maya, edited), erase(omar, edited)
    (found,) = findings(maya)
    assert edited in found and "had been edited before it was erased" in found


def test_a_version_1_seal_is_vouched_for_only_if_it_held(monkeypatch, maya, caller, peer):
    call, keys = caller.calls(peer), keyring.seal_keys() | {IMPORTED: "old"}
    first, edited, last = (caller.say(text)["id"] for text in ("First", "Edited", "Last"))
    monkeypatch.setattr(keyring, "seal_keys", lambda: keys)
    Delivery.objects.update(seal_version=1, seal_key=IMPORTED, salt="", content_digest="")
    head = hash_with("old", "head", call)
    for row in with_sealed_values(Delivery.objects.order_by("link")):
        seal = hash_with("old", "seal", head, row["link"], stored_delivery(call, row).facts)
        Delivery.objects.filter(link=row["link"]).update(seal=seal)
        head = hash_with("old", "head", seal)
    Call.objects.update(chain_head=head)

    erase(maya, first), erase(maya, last)
    assert findings(maya) == []
    Line.objects.filter(public_id=last).update(guidance_version=9)
    Line.objects.filter(public_id=edited).update(text="Tampered")
    erase(maya, edited)
    before, after = findings(maya)
    assert edited in before and "before it was erased" in before and last in after and "edited or moved" in after


def test_any_tombstone_that_is_removed_is_named(clock, maya, omar, caller, callee):
    call = caller.calls(callee, title="Plans")
    both, ours = caller.say("Erased by both")["id"], caller.say("Aged out")["id"]
    callee.check(), caller.hang_up(call_id=call), erase(maya, both), erase(omar, both)
    maya.api("PATCH", "organisation/", retention_days=1), clock.pass_(days=3), enforce_retention()
    acme = Organisation.objects.get(code=maya.code).id
    remove = f"DELETE FROM calls_tombstone WHERE organisation_id = {acme} AND number"
    unmark = f"UPDATE calls_line SET erased_from = NULL WHERE public_id = '{ours}'"
    recount = "UPDATE calls_tombstonecount SET numbered = 2"
    for change, finding in [
        (f"{remove} = 1", "tombstone 1 is missing"),
        (f"{remove} = 1", f"Line {both} is marked as erased, but has no tombstone"),
        (f"{remove} = 2; {unmark}", "tombstone 2 is missing"),
        (f"{remove} = 3", "tombstone 3 is missing"),  # of the title, which Borealis still holds
        (f"{remove} > 1; {unmark}", "tombstones 2 to 3 are missing"),
        (f"{remove} = 3; {recount}", "count of its tombstones was edited"),
        (f"{remove} = 3; DELETE FROM calls_tombstonecount", "count of its tombstones was edited or removed"),
        ("UPDATE calls_tombstone SET number = 0", "edited or forged"),
    ]:
        with transaction.atomic():
            run(change)
            assert finding in " ".join(findings(maya)), change
            transaction.set_rollback(True)
    assert findings(maya) == findings(omar) == []

    run(f"{remove} = 3; {recount}"), enforce_retention()  # which makes that tombstone again
    assert "count of its tombstones was edited" in maya.pages.submit("/audit/").text
