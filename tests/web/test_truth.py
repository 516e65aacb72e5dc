"""Pages say what is so, in people's words, and offer what can be done."""

import re
from html import unescape

from django.utils import timezone

from accounts.models import Organisation, Person
from accounts.partners import Partnership
from config.tasks import send_messages
from core.inspection import kind_in_words
from core.languages import speaking
from tests.support.admin import invite
from tests.support.doors import PASSWORD, Pages
from tests.support.filling import form_on
from tests.support.guests import Guest
from tests.support.providers import prove
from tests.support.receivers import Receiver
from tests.support.scim import Provider

SECRET = "postgres://app:hunter2@db/app"


def test_signing_up_in_french_keeps_french(site):
    pages = Pages(site)
    pages.http.headers["accept-language"] = "fr"
    pages.submit("/accounts/signup/", name="Zoé", email="zoe@example.com", password1=PASSWORD)
    assert pages.get("/api/v1/me/").json()["language"] == "fr"
    with speaking("fr"):
        assert kind_in_words("a credential for Linear") == "un identifiant pour Linear"


def test_an_uploads_refusal_is_in_its_owners_language(site, maya, caller):
    maya.set(language="fr")
    refused = site.http.put(caller.file(name="notes")["upload_url"], content=caller.token)
    assert "Ce fichier contient" in refused.json()["error"]["message"]


def test_hanging_up_says_what_happened_and_a_ring_can_be_cancelled(maya, omar, caller, callee, third, peer, group):
    caller.ring(peer, call_id=group)
    assert "Cancel the ring" in maya.pages.text(f"/calls/{group}/")
    assert "is cancelled" in maya.pages.submit(f"/calls/{group}/hang-up/", agent=peer.address).text
    callee.hang_up(call_id=group)
    assert "You were no longer on the call" in omar.pages.submit(f"/calls/{group}/hang-up/").text


def test_a_call_says_how_many_more_prompts_there_are(caller, omar, reviewed):
    for number in range(12):
        caller.say(f"Line {number}")
    assert "2 more prompts are in your Inbox" in omar.pages.text(f"/calls/{reviewed}/")


def test_a_partners_outage_is_named_and_clears_by_itself(zebra, maya, clock):
    Partnership.objects.update(failing_since=timezone.now())
    clock.skip(minutes=2)
    assert "cannot be reached" in maya.pages.text("/")
    Partnership.objects.update(failing_since=None), maya.api("PATCH", "organisation/", external_calls="nobody")
    assert "cannot be reached" not in maya.pages.text("/")
    assert "Shut out" in maya.pages.text("/admin/accounts/partnership/")


def test_a_reloaded_page_does_not_show_a_dead_token(maya, caller):
    form = form_on(maya.pages, "/agents/planner/", "/reconnect/")
    token = re.search(r"sbt_\w+", form.send().text)[0]
    maya.api("POST", "agents/planner/reconnect/")
    assert token not in form.send().text and "replaced or revoked" in form.send().text


def test_a_redacted_file_and_an_erased_line_say_what_became_of_them(maya, caller, call):
    file = caller.upload(".env", SECRET.encode())
    line = caller.say("Here", files=[file])["id"]
    maya.decide("redact")
    page = maya.pages.text(f"/calls/{call}/?file={file}&at={line}")
    assert "since been redacted" in page and "A line was redacted" in page and "findings" not in page
    maya.api("DELETE", f"audit/lines/{line}/")
    assert "By an admin" in maya.pages.text(f"/calls/{call}/")


def test_a_taken_name_is_pointed_out_and_a_stale_address_leads_on(maya, caller):
    assert "That name was taken" in maya.pages.submit("/agents/", name="planner").text
    assert 'href="/calls/"' in maya.pages.get("/calls/abcdefghijklmnop/").text


def test_an_invited_role_is_kept_through_scim(maya):
    invite(maya, "ada@example.com", role="auditor")
    Provider(maya).create("ada@example.com")
    assert Person.objects.get(email="ada@example.com").role == "auditor"


def test_signing_up_on_a_domain_that_requires_single_sign_on_makes_no_account(site, maya):
    prove(maya, "acme.example"), Organisation.objects.update(require_sso=True)
    page = Pages(site).submit("/accounts/signup/", name="Ada", email="ada@acme.example", password1=PASSWORD).text
    assert "requires single sign-on" in page and Person.objects.count() == 1


def test_signing_in_never_leads_to_deleting_an_organisation(site, maya):
    assert "delete" not in str(Pages(site).get("/admin/accounts/organisation/leaving/delete/").url)


