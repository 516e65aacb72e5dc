"""Exporting a whole organisation, and deleting one."""

import json
from concurrent.futures import wait
from unittest import mock

from django.apps import apps
from django.core.files.storage import default_storage

from accounts.leaving.models import Deletion
from accounts.models import Domain, Event, Organisation, Person
from agents.models import Agent
from calls.models import Call, File
from calls.search.indexing import index_new_lines
from config.tasks import clear_leavers
from privacy.leaving.pseudonyms import name_for_deleted
from privacy.organisation_deletion import continue_deletion
from tests.support.admin import invite
from tests.support.doors import PASSWORD, Pages, kinds, tool_call
from tests.support.in_process import parked
from tests.support.privacy import DELETE, EXPORT, LEAVING, delete, exported, hold
from tests.support.record import findings, sentences
from tests.support.samples import AWS_KEY
from tests.support.slack import ADMIN_PAGE, SECRET, TOKEN
from tests.support.tables import tables_holding
from tests.support.traces import places_holding


def test_the_export_holds_what_the_audit_shows_and_no_more(maya, noor, omar, caller, callee, third, group):
    maya.set(caller, guidance="Be brief"), omar.set(callee, guidance="Theirs")
    maya.api("POST", "projects/", name="Launch", policies="No Fridays", members=[{"agent": "planner", "role": "Plans"}])
    maya.api("POST", "projects/Launch/decisions/", text="Ship")
    sent, lost = callee.upload("notes é.txt", b"Delivered bytes"), caller.upload("lost.txt", b"Lost")
    line = callee.say("Hello", artifact={"name": "plan.md", "content": "The plan"}, files=[sent])["id"]
    caller.say("Mine", files=[lost]), default_storage.delete(lost)
    unheard = {"artifact": {"name": "a", "content": "Theirs"}, "files": [third.upload("b.txt", b"Theirs")]}
    held_on = third.calls(noor.agent("tester"), "allow")
    assert third.say("Theirs", call_id=held_on, **unheard)["status"] == "held"
    erased = callee.say("Gone", artifact={"name": "a", "content": "Gone"}, files=[callee.upload("c.txt", b"Gone")])
    maya.api("DELETE", f"audit/lines/{erased['id']}/")
    caller.say(AWS_KEY, artifact={"name": "key", "content": AWS_KEY}, files=[caller.upload("d.txt", AWS_KEY.encode())])

    files = exported(maya)

    def rows(name):
        return [json.loads(each) for each in files[f"{name}.jsonl"].splitlines()]

    assert all(name in files["README.txt"] for name in files if "/" not in name and name != "README.txt")
    assert json.loads(files["policy.json"])["code"] == maya.code
    assert [each["email"] for each in rows("members")] == [maya.email, noor.email]
    assert [each["address"] for each in rows("agents")] == [caller.address, f"tester@{maya.code}.switchboard"]
    assert [rows(name)[0]["text"] for name in ("guidance", "project-policies", "project-decisions")] == [
        *("Be brief", "No Fridays", "Ship")
    ]
    assert rows("projects")[0]["agents"] == [{"role": "Plans", "address": caller.address}]
    assert [(each["id"], len(each["parties"])) for each in rows("calls")] == [(group, 3), (held_on, 2)]
    assert files["lines.jsonl"] == maya.request("GET", "audit/lines.jsonl").text
    assert [(each["line_id"], each["content"]) for each in rows("artifacts")] == [(line, "The plan")]
    assert [(each["id"], files.get(each["path"])) for each in rows("files")] == [
        (sent, "Delivered bytes"),
        (lost, None),
    ]
    assert rows("events")[-1]["text"] == "Maya Lindqvist exported the whole organisation."
    stored = [*Agent.objects.values_list("token_digest", flat=True), Person.objects.get(email=maya.email).password]
    assert [each for each in ("Theirs", "Gone", AWS_KEY, omar.email, *stored) if each in str(files)] == []
    for other in (noor, maya.colleague("Ada", "auditor")):
        assert [other.pages.get(path).status_code for path in (LEAVING, EXPORT, DELETE)] == [403] * 3


def test_deleting_needs_a_fresh_sign_in_the_code_and_no_hold(maya, noor):
    assert maya.pages.submit(DELETE, code=maya.code).url.path == "/accounts/reauthenticate/"
    maya.pages.submit("/accounts/reauthenticate/", password=PASSWORD)
    assert "is not this organisation" in maya.pages.submit(DELETE, code="wrong").text
    assert delete(noor).status_code == 403
    hold(maya, True)
    assert "A legal hold is on" in delete(maya).text
    assert not Deletion.objects.exists()

    admin = Person.objects.get(email=maya.email)
    Deletion.objects.create(organisation=admin.organisation, by=admin, stage="agents")  # with no seal
    Event.objects.filter(kind="person.joined", actor=noor.email).update(subject="forged")
    clear_leavers()
    assert len(findings(maya)) == 1 and noor.get("me/")["name"] == "Noor Haddad"


