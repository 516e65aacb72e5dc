"""Uploads whose process died, or lost the database, while it stored their bytes."""

from django.core.files.storage import default_storage

from calls.models import File, FileState
from core.locks import Lock, try_lock


def undo_interrupted_uploads() -> None:
    """Their URLs take the bytes again."""
    storing = File.objects.filter(delete_at__isnull=False, state=FileState.STORING)
    for file in list(storing.select_related("organisation__home")):
        with try_lock(Lock.UPLOAD, file.public_id) as is_abandoned:
            is_undone = is_abandoned and storing.filter(id=file.id).update(state=FileState.AWAITED)
            # After a restore the bytes may be whole, and sent in the history that was lost.
            if is_undone and not (file.organisation.home or file.organisation).retention_paused:
                default_storage.delete(file.public_id)
