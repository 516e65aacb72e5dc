import django.utils.timezone
from django.db import migrations, models

import core.tokens


class Migration(migrations.Migration):
    dependencies = [("accounts", "0018_rules_version"), ("agents", "0017_hosts"), ("operator", "0017_questions")]

    operations = [
        migrations.CreateModel(
            name="Rule",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("public_id", models.CharField(default=core.tokens.new_id, max_length=16, unique=True)),
                (
                    "action",
                    models.CharField(
                        max_length=10,
                        choices=[
                            ("ring", "Rings"),
                            ("line", "Anything said"),
                            ("attachment", "Files and artifacts"),
                            ("commitment", "Commitments"),
                        ],
                    ),
                ),
                (
                    "effect",
                    models.CharField(
                        max_length=5, choices=[("deny", "Never"), ("ask", "Ask me"), ("allow", "Always answer")]
                    ),
                ),
                ("who", models.CharField(max_length=40)),
                ("excepted", models.JSONField(default=list)),
                ("as_given", models.JSONField(default=dict)),
                ("hours", models.JSONField(null=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("removed_at", models.DateTimeField(null=True)),
                ("agent", models.ForeignKey("agents.agent", models.CASCADE, null=True, related_name="+")),
                ("organisation", models.ForeignKey("accounts.organisation", models.CASCADE, related_name="rules")),
                ("owner", models.ForeignKey("accounts.person", models.CASCADE, null=True, related_name="rules")),
            ],
            options={"verbose_name": "rule"},
        ),
        migrations.AddConstraint(
            model_name="rule",
            constraint=models.CheckConstraint(
                condition=~models.Q(effect="allow")
                | models.Q(action="ring", owner__isnull=False) & ~models.Q(who__in=["outsiders", "anyone"]),
                name="allow_is_narrow",
            ),
        ),
        migrations.AddField(
            model_name="prompt",
            name="rule",
            field=models.ForeignKey("operator.rule", models.SET_NULL, null=True, related_name="+", db_index=False),
        ),
    ]
