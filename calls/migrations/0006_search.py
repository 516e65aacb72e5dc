from typing import Any

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

# The models do not know of these, since each database has its own kind. The worker fills them, in batches.
CREATE = {
    "sqlite": ["CREATE VIRTUAL TABLE calls_searchgrams USING fts5(grams, detail=none, columnsize=0, tokenize=ascii)"],
    "postgresql": [
        "ALTER TABLE calls_searchblock ADD COLUMN grams integer[]",
        "ALTER TABLE calls_searchblock ALTER COLUMN grams SET STATISTICS 0",
        "CREATE INDEX search_blocks_by_gram ON calls_searchblock USING gin (grams)",
    ],
}


def create_index(apps: Any, schema_editor: Any) -> None:
    for statement in CREATE[schema_editor.connection.vendor]:
        schema_editor.execute(statement)


def drop_index(apps: Any, schema_editor: Any) -> None:
    schema_editor.execute("DROP TABLE IF EXISTS calls_searchgrams")


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0008_acquaintances"),
        ("calls", "0005_people_on_calls"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="SearchBlock",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("first_line_id", models.PositiveBigIntegerField()),
                ("last_line_id", models.PositiveBigIntegerField()),
                ("size", models.PositiveIntegerField()),
            ],
        ),
        migrations.AddField(
            model_name="line",
            name="is_indexed",
            field=models.BooleanField(null=True),
        ),
        migrations.AddIndex(
            model_name="line",
            index=models.Index(
                condition=models.Q(
                    ("is_indexed__isnull", True),
                    models.Q(("speaker__isnull", False), ("person__isnull", False), _connector="OR"),
                ),
                fields=["call", "id"],
                name="lines_to_index",
            ),
        ),
        migrations.AddField(
            model_name="searchblock",
            name="call",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="calls.call",
            ),
        ),
        migrations.AddIndex(
            model_name="searchblock",
            index=models.Index(fields=["call", "last_line_id"], name="search_blocks_by_call"),
        ),
        migrations.RunPython(create_index, drop_index),
    ]
