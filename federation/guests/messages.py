"""What a guest sends, and its way to being a line."""

import hashlib
import io
from dataclasses import dataclass, replace

from django.conf import settings

from calls.content import Attachment, Content
from calls.files.attachments import discard_unsent
from calls.files.uploads import begin_upload, check_quota_with_outsiders, examine, store, too_large
from core import limits
from core.refusals import Refusal, invalid
from core.sizes import Json
from core.text import check_text
from core.tokens import keyed_hash
from federation.guests.models import Guest


@dataclass(frozen=True)
class Upload:
    name: str
    media_type: str
    content: bytes


@dataclass(frozen=True)
class Message:
    key: str
    text: str
    data: str = ""  # JSON
    uploads: tuple[Upload, ...] = ()
    call_id: str = ""
    task_id: str = ""
    paragraphs: tuple[str, ...] = ()  # the parts that `text` was made from

    @property
    def fingerprint(self) -> str:
        files = [[each.name, hashlib.sha256(each.content).hexdigest()] for each in self.uploads]
        return keyed_hash("line", self.text, self.data, files)

    def check(self) -> None:
        check_text("text", self.text, most=limits.TEXT, required=True, advice="Send long material as a file.")
        if len(self.data.encode()) > limits.ARTIFACT_BYTES:
            raise Refusal("too_large", "A message's data parts may come to 256 KiB. Send more as a file.")
        check_text("data", self.data, most=limits.ARTIFACT_BYTES)
        if len(self.uploads) > limits.FILES_PER_LINE:
            raise invalid("parts", f"takes up to {limits.FILES_PER_LINE} files. Send the others in another message.")
        if any(len(each.content) > settings.FILE_BYTES for each in self.uploads):
            raise too_large()


def prepare(guest: Guest, message: Message) -> Json:
    """Inspects it and stores its files, which takes too long for a lock. Gives what `GuestTask.unsaid` holds."""
    artifact = Attachment("data.json", message.data, "application/json") if message.data else None
    content = Content(message.text, artifact)
    findings = content.find_secrets(None)
    if len(message.paragraphs) > 1:  # if a secret runs across them, they were chunks of one text
        joined = replace(content, text="".join(message.paragraphs))
        if len(across := joined.find_secrets(None)) > len(findings):
            content, findings = joined, across
    file_ids = _store(guest, message.uploads) if message.uploads else []
    # A retry brings its files' bytes again and not their ids, so it is known by its message's fingerprint.
    return {**content.as_json(), "files": file_ids, "findings": findings, "fingerprint": message.fingerprint}


def _store(guest: Guest, uploads: tuple[Upload, ...]) -> list[str]:
    try:
        check_quota_with_outsiders(guest.agent.organisation_id, sum(len(each.content) for each in uploads))
    except Refusal:
        raise Refusal("too_large", "There is no room here for more files. Tell the Agent's owner.") from None
    file_ids: list[str] = []
    try:
        for each in uploads:
            outsider, stream = guest.outsider, io.BytesIO(each.content)
            file = begin_upload(owner=outsider.owner, agent=outsider, name=each.name, media_type=each.media_type)
            file_ids.append(file.public_id)
            store(file=file, stream=stream, contents=examine(stream, file))
    except Exception:
        discard_unsent(file_ids)
        raise
    return file_ids
