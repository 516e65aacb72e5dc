import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import core.tokens


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0009_deactivated_at"),
        ("operator", "0010_scim"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Provider",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("public_id", models.CharField(default=core.tokens.new_id, max_length=16, unique=True)),
                ("issuer", models.CharField(max_length=2000)),
                ("client_id", models.CharField(max_length=255)),
                ("secret", models.TextField()),
                ("discovered", models.JSONField()),
                (
                    "organisation",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="provider", to="accounts.organisation"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Identity",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("public_id", models.CharField(default=core.tokens.new_id, max_length=16, unique=True)),
                ("subject_digest", models.CharField(max_length=64)),
                (
                    "person",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="identity",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "provider",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="identities",
                        to="operator.provider",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("provider", "subject_digest"), name="one_person_per_subject")
                ],
            },
        ),
    ]
