"""What comes before the SDK sees a guest's request: its token, its rate and its size."""

import asyncio
import functools
import importlib
import logging
from types import ModuleType

from django.db import Error as DatabaseError
from starlette.types import Receive, Scope, Send

from core import asgi, limits
from core.database import in_database
from core.rate_limits import count_against
from core.refusals import Refusal, status_of
from core.tokens import digest
from federation.a2a import CARD_PATH
from federation.guests.models import Guest
from federation.guests.tokens import guest_with

logger = logging.getLogger(__name__)

PATH = "/a2a/guests/"
_LARGE_BYTES = 64 * 1024


def as_refusal(error: Exception) -> Refusal:
    """Only a refusal's words may reach a guest."""
    if isinstance(error, Refusal):
        return error
    if not isinstance(error, DatabaseError):
        logger.error("A guest's request failed", exc_info=error)
    return Refusal("unavailable", "This could not be done just now. Try again, with the same `messageId`.")


async def application(scope: Scope, receive: Receive, send: Send) -> None:
    try:
        await _serve(scope, receive, send)
    except asgi.HttpError as error:
        await asgi.send_json(send, error.status, error.body)
    except Exception as error:
        refusal = as_refusal(error)
        headers = {"www-authenticate": 'Bearer realm="switchboard"'} if refusal.code == "unauthorized" else {}
        if "retry_after" in refusal.details:
            headers["retry-after"] = str(refusal.details["retry_after"])
        await asgi.send_json(send, status_of(refusal, of_whole_body=True), refusal.as_json(), headers)


async def _serve(scope: Scope, receive: Receive, send: Send) -> None:
    headers = asgi.headers_of(scope)
    asgi.check_host_and_origin(headers)
    guest_id, _, below = scope["path"].removeprefix(PATH).partition("/")
    body = await asgi.read_body(receive)
    guest = await in_database(functools.partial(_admit, digest(asgi.bearer(headers)), guest_id, len(body)))
    if below not in ("", CARD_PATH):
        raise Refusal("not_found", f"Nothing is here. POST to your URL, whose card is at {CARD_PATH} below it.")
    if scope["method"] != ("GET" if below else "POST"):
        raise Refusal("wrong_method", f"POST JSON-RPC to your URL, or GET {CARD_PATH} below it.")
    protocol = await asyncio.shield(_protocol())
    await (protocol.serve_card(guest, headers, send) if below else protocol.serve(guest, body, scope, receive, send))


def _admit(token_digest: str, guest_id: str, size: int) -> Guest:
    guest = guest_with(token_digest, guest_id)
    count_against(f"guest:{guest.id}", most=limits.GUEST_REQUESTS_A_MINUTE, what="You have sent too many requests.")
    if size > _LARGE_BYTES:  # these are parsed on the event loop
        what = "You have sent too many requests of over 64 KiB."
        count_against(f"guest:{guest.id}:large", most=limits.GUEST_LARGE_REQUESTS_A_MINUTE, what=what)
    return guest


@functools.cache
def _protocol() -> "asyncio.Future[ModuleType]":
    """The SDK takes a second to import, so it waits for the first guest, and keeps off the event loop."""
    return asyncio.get_running_loop().run_in_executor(None, importlib.import_module, "a2a_gateway.guests.protocol")
