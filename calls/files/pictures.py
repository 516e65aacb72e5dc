"""A stored picture, scaled for a model or a thumbnail."""

import threading
from functools import partial

from django.core.files.storage import default_storage

from calls.models import File
from core import workers
from core.pictures import scale

_LONGEST_SIDE = 1568  # models scale anything larger down to about this
_SECONDS = 12  # within a tool call's time
_decoding = threading.Lock()  # one at a time, which bounds the memory


def scaled_to_fit(file: File, side: int = _LONGEST_SIDE) -> tuple[bytes, str] | None:
    """With its media type. None if it turns out to be damaged, or too costly."""
    with default_storage.open(file.public_id) as stream, _decoding:
        try:
            return workers.run_on(stream, partial(scale, side), seconds=_SECONDS)
        except workers.JobKilled:
            return None
