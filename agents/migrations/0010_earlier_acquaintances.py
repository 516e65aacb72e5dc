"""Agents that parted before acquaintances were kept get theirs from the lines that were delivered."""

from itertools import islice
from typing import Any

from django.db import migrations


def remember_earlier_partners(apps: Any, schema_editor: Any) -> None:
    acquaintance = apps.get_model("agents", "Acquaintance")
    # A block ends being past partners, and the event does not reliably say whose block was lifted.
    lifted = apps.get_model("accounts", "Event").objects.filter(kind="block.removed").values("actor")
    delivered = apps.get_model("calls", "Delivery").objects.filter(outcome="delivered")
    delivered = delivered.exclude(listener__owner__email__in=lifted).exclude(speaker__owner__email__in=lifted)
    heard = delivered.values_list("listener_id", "speaker_id", "speaker__owner__name").distinct()
    # Listeners first, so that an Agent that both heard and spoke keeps the name. A purpose is not kept: a line may
    # have been allowed by itself, which shows none.
    for as_listener in (True, False):
        rows = (
            acquaintance(agent_id=listener, other_id=speaker, has_spoken=True, owner_name=name)
            if as_listener
            else acquaintance(agent_id=speaker, other_id=listener, has_spoken=True)
            for listener, speaker, name in heard.iterator()
            if listener != speaker
        )
        while batch := list(islice(rows, 1000)):
            acquaintance.objects.bulk_create(batch, ignore_conflicts=True)


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0004_people_on_calls"),
        ("agents", "0009_database_identity"),
        ("calls", "0005_people_on_calls"),
    ]

    operations = [migrations.RunPython(remember_earlier_partners, migrations.RunPython.noop)]
