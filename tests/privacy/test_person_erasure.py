"""A person who has left becomes a pseudonym, and the record still verifies."""

from datetime import timedelta
from importlib import import_module
from unittest import mock

import pytest
import time_machine
from django.apps import apps
from django.utils import timezone

from accounts.events import record_act
from accounts.leaving.models import Amendment, Renaming
from accounts.models import Event, Invitation, Organisation, Person
from agents.models import App
from config.tasks import clear_leavers
from integrations.webhooks.audit import collect_audit_events
from membership.emails.models import EmailLink
from membership.scim.models import ScimUser
from privacy.leaving.event_renames import begin_renaming
from tests.support.admin import act, invite, join, pk
from tests.support.doors import PASSWORD, Pages
from tests.support.privacy import erase, hold
from tests.support.record import findings, sentences
from tests.support.tables import tables_holding


def test_the_name_and_email_leave_every_table(site, settings, maya, omar, priya, callee):
    settings.PRIVATE_HOSTS = ["127.0.0.1"]
    maya.api("POST", "webhooks/", url="http://127.0.0.1/never-sent-to", events=["audit.event"])
    noor = maya.colleague("Noor Haddad")
    invite(priya, noor.email)
    Invitation.objects.create(  # as if she had joined by it
        organisation=Organisation.objects.get(code=maya.code),
        email=noor.email,
        name=noor.name,
        invited_by_id=pk(Person, email=maya.email),
        expires_at=timezone.now(),
    )
    Person.objects.filter(email=noor.email).update(email_is_verified=True)
    noor.befriend(omar), noor.pages.get("/")
    chat = noor.add_app("Noor's laptop").new_chat("tester", noor, purpose="Tests for Noor Haddad")
    noor.set(chat, purpose=f"Write to {noor.email}")
    noor.pages.submit("/settings/tokens/", name="Haddad script")
    call = chat.calls(callee)
    chat.say("Hello"), callee.say("Hello back"), chat.hang_up(call_id=call)
    contact = omar.all("contacts/")[0]["id"]
    omar.api("PATCH", f"contacts/{contact}/", auto_answer=True)
    noor.set(name="Noor Quist")
    omar.pages.submit(f"/contacts/{contact}/block/")
    maya.get("audit/events/?person=Noor+Quist")
    act(maya, App, "revoke", pk(App, name="Noor's laptop"))
    collect_audit_events()
    hers = {"person": Person.objects.get(email=noor.email)}
    EmailLink.objects.create(**hers, email="quist@example.org", was=noor.email, expires_at=timezone.now())
    scim = {"user_name": noor.email, "attributes": {"nickName": "Noor"}, "modified_at": timezone.now()}
    ScimUser.objects.create(**hers, organisation_id=hers["person"].organisation_id, **scim)
    traces = ("Noor", "Haddad", "Quist", noor.email)
    assert {"outbox_message", "django_session", "django_admin_log", "accounts_invitation"} <= tables_holding(*traces)

    name, email = erase(maya, noor)

    assert tables_holding(*traces) == set()
    assert f"{name} joined, with the role Member." in sentences(maya)
    assert f"Omar Diallo and {name}, of Acme, became contacts." in sentences(omar)
    assert f"Omar Diallo blocked {name}." in sentences(omar)
    assert f"Someone outside was erased. Earlier events now name them {name}." in sentences(omar)
    assert (chat.address, name) in [(line["sender"], line["sender_owner"]) for line in omar.all("audit/lines/")]
    assert "intact" in site.command("verify_record")
    assert "erased already" in act(maya, Person, "erase", pk(Person, email=email)).text
    again = Pages(site).submit("/accounts/signup/", name="Noor", email=noor.email, password1=PASSWORD)
    assert again.url.path == "/"


def test_only_their_own_admin_erases_only_a_leaver_and_never_under_a_hold(site, maya, noor, omar):
    noor.befriend(omar)
    person_id, auditor = pk(Person, email=noor.email), maya.colleague("Ada", "auditor")
    assert "Off-board them first" in act(maya, Person, "erase", person_id).text
    act(maya, Person, "off_board", person_id)
    act(omar, Person, "erase", person_id), act(auditor, Person, "erase", person_id)
    hold(maya, True)
    assert "A legal hold is on" in act(maya, Person, "erase", person_id).text
    assert Person.objects.get(id=person_id).email == noor.email

    hold(maya, False), hold(omar, True)
    erase(maya, noor), clear_leavers()
    assert "Omar Diallo and Noor Haddad, of Acme, became contacts." in sentences(omar)
    hold(omar, False), clear_leavers()
    assert tables_holding("Haddad") == set() and "intact" in site.command("verify_record")


