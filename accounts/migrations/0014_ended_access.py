from typing import Any

from django.db import migrations, models


def fill(apps: Any, schema_editor: Any) -> None:
    people, events = (apps.get_model("accounts", name).objects for name in ("Person", "Event"))
    people.exclude(deactivated_at=None).update(signed_out_at=models.F("deactivated_at"))  # so sessions' hashes hold
    for person in people.filter(is_active=False, is_erased=False, organisation__home=None):
        theirs = events.filter(organisation_id=person.organisation_id).order_by("link")
        if not person.is_deactivated:
            ending = theirs.filter(kind="person.deactivated", subject=person.email).last()
        elif person.deactivated_at:  # by time, since SCIM may have changed their email since
            ending = theirs.filter(kind="person.suspended", at__gte=person.deactivated_at).first()
        else:
            continue
        if ending and ending.actor != "SCIM":
            people.filter(id=person.id).update(deactivated_by_admin=True)


class Migration(migrations.Migration):
    dependencies = [("accounts", "0013_restores")]

    operations = [
        migrations.AddField(
            model_name="person",
            name="deactivated_by_admin",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(model_name="person", name="signed_out_at", field=models.DateTimeField(null=True)),
        migrations.RunPython(fill, migrations.RunPython.noop),
    ]
