"""Finishes deletions and renamings in the worker. They take turns, a batch each, and store how far they have got."""

from collections.abc import Callable, Iterator

from accounts.leaving.kept_names import under_hold
from accounts.leaving.models import Deletion, KeptName, was_deleted
from core.checkpoints import scrub_log
from core.sweep import give_way, report
from privacy.leaving.event_renames import due_renamings, renaming_in_batches
from privacy.organisation_deletion import continue_deletion, is_waiting

_Job = tuple[str, int]  # what it is, and for which organisation


def finish_leaving(*, should_stop: Callable[[], bool] = lambda: False) -> None:
    """A job that fails is left for the next run."""
    lifted = KeptName.objects.exclude(under_hold("holder"))
    if lifted.exists():
        lifted.delete()
        scrub_log()
    going: dict[_Job, Iterator[object]] = {}
    failed: set[_Job] = set()
    while not should_stop():
        going = {job: going.get(job, batches) for job, batches in _jobs() if job not in failed}
        if not going:
            return
        for job, batches in list(going.items()):
            try:
                with give_way():
                    next(batches)
            except StopIteration:
                del going[job]
            except Exception as error:
                failed.add(job)
                report(job[0], error, f" for organisation {job[1]}")


def _jobs() -> Iterator[tuple[_Job, Iterator[object]]]:
    for organisation_id in set(due_renamings().values_list("organisation_id", flat=True)):
        yield ("renaming", organisation_id), renaming_in_batches(organisation_id)
    for deletion in Deletion.objects.exclude(stage=""):
        if was_deleted(deletion.organisation_id) and not is_waiting(deletion):
            yield ("deletion", deletion.organisation_id), continue_deletion(deletion)
