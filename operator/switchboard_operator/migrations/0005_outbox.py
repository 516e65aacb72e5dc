from typing import Any

from django.db import migrations


def move_to_the_outbox(apps: Any, schema_editor: Any) -> None:
    message = apps.get_model("outbox", "Message")
    waiting = apps.get_model("operator", "Notification").objects.select_related("invitation", "prompt__agent")
    message.objects.bulk_create(
        (message(**_columns(row), attempts=row.attempts, due_at=row.due_at) for row in waiting.order_by("id")), 500
    )


def _columns(row: Any) -> dict[str, Any]:
    if row.invitation:
        destination = f"invitation:{row.invitation_id}"
        return {"organisation_id": row.invitation.organisation_id, "kind": "invitation", "destination": destination}
    return {
        "organisation_id": row.prompt.agent.organisation_id,
        "kind": "push" if row.subscription_id else "reminder",
        "destination": f"push:{row.subscription_id}" if row.subscription_id else f"mail:{row.prompt.owner_id}",
        "subject": f"prompt:{row.prompt_id}",
    }


class Migration(migrations.Migration):
    dependencies = [("operator", "0004_files"), ("outbox", "0001_initial")]

    operations = [migrations.RunPython(move_to_the_outbox), migrations.DeleteModel(name="Notification")]
