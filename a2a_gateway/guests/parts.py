"""A2A's parts, to a message and from a line."""

import json
import mimetypes

from a2a.types import a2a_pb2 as a2a
from django.core.files.storage import default_storage

from calls.files.links import DOWNLOAD, url_for
from calls.models import Line
from core import limits
from core.refusals import Refusal, invalid
from federation.a2a import inline_file, is_thought
from federation.guests.access import is_readable
from federation.guests.messages import Message, Upload
from federation.guests.models import Guest


def message_from(sent: a2a.Message, body: bytes) -> Message:
    """Data is taken from the request's own JSON, since protobuf would round its integers."""
    if sent.role != a2a.ROLE_USER:
        raise invalid("role", "must be ROLE_USER.")
    if not sent.parts:
        raise invalid("parts", "needs at least one part.")
    texts, data, uploads = [], [], []
    for part, as_sent in zip(sent.parts, json.loads(body)["params"]["message"]["parts"], strict=True):
        if is_thought(part):
            continue
        match part.WhichOneof("content"):
            case "text":
                texts.append(part.text)
            case "data":
                data.append(_checked_data(as_sent["data"]))
            case None:
                raise Refusal(
                    "unknown_part" if as_sent else "invalid_argument", "Each part needs `text`, `raw`, `url` or `data`."
                )
            case _ if upload := _upload_in(part):
                uploads.append(upload)
            case _:  # a URL is passed on as words, and never fetched
                texts.append(f"{part.filename}: {part.url}" if part.filename else part.url)
    text = "\n\n".join(texts)
    if not text.strip():  # a line needs words
        text = ", ".join([*(["data.json"] if data else []), *(each.name for each in uploads)])
    as_json = json.dumps(data[0] if len(data) == 1 else data, ensure_ascii=False, sort_keys=True) if data else ""
    return Message(sent.message_id, text, as_json, tuple(uploads), sent.context_id, sent.task_id, tuple(texts))


def _checked_data(data: object) -> object:
    try:
        json.dumps(data, allow_nan=False)
    except ValueError:
        raise invalid("data", "holds NaN or Infinity, which JSON does not have. Send them as strings.") from None
    return data


def _upload_in(part: a2a.Part) -> Upload | None:
    try:
        found = inline_file(part)
    except ValueError:
        raise invalid("url", "is a damaged `data:` URL. Send the file as `raw`.") from None
    return found and Upload(part.filename or f"file{mimetypes.guess_extension(found[1]) or ''}", found[1], found[0])


def parts_of(guest: Guest, line: Line, room: int = limits.GUEST_INLINE_BYTES) -> list[a2a.Part]:
    """Small files come as bytes. The others come as URLs, so that a reply stays within the limit on a request."""
    if not is_readable(guest, line):
        return [a2a.Part(text="[Erased from the record.]")]
    parts = [a2a.Part(text=line.text)] if line.text else []
    if line.artifact_name:
        content = line.artifact.content
        parts.append(a2a.Part(text=content, filename=line.artifact_name, media_type=line.artifact_media_type))
    files = {file.public_id: file for file in line.attached.all()} if line.files else {}
    for file in (files[each["id"]] for each in line.files or []):
        part = a2a.Part(filename=file.name, media_type=file.media_type)
        part.metadata.update({"size": file.size, "sha256": file.sha256})
        if file.size <= room:
            room -= file.size
            with default_storage.open(file.public_id) as stream:
                part.raw = stream.read()
        else:
            part.url = url_for(file, DOWNLOAD, guest.outsider)
        parts.append(part)
    return parts or [a2a.Part(text=(line.facts or {}).get("state", ""))]