def test_nobody_else_loses_their_name(site, maya, noor, omar, caller):
    namesake, odd = maya.colleague("Noor Haddad"), maya.colleague("Odd")
    namesake.befriend(omar), noor.befriend(omar), namesake.add_app("Noor Haddad's desk")
    odd.set(name="admin planner Omar Diallo"), odd.befriend(omar), odd.agent("admin")

    erase(maya, noor), erase(maya, odd)

    assert sentences(omar).count("Omar Diallo and Noor Haddad, of Acme, became contacts.") == 1
    ours = sentences(maya)
    assert "Noor Haddad added the App “Noor Haddad's desk”." in ours
    assert "Maya Lindqvist joined, with the role Admin." in ours
    assert sum("and Omar Diallo, of Borealis" in each for each in ours) == 3
    assert "intact" in site.command("verify_record")


def test_erasing_launders_nothing_and_later_edits_are_found(maya, noor):
    noor.add_app("First"), noor.add_app("Second")
    Event.objects.filter(subject="First").update(subject="Forged")
    erase(maya, noor)
    assert len(findings(maya)) == 1 and "(app.added)" in findings(maya)[0]
    assert tables_holding(noor.email) == set()

    second = Event.objects.get(kind="app.added", subject="Second")
    for change in ({"actor": "someone@example.com"}, {"at": timezone.now()}, {"facts": {"person": 0}}):
        Event.objects.filter(id=second.id).update(**change)
        assert len(findings(maya)) == 2
        second.save()
    assert len(findings(maya)) == 1
    Amendment.objects.filter(event=second).delete()
    assert len(findings(maya)) == 2

    traces = {"pseudonym": ["Forged", "forged@example.com"], "emails": {maya.email: [0, None]}, "names": []}
    Renaming.objects.create(organisation=second.organisation, traces=traces | {"agents": []})
    clear_leavers()
    assert tables_holding("forged@example.com") == set()


def test_the_worker_finishes_a_long_log_after_a_crash(site, maya, noor):
    for number in range(6):
        noor.add_app(f"App {number}")
    with mock.patch("privacy.leaving.event_renames.EVENTS_AT_ONCE", 1):
        erase(maya, noor)
        assert tables_holding(noor.email) == {"accounts_event", "accounts_renaming"} and findings(maya) == []
        with mock.patch.object(Amendment, "save", side_effect=SystemExit), pytest.raises(SystemExit):
            clear_leavers()
        clear_leavers()
    assert tables_holding(noor.email) == set() and findings(maya) == []


def test_former_emails_go_but_not_from_whoever_has_one_now(site, maya):
    first = join(site, invite(maya, "tom@example.com")[0], "Tom Berg").get("/api/v1/me/").json()
    old = Person.objects.get(email=first["email"])
    act(maya, Person, "off_board", old.id)
    with time_machine.travel(timezone.now() + timedelta(days=1)):
        join(site, invite(maya, "tom@example.com")[0], "Tom Lund")

    act(maya, Person, "erase", old.id)

    assert tables_holding("Berg", ".left-") == set()
    assert [each.kind for each in Event.objects.filter(subject="tom@example.com").order_by("link")] == [
        *("invitation.sent", "person.joined")
    ]
    assert Invitation.objects.filter(email="tom@example.com").count() == 1

    new = Person.objects.get(email="tom@example.com")
    Person.objects.filter(id=new.id).update(email="lund@example.org")
    new.refresh_from_db(), record_act(new, "email.changed", new.email, old_email="tom@example.com")
    erase(maya, new)
    assert tables_holding("tom@", "Lund") == set() and "intact" in site.command("verify_record")


def upgrade_from_the_first_release():
    """Its events had no facts, and so named a contact only by name."""
    Event.objects.filter(kind__startswith="contact.").update(facts=None)
    import_module("accounts.migrations.0016_event_subjects").find_subjects(apps, None)


def contact_events(owner):
    events = Event.objects.filter(actor=owner.email, kind__startswith="contact.")
    return list(events.order_by("link").values_list("subject", flat=True))


def test_the_first_releases_events_lose_the_name_of_the_right_contact(maya, noor, omar, priya):
    namesake = maya.colleague("Noor Haddad")
    namesake.befriend(omar), noor.befriend(omar), noor.befriend(priya), noor.set(name="Noor Quist")
    priya.api("DELETE", f"contacts/{priya.all('contacts/')[0]['id']}/")
    upgrade_from_the_first_release()
    noor.set(name="Noor Berg")

    name, _email = erase(maya, noor)

    assert (contact_events(omar), contact_events(priya)) == (["Noor Haddad", name], [name, name])


def test_an_erasure_that_waited_through_the_upgrade_still_finds_its_events(noor, omar):
    noor.befriend(omar), omar.api("DELETE", f"contacts/{omar.all('contacts/')[0]['id']}/")
    added = Event.objects.get(actor=omar.email, kind="contact.added")
    traces = {"person": pk(Person, email=noor.email), "pseudonym": ["Gone", "gone@erased.invalid"], "emails": {}}
    begin_renaming(added.organisation_id, traces | {"names": [noor.name], "added": [added.link]})
    Person.objects.filter(email=noor.email).update(name="Gone", email="gone@erased.invalid")

    upgrade_from_the_first_release(), clear_leavers()

    assert contact_events(omar) == ["Gone", "Gone"]
