from typing import Any

from django.db import migrations, models


def find_past_partners(apps: Any, schema_editor: Any) -> None:
    """An Agent that has heard another keeps the name that its owner has today, since no earlier one was stored."""
    Acquaintance = apps.get_model("agents", "Acquaintance")
    delivered = apps.get_model("calls", "Delivery").objects.filter(outcome="delivered")
    pairs = delivered.exclude(listener=models.F("speaker")).values_list("listener", "speaker").distinct()
    owners = dict(apps.get_model("agents", "Agent").objects.values_list("id", "owner__name"))
    heard = {(listener, speaker): owners[speaker] for listener, speaker in pairs}
    names = {(speaker, listener): "" for listener, speaker in heard} | heard
    Acquaintance.objects.bulk_create(
        [
            Acquaintance(agent_id=one, other_id=other, owner_name=name, has_spoken=True)
            for (one, other), name in names.items()
        ],
        batch_size=1000,
        update_conflicts=True,
        unique_fields=["agent", "other"],
        update_fields=["has_spoken"],
    )


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0008_acquaintances"),
        ("calls", "0005_people_on_calls"),
        ("operator", "0002_people_on_calls"),
    ]

    operations = [
        migrations.AlterField(
            model_name="prompt",
            name="kind",
            field=models.CharField(
                choices=[
                    ("ring", "Ring"),
                    ("held_line", "Held Line"),
                    ("secret", "Secret"),
                    ("outgoing", "Outgoing"),
                    ("budget", "Budget"),
                    ("question", "Question"),
                    ("contact", "Contact"),
                ],
                max_length=10,
            ),
        ),
        migrations.RunPython(find_past_partners, migrations.RunPython.noop),
    ]
