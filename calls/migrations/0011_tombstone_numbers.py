from typing import Any

import django.db.models.deletion
from django.db import migrations, models


def count_tombstones(apps: Any, schema_editor: Any) -> None:
    TombstoneCount = apps.get_model("calls", "TombstoneCount")
    counts = (
        apps.get_model("calls", "Tombstone").objects.values("organisation_id").annotate(unnumbered=models.Count("id"))
    )
    TombstoneCount.objects.bulk_create(TombstoneCount(**row) for row in counts)


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0012_outsiders"),
        ("calls", "0010_services"),
    ]

    operations = [
        migrations.CreateModel(
            name="TombstoneCount",
            fields=[
                ("seal", models.CharField(blank=True, max_length=64)),
                ("seal_version", models.PositiveSmallIntegerField(db_default=1, default=1)),
                ("seal_key", models.PositiveSmallIntegerField(db_default=0, default=0)),
                ("salt", models.CharField(blank=True, db_default="", default="", max_length=32)),
                ("content_digest", models.CharField(blank=True, db_default="", default="", max_length=64)),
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
                ("numbered", models.PositiveBigIntegerField(default=0)),
                ("unnumbered", models.PositiveBigIntegerField(default=0)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.AddField(
            model_name="tombstone",
            name="number",
            field=models.PositiveBigIntegerField(db_default=0, default=0),
        ),
        migrations.AddIndex(
            model_name="tombstone",
            index=models.Index(fields=["organisation", "id"], name="tombstones_by_organisation"),
        ),
        migrations.RunPython(count_tombstones, migrations.RunPython.noop),
    ]
