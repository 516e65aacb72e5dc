from typing import Any

from django.db import models


def save_fields(instance: models.Model, /, **changes: Any) -> None:
    """Sets these fields on the instance and in its row. `save()` would write the others too, however stale."""
    for name, value in changes.items():
        setattr(instance, name, value)
    if changes:
        type(instance)._default_manager.filter(pk=instance.pk).update(**changes)
