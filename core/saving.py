from typing import Any

from django.db import models


def save_fields(instance: models.Model, /, **changes: Any) -> None:
    """Sets these fields on the instance and in its row. `save()` would write the others too, however stale."""
    for name, value in changes.items():
        setattr(instance, name, value)
    if changes:
        # Not `type()`, since `request.user` is a lazy proxy.
        instance.__class__._default_manager.filter(pk=instance.pk).update(**changes)