def test_a_failing_webhook_shows_in_the_inbox_until_it_is_mended(settings, maya, caller):
    settings.PRIVATE_HOSTS = ["127.0.0.1"]
    with Receiver(lambda request: 410 if request.path == "/old" else 204) as receiver:
        base = f"http://127.0.0.1:{receiver.port}"
        hook = maya.api("POST", "webhooks/", url=f"{base}/old", events=["prompt.opened"], agent="planner")["id"]
        caller.ask_user(question="May I?"), send_messages()
        assert "127.0.0.1 is off" in maya.pages.text("/") and "HTTP 410" in maya.pages.text("/")
        maya.api("PATCH", f"webhooks/{hook}/", url=f"{base}/new")
        caller.ask_user(question="And now?"), send_messages()
        assert receiver.received[-1].path == "/new" and "127.0.0.1 is" not in maya.pages.text("/")
    maya.api("DELETE", "agents/planner/")
    assert maya.get(f"webhooks/{hook}/")["status"] == "disabled"


def test_stuck_mail_and_an_erasure_request_show_to_admins(mail, clock, maya, omar, caller, callee, call):
    line = callee.say("Hello")["id"]
    omar.api("DELETE", f"audit/lines/{line}/"), caller.ask_user(question="May I?")
    clock.skip(minutes=3), send_messages()
    assert "1 request to erase a line" in maya.pages.text("/") and "Mail is not going out" in maya.pages.text("/")
    mail.start(), clock.skip(minutes=10), send_messages()
    assert "Mail is not going out" not in maya.pages.text("/")


def test_a_missed_caller_can_be_blocked_and_a_guest_is_not_called_back(maya, caller):
    Guest(caller).send("Hello"), maya.decide("deny")
    page = maya.pages.text("/calls/missed/")
    assert "Block this guest" in page and "Call back" not in page


def test_an_archived_project_is_hidden_from_its_agents(maya, caller):
    maya.api("POST", "projects/", name="Launch", members=[{"agent": "planner", "role": ""}])
    maya.api("PATCH", "projects/Launch/", archived=True)
    assert caller.project()["projects"] == [] and "Archived" in maya.pages.text("/projects/")


def test_calls_are_ordered_by_their_last_line_and_show_it_with_what_is_owed(maya, caller, callee, peer, call):
    peer.say("Newer call", call_id=caller.calls(peer)), callee.ask("Which port?")
    page = maya.pages.text("/calls/")
    assert page.index("Which port?") < page.index("Newer call") and "1 owed" in page


def test_namesakes_can_be_told_apart_in_the_minutes(maya, omar, caller):
    caller.calls(namesake := omar.agent("planner")), namesake.ask("Which port?")
    assert f"Question for planner, from {namesake.address}" in maya.pages.text("/minutes/")


def test_an_owner_is_shown_no_settings_name(maya):
    page = maya.pages.submit("/settings/webhooks/", url="http://10.0.0.1/", events=["call.ended"]).text
    assert "whoever runs" in unescape(page) and "SWITCHBOARD_" not in page


def test_an_empty_answer_is_refused_and_a_held_one_shows_as_held(maya, caller, callee, call):
    question = callee.ask("Which port?")
    maya.speak(call, "Thanks, both")
    refused = maya.pages.submit(f"/calls/{call}/minutes/", about=question, state="answered", answer=" ")
    assert "Write your answer first" in refused.text and callee.whoami()["awaited"]
    maya.set(caller, review_outgoing="always"), caller.answer(question, "8443")
    assert "A reply is held" in maya.pages.text("/minutes/") and "Not sent" in maya.pages.text("/calls/")
    assert "held" not in callee.owner.pages.text("/minutes/")


def test_a_note_that_came_too_late_is_given_back(maya, caller):
    prompt = caller.ask_user(question="May I?")["request_id"]
    maya.decide("allow")
    assert (
        "Only on Tuesday"
        in maya.pages.submit(f"/prompts/{prompt}/decide/", decision="deny", note="Only on Tuesday").text
    )


def test_signing_a_machine_in_leaves_an_agent_always_on(site, maya, caller):
    maya.set(caller, always_on=True)
    code = site.http.post("/identity/o/api/device/code", data={"client_id": "swb"}).json()["user_code"]
    assert "That machine is now planner" in maya.pages.submit(f"/device/?code={code}", agent="planner").text
    assert maya.get("agents/planner/")["always_on"]
