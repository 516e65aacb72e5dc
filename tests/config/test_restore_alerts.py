"""A restore deletes nothing by itself, and tells the admins. Real restores are in `outside/test_restores.py`."""

from django.utils import timezone

from calls.models import File
from config.tasks import apply_retention, clean_up, clear_leavers
from tests.support.doors import PASSWORD
from tests.support.filling import form_on

RETENTION = "/admin/calls/erasurerequest/"
DELETE = "/admin/accounts/organisation/leaving/delete/"


def restore(site):
    clear_leavers()  # the worker has seen the database before
    site.command("mark_restored")


def test_retention_and_unsent_files_wait_for_each_organisations_admin(site, clock, maya, omar, caller, call):
    def kept_by(admin):
        return [line["text"] for line in admin.all("audit/lines/")] == ["Old"]

    caller.say("Old"), caller.upload("unsent.txt", b"Not sent yet")
    for admin in (maya, omar):
        admin.api("PATCH", "organisation/", retention_days=1)
    restore(site)
    clock.skip(days=3), apply_retention(), clean_up()
    assert kept_by(maya) and kept_by(omar) and File.objects.count() == 1
    assert maya.get("organisation/")["retention_paused"] and "Retention is paused" in maya.pages.text("/")
    assert "Lines and private messages: 1." in maya.pages.text(RETENTION)

    assert omar.api("PATCH", "organisation/", retention_paused=False)["retention_paused"] is False
    apply_retention(), clean_up()
    assert kept_by(maya) and not kept_by(omar) and File.objects.count() == 1

    form_on(maya.pages, RETENTION, "/resume/").send()
    apply_retention(), clean_up()
    assert not kept_by(maya) and File.objects.count() == 0 and "Retention is paused" not in maya.pages.text("/")


def test_only_an_admin_resumes_and_only_a_restore_pauses(site, maya, noor):
    assert maya.request("PATCH", "organisation/", {"retention_paused": True}).status_code == 400
    restore(site)
    assert noor.request("PATCH", "organisation/", {"retention_paused": False}).status_code == 403
    noor.pages.submit(f"{RETENTION}resume/")
    assert maya.api("PATCH", "organisation/", retention_paused=True, retention_days=9)["retention_paused"] is True


def test_each_admin_is_told_the_date_until_they_have_dealt_with_it(site, clock, maya, noor, caller, call):
    ada = maya.colleague("Ada", "admin")
    clock.skip(days=2), caller.say("The last line in the backup")
    said_at = timezone.now()
    clock.skip(days=2), restore(site)

    told = f"This server was restored to {said_at.day} {said_at:%B %Y}"
    maya.api("PATCH", "organisation/", retention_paused=False)
    assert told in maya.pages.text("/") and "Revoke tokens" in ada.pages.text("/") and told not in noor.pages.text("/")
    form_on(maya.pages, "/", "/restore/dismiss/").send()
    assert told not in maya.pages.text("/") and told in ada.pages.text("/")
    assert "organisation.restored" in [event["kind"] for event in maya.all("audit/events/")]
    assert "intact" in site.command("verify_record")


def test_a_paused_log_keeps_the_names_of_an_organisation_that_deletes_itself(site, maya, omar):
    maya.befriend(omar), restore(site)
    omar.pages.submit("/accounts/reauthenticate/", password=PASSWORD)
    omar.pages.submit(DELETE, code=omar.code)
    clear_leavers()
    assert "Omar Diallo" in str(maya.all("audit/events/"))
    maya.api("PATCH", "organisation/", retention_paused=False), clear_leavers()
    assert "Omar Diallo" not in str(maya.all("audit/events/"))