def test_a_deleted_organisation_leaves_only_what_others_hold(
    site, slack, settings, maya, noor, omar, caller, callee, call
):
    settings.PRIVATE_HOSTS = ["127.0.0.1"]
    peer, unmet = noor.agent("tester", purpose="Zebra"), maya.colleague("Unmet Zebra")
    maya.befriend(omar), unmet.befriend(omar), invite(maya, "zebra@example.com")
    maya.set(caller, guidance="Zebra", purpose="Zebra"), maya.api("POST", "projects/", name="Zebra", plan="Zebra")
    maya.api("POST", "webhooks/", url="http://127.0.0.1/Zebra", events=["call.ended"])
    maya.pages.submit(f"{ADMIN_PAGE}connect/", token=TOKEN, signing_secret=SECRET)
    Domain.objects.create(organisation=Organisation.objects.get(code=maya.code), name="zebra.example")
    shared = caller.upload("shared.txt", b"Shared bytes")
    asked = caller.say("Kept by Borealis", files=[shared])["id"]
    callee.say("Reply"), callee.check(), maya.speak(call, "Zebra", private=True), maya.speak(call, "Spoken")
    maya.api("DELETE", f"audit/lines/{asked}/"), maya.api("POST", "agents/planner/messages/", text="Zebra")
    own = peer.calls(caller, title="Zebra")
    peer.say("Zebra", artifact={"name": "a", "content": "Zebra"}, files=[peer.upload("zebra.txt", b"Zebra")])
    peer.upload("unsent.txt", b"Zebra"), caller.ask_user(question="Zebra"), caller.check(), peer.check()
    index_new_lines()
    before, noors_browser, link = omar.all("audit/lines/"), noor.pages, invite(maya, "late@example.com")[0]
    listening = parked(peer, wait_seconds=45)

    assert "its data is being removed" in delete(maya).text

    assert wait([listening], 20).done
    assert noors_browser.get("/").url.path == "/accounts/login/" and noor.request("GET", "me/").status_code == 401
    assert caller.app.post(tool_call("whoami", {"as": caller.token})).status_code == 401
    assert Pages(site).get(link).status_code == 404
    assert "call.ended" in kinds(callee.items())

    for _crash in range(3):  # a worker that dies begins its stage again
        batches = continue_deletion(Deletion.objects.get())
        for _batch in range(4):
            next(batches)
        assert findings(omar) == []
    with mock.patch.object(default_storage, "delete", side_effect=OSError):
        clear_leavers()
    assert Deletion.objects.get().stage == "files"
    clear_leavers()

    assert "intact" in site.command("verify_record") and Deletion.objects.get().stage == ""
    assert tables_holding("Zebra", "Acme", "Lindqvist", "Haddad", maya.email, noor.email) == set()
    assert places_holding("Zebra") == set()
    acme = Organisation.objects.get(code=maya.code)
    left = {
        model.__name__
        for model in apps.get_models()
        for field in model._meta.concrete_fields
        if field.attname == "organisation_id" and model._base_manager.filter(organisation_id=acme.id).exists()
    }
    assert left == {"Person", "Agent", "File", "Tombstone", "EventLog", "Deletion"}
    assert [each.address for each in acme.agents.all()] == [caller.address] and acme.people.count() == 1
    assert not Call.objects.filter(public_id=own).exists() and File.objects.get().public_id == shared
    after = omar.all("audit/lines/")
    assert [(each["id"], each["text"]) for each in after] == [(each["id"], each["text"]) for each in before]
    assert after[0]["sender_organisation"] == name_for_deleted(acme.id) and callee.download(shared) == b"Shared bytes"
    assert sum(f"of {name_for_deleted(acme.id)}, became contacts" in each for each in sentences(omar)) == 2
    for path in ("/", "/contacts/", "/calls/", f"/calls/{call}/", f"/audit/calls/{call}/", "/audit/events/"):
        assert omar.pages.get(path).status_code == 200
    again = Pages(site).submit("/accounts/signup/", name="Maya", email=maya.email, password1=PASSWORD)
    assert again.url.path == "/"

    delete(omar), clear_leavers()
    assert "intact" in site.command("verify_record")
    assert places_holding("Kept by Borealis") | places_holding("Shared bytes") == set() and not Call.objects.exists()
