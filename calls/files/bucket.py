"""Files in S3. Only an installation that names a bucket imports this, since it needs the `s3` extra."""

import contextlib
import logging
from collections.abc import Iterator
from typing import Any

from boto3.exceptions import Boto3Error
from boto3.s3.transfer import TransferConfig
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from django.core.files.base import ContentFile
from django.utils.translation import gettext as _
from storages.backends.s3 import S3Storage
from storages.utils import safe_join

from core.logs import log_rarely
from core.refusals import Refusal
from core.tokens import new_id

logger = logging.getLogger(__name__)

_CONNECT_SECONDS = 2
_SILENCE_SECONDS = 5  # twice this must fit in the time that a tool call has
_LARGEST_PUT = 5 * 2**30


@contextlib.contextmanager
def _refusing_when_down() -> Iterator[None]:
    try:
        yield
    except (Boto3Error, BotoCoreError, ClientError) as error:
        # Not its message, in which some servers quote the access key.
        cause = error.response["Error"].get("Code") if isinstance(error, ClientError) else type(error).__name__
        log_rarely(logger, f"S3 {cause}", f"S3 failed with {cause}. Run `switchboard doctor`.")
        message = _("The storage for files cannot be used just now (%(cause)s). Try again in a minute.")
        raise Refusal("unavailable", message % {"cause": cause}) from None


class BucketStorage(S3Storage):  # type: ignore[misc]
    """No file is in memory whole, and no wait is long."""

    def __init__(self, **options: Any) -> None:
        client = Config(
            connect_timeout=_CONNECT_SECONDS,
            read_timeout=_SILENCE_SECONDS,
            retries={"mode": "standard", "total_max_attempts": 2},
            request_checksum_calculation="when_required",  # not every S3 server knows Amazon's newer checksums
        )
        # One request streams a file, where each of several parts would be read into memory.
        transfer = TransferConfig(multipart_threshold=_LARGEST_PUT, num_download_attempts=1, use_threads=False)
        super().__init__(client_config=client, transfer_config=transfer, max_memory_size=256 * 1024, **options)

    @_refusing_when_down()
    def open(self, name: str, mode: str = "rb") -> Any:
        file = super().open(name, mode)
        file.open()  # fetches it now, into a temporary file, so that a failure comes before any reply has begun
        return file

    @_refusing_when_down()
    def delete(self, name: str) -> None:
        """With its versions, which a versioned bucket and Backblaze B2 would keep. `doctor` warns if it may not."""
        super().delete(name)
        key = safe_join(self.location, name)
        with contextlib.suppress(ClientError):
            for version in self.bucket.object_versions.filter(Prefix=key):
                if version.object_key == key:
                    version.delete()

    @_refusing_when_down()
    def keeps_deleted_files(self) -> bool:
        """It stores and deletes a file to find out."""
        self.delete(name := self.save(f"doctor-{new_id()}", ContentFile(b"-")))
        with contextlib.suppress(ClientError):
            return any(self.bucket.object_versions.filter(Prefix=safe_join(self.location, name)))
        with contextlib.suppress(ClientError):  # the key may not list versions
            return bool(self.bucket.Versioning().status)
        return False

    save = _refusing_when_down()(S3Storage.save)
    size = _refusing_when_down()(S3Storage.size)
    listdir = _refusing_when_down()(S3Storage.listdir)
