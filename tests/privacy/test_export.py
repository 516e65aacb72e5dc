"""An organisation's export has all that it stored, and no secret."""

import io
import json
import re
import zipfile

from django.apps import apps
from django.db import connection
from django.test.utils import CaptureQueriesContext

from accounts.models import Person
from web.privacy.export import entries_for

LEFT_OUT = {
    "a credential, a key, or a step towards one": """
        accounts.Key accounts.PartnerLink agents.Grant agents.FinishedAttempt operator.EmailLink operator.Identity
        operator.ScimToken operator.PushSubscription operator.SlackLinkRequest sessions.Session web.Submission
        account.EmailConfirmation allauth_idp_oidc.Client allauth_idp_oidc.Token agents.DeviceRequest""",
    "seals, which mean nothing without the server's key": """
        accounts.EventLog accounts.Amendment calls.TitleSeal calls.MessageSeal calls.TombstoneCount""",
    "work under way, or how far it has got": """
        accounts.Renaming accounts.OldSearches accounts.Deletion agents.Binding calls.Handing calls.Progress
        calls.Monitor calls.RetentionCursor operator.Subscription operator.WakeCursor operator.GuestTask
        operator.Conversation operator.RemoteCall operator.CallEvent operator.SlackPost operator.SlackPost_prompts
        operator.Newcomer operator.MailCount outbox.Message outbox.Destination outbox.Attempt calls.Host""",
    "derived from what is exported": """
        calls.SearchBlock agents.Acquaintance operator.Caution account.EmailAddress accounts.EventSubject""",
    "no organisation's": """
        config.HealthCheck agents.DatabaseIdentity auth.Permission auth.Group auth.Group_permissions
        contenttypes.ContentType""",
}
SECRET_COLUMNS = re.compile(r"digest|secret|token$|password|salt|fingerprint|invite_code")


def archive_of(admin):
    archive = zipfile.ZipFile(io.BytesIO(admin.pages.get("/admin/accounts/organisation/leaving/export.zip").content))
    return {name: archive.read(name).decode() for name in archive.namelist()}


def test_every_table_is_exported_or_left_out_for_a_reason(maya, caller, call):
    maya.api("POST", "projects/", name="Launch")
    caller.say("Hello", artifact={"name": "a", "content": "b"})
    with CaptureQueriesContext(connection) as queries:
        for _path, chunks in entries_for(Person.objects.get(email=maya.email), "", None):
            list(chunks)

    read = set(re.findall(r'(?:FROM|JOIN) "(\w+)"', " ".join(query["sql"] for query in queries)))
    models = apps.get_models(include_auto_created=True)
    left_out = {label for labels in LEFT_OUT.values() for label in labels.split()}
    assert {model._meta.label for model in models if model._meta.db_table not in read} - left_out == set()
    assert left_out <= {model._meta.label for model in models}


def test_it_has_minutes_questions_apps_and_contacts_and_no_secret(settings, maya, omar, priya, caller, callee, call):
    settings.PRIVATE_HOSTS = ["127.0.0.1"]
    maya.befriend(omar), omar.befriend(priya), maya.add_app("Our desk"), omar.add_app("Their desk")
    maya.api("POST", "webhooks/", url="http://127.0.0.1/unguessable", events=["call.ended"])
    decision, erased = (caller.say(text, kind="decision")["id"] for text in ("Ship on Monday", "Erased since"))
    callee.check(), callee.say("Yes", about=decision, state="agreed"), maya.api("DELETE", f"audit/lines/{erased}/")
    caller.ask_user(question="Which day?", options=["Monday", "Friday"])
    maya.decide("allow", choice="Monday", note="Before noon")
    callee.ask_user(question="Their question"), omar.decide("deny", note="Their note")

    files = archive_of(maya)

    def column(name, *keys):
        return [tuple(json.loads(row)[key] for key in keys) for row in files[f"{name}.jsonl"].splitlines()]

    assert column("minutes", "call_id", "text", "state") == [(call, "Ship on Monday", "agreed")]
    assert column("questions", "text", "choice", "note") == [("Which day?", "Monday", "Before noon")]
    assert column("apps", "name") == [("Laptop",), ("Our desk",)]
    assert column("contacts", "owner_email", "name", "organisation") == [(maya.email, "Omar Diallo", "Borealis")]
    assert column("webhooks", "host") == [("127.0.0.1",)] and column("erasures", "cause") == [("admin",)]
    assert column("erasure-requests", "line_id", "asked_of") == [(erased, "Borealis")]
    secrets = {
        value
        for model in apps.get_models()
        for field in model._meta.concrete_fields
        if SECRET_COLUMNS.search(field.name)
        for value in model._base_manager.values_list(field.attname, flat=True)
        if isinstance(value, str) and value
    }
    unwanted = [*secrets, "Their ", "Priya", "Erased since", "unguessable", omar.email]
    assert len(secrets) > 10 and [each for each in unwanted if each in str(files)] == []
