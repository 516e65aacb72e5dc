from typing import Any

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


def mark_old_searches(apps: Any, schema_editor: Any) -> None:
    OldSearches = apps.get_model("accounts", "OldSearches")
    reads = apps.get_model("accounts", "Event").objects.filter(kind__startswith="audit.")
    filtered = reads.exclude(details__filters={}).values("organisation_id").distinct()
    OldSearches.objects.bulk_create(OldSearches(**row) for row in filtered)


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0014_ended_access"),
    ]

    operations = [
        migrations.CreateModel(
            name="OldSearches",
            fields=[
                (
                    "organisation",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="accounts.organisation",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="KeptName",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=100)),
                ("organisation_name", models.CharField(max_length=100)),
                (
                    "holder",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="accounts.organisation",
                    ),
                ),
                (
                    "person",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("holder", "person"), name="one_kept_name_per_person")],
            },
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(fields=["organisation", "kind", "link"], name="events_by_kind"),
        ),
        migrations.RunPython(mark_old_searches, migrations.RunPython.noop),
    ]
