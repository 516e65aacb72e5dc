"""What a killed process left half done is finished or undone before a server or worker takes on more."""

from django.db.models import Q

from calls.files.attachments import delete_unsent
from calls.files.uploads import undo_interrupted_uploads
from config.maintenance.backup_folder import delete_unfinished_backup
from config.maintenance.key_rotation import finish_key_rotation
from core.checkpoints import scrub_log
from core.sweep import report
from federation.partners.endings import end_calls_left_open
from switchboard_operator.calls.admission import withdraw_barred_rings


def _withdraw_all_barred_rings() -> None:
    withdraw_barred_rings(Q())


_STEPS = (
    finish_key_rotation,
    delete_unfinished_backup,
    undo_interrupted_uploads,
    delete_unsent,  # among them the files of erased lines
    end_calls_left_open,
    _withdraw_all_barred_rings,
    scrub_log,  # which keeps old copies of erased rows
)


def recover() -> None:
    """Each step is safe beside running processes. One that fails is logged, and does not stop the start."""
    for step in _STEPS:
        try:
            step()
        except Exception as error:
            report(step.__name__, error)
