"""The route that upload and download URLs name. A transfer is never in memory whole, and holds no page's thread."""

import asyncio
import logging
import tempfile
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import IO
from weakref import WeakValueDictionary

from django.conf import settings
from django.core.files.storage import default_storage
from django.db import connection
from django.utils.http import content_disposition_header
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from agents.models import Agent, Binding
from calls.files.access import file_for_agent, file_for_person
from calls.files.links import DOWNLOAD, UPLOAD, Link, read_link
from calls.files.uploads import access_upload, check_quota, examine, store, too_large
from calls.models import File, FileState
from core.database import in_database, leave_quick_thread
from core.languages import speaking
from core.refusals import Refusal, status_of, unavailable

logger = logging.getLogger(__name__)

UPLOADED = "switchboard.uploaded"  # in a scope: a file with the body, which `switchboard serve` has taken already

_CHUNK_BYTES = 256 * 1024
_HEADERS = {
    "cache-control": "private, no-store",
    "content-security-policy": "sandbox; default-src 'none'",
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
}

# Inspecting and storing take seconds, so an organisation's uploads take turns, and leave the other threads to others.
_threads = ThreadPoolExecutor(4, thread_name_prefix="uploads")
_turns: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()


async def transfer(scope: Scope, receive: Receive, send: Send) -> None:
    request = Request(scope, receive)
    try:
        link = read_link(scope["path"], DOWNLOAD if request.method == "HEAD" else request.method)
        response = await (_upload if link.method == UPLOAD else _download)(request, link)
    except ClientDisconnect:
        return
    except Exception as error:
        if not isinstance(error, Refusal):
            logger.exception("A file's transfer failed")
        refusal = error if isinstance(error, Refusal) else unavailable()
        response = JSONResponse(refusal.as_json(), status_of(refusal, of_whole_body=True), _HEADERS)
    await response(scope, receive, send)


async def _upload(request: Request, link: Link) -> Response:
    with request.scope.pop(UPLOADED, None) or tempfile.TemporaryFile() as stream:
        async for chunk in request.stream():
            stream.write(chunk)
            if stream.tell() > settings.FILE_BYTES:
                break
        file = await in_database(partial(_awaiting, link, stream.tell()))
        async with _turns.setdefault(file.organisation_id, asyncio.Lock()):
            file = await asyncio.get_running_loop().run_in_executor(_threads, _store, file, stream)
    return JSONResponse({"size": file.size, "sha256": file.sha256}, headers=_HEADERS)


def _awaiting(link: Link, size: int) -> File:
    leave_quick_thread()
    link.holder()
    file = access_upload(link.file_id)
    with speaking(file.owner.language):
        if size > settings.FILE_BYTES:
            raise too_large()
        if file.state == FileState.AWAITED:
            check_quota(file.organisation_id, size)
    return file


def _store(file: File, stream: IO[bytes]) -> File:
    try:
        with speaking(file.owner.language):
            return store(file=file, stream=stream, contents=examine(stream, file))
    finally:
        connection.close()


def _fetched(link: Link) -> File:
    leave_quick_thread()
    holder = link.holder()
    if isinstance(holder, Binding):
        return file_for_agent(holder.agent, link.file_id)
    if isinstance(holder, Agent):
        return file_for_agent(holder, link.file_id)
    return file_for_person(holder, link.file_id)


async def _download(request: Request, link: Link) -> Response:
    file = await in_database(partial(_fetched, link))
    headers = _HEADERS | {
        "content-disposition": str(content_disposition_header(True, file.name)),
        "content-length": str(file.size),
        # Never the uploader's own word for it, so that no browser can be led to run it.
        "content-type": file.picture_type or "application/octet-stream",
    }
    if request.method == "HEAD":
        return Response(headers=headers)
    stream = await asyncio.to_thread(default_storage.open, file.public_id)

    async def chunks() -> AsyncIterator[bytes]:
        with stream:
            while chunk := await asyncio.to_thread(stream.read, _CHUNK_BYTES):
                yield chunk

    return StreamingResponse(chunks(), headers=headers)
