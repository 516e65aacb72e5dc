"""Queues requests in front of Django, so that no tenant's pages, API calls and exports can starve another's.

Django gives each request a thread and a pooled connection. A request that waits here has neither.
"""

import asyncio
import contextlib
import functools
import io
from collections.abc import Hashable
from typing import Any
from weakref import WeakValueDictionary

from asgiref.sync import sync_to_async
from django.conf import settings
from django.contrib.auth import SESSION_KEY
from django.contrib.staticfiles.finders import get_finders
from django.core.cache.backends.locmem import LocMemCache
from django.core.handlers.asgi import ASGIRequest
from django.db import Error as DatabaseError
from django.db import connections
from django.http import HttpRequest, HttpResponse
from django.utils import translation
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from accounts.models import Organisation, Person
from accounts.personal_tokens import find_personal_token
from accounts.sessions import SessionStore
from core.database import in_database
from core.origins import client_address
from core.refusals import Refusal
from core.tokens import Prefix, digest
from membership.scim.tokens import find_scim_token
from web.errors import error_response, unavailable_response
from web.integrations.slack.requests import app_posted_to
from web.middleware import language_asked_by, session_key_of

# Requests at once, in each process. The pool has two more connections than these and the tools' threads need.
PER_PERSON = 3
PER_ORGANISATION = 5
IN_ALL = 12

QUEUE_SECONDS = 10
CHECK_SECONDS = 5  # how often a slow request's database is checked
FROZEN_SECONDS = 10  # how long that check may take
ANSWER_SECONDS = 60  # for a reply to begin, even if the database answers others


class QueuedPages:
    """An ASGI application around Django's."""

    def __init__(self, django: Any) -> None:
        self._django = django
        self._semaphores: WeakValueDictionary[Hashable, asyncio.Semaphore] = WeakValueDictionary()
        self._running: set[asyncio.Task[None]] = set()  # asyncio itself holds tasks only weakly
        # Whose each session or token is. It picks a queue and grants nothing, so it may outlive a sign-out.
        self._holders = LocMemCache("queueing", {"TIMEOUT": 3600, "OPTIONS": {"MAX_ENTRIES": 10_000}})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"]
        try:
            request = ASGIRequest(scope, io.BytesIO())
        except (ValueError, LookupError):  # Django would raise these before any middleware could answer
            problem = "The address or the Content-Type header cannot be read. Send both in UTF-8."
            await _as_asgi(error_response(path, Refusal("invalid_argument", problem)))(scope, receive, send)
            return
        if _is_static_file(path):
            await self._django(scope, receive, send)
            return
        reply = _Reply(send, self._semaphore("all", IN_ALL))
        try:
            await self._serve(request, receive, reply)
        except (TimeoutError, DatabaseError):
            if reply.has_begun.done():
                raise
            reply.is_abandoned = True
            with translation.override(language_asked_by(request)):  # their own choice is in the database
                response = unavailable_response(path)
            await _as_asgi(response)(scope, receive, send)

    async def _serve(self, request: ASGIRequest, receive: Receive, reply: "_Reply") -> None:
        with contextlib.ExitStack() as places:
            queues = await self._queues_for(request)
            async with asyncio.timeout(QUEUE_SECONDS):
                for queue in queues:
                    await queue.acquire()
                    places.callback(queue.release)
                await reply.acquire()
                places.callback(reply.release)
            # A thread cannot be cancelled, so its places stay taken until it ends, even if the client has gone.
            running = asyncio.create_task(self._run(request.scope, receive, reply, places.pop_all()))
        self._running.add(running)
        running.add_done_callback(self._running.discard)
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                await _begun_unless_frozen(running, reply)
            await asyncio.shield(running)
        except asyncio.CancelledError:
            reply.is_abandoned = True
            raise

    async def _run(self, scope: Any, receive: Receive, reply: "_Reply", places: contextlib.ExitStack) -> None:
        with places:
            await self._django(scope, _to_the_end(receive) if scope["method"] == "POST" else receive, reply.send)

    def _semaphore(self, key: Hashable, size: int) -> asyncio.Semaphore:
        return self._semaphores.setdefault(key, asyncio.Semaphore(size))

    async def _queues_for(self, request: HttpRequest) -> list[asyncio.Semaphore]:
        """A person's queue and their organisation's; or, for someone not signed in, their address's."""
        # Every organisation's clicks come from Slack's few addresses, and each must be answered in three seconds.
        if request.path.startswith("/slack/"):
            app = await in_database(lambda: app_posted_to(request.path))
            if app:
                return [self._semaphore(("slack", app.id, client_address(request)), PER_PERSON)]
        # These wait for an organisation's provider, which may be slow, before anyone is signed in.
        if request.path.startswith("/accounts/sso/") and request.path.endswith("/callback/"):
            address = self._semaphore(("address", client_address(request)), PER_ORGANISATION)
            return [self._semaphore(("provider", request.path), PER_PERSON), address]
        token = request.headers.get("Authorization", "").partition(" ")[2].strip()
        credentials = (token if request.path.startswith(("/api/", "/scim/")) else "", session_key_of(request.COOKIES))
        key = digest(repr(credentials))
        holder = self._holders.get(key)
        if holder is None and any(credentials) and (holder := await in_database(lambda: _find_holder(*credentials))):
            self._holders.set(key, holder)
        if holder is None:
            return [self._semaphore(("address", client_address(request)), PER_ORGANISATION)]
        person_id, organisation_id = holder
        return [
            self._semaphore(("person", person_id), PER_PERSON),
            self._semaphore(("organisation", organisation_id), PER_ORGANISATION),
        ]


class _Reply:
    """One request's `send`, and its place among the `IN_ALL` that may hold a connection."""

    def __init__(self, send: Send, places: asyncio.Semaphore) -> None:
        self._send, self._places, self._has_place = send, places, False
        self.has_begun: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.is_abandoned = False  # the client has gone, or has been answered 503

    async def acquire(self) -> None:
        self._has_place = await self._places.acquire()

    def release(self) -> None:
        if self._has_place:
            self._has_place = False
            self._places.release()

    async def send(self, message: Message) -> None:
        if self.is_abandoned:
            return
        if not self.has_begun.done():
            self.has_begun.set_result(None)
        if not message.get("more_body"):
            await self._send(message)
            return
        # An export's reader may be slow. Others can use the connection until it has taken this piece.
        await sync_to_async(connections.close_all)()
        self.release()
        await self._send(message)
        await self.acquire()


def _to_the_end(receive: Receive) -> Receive:
    """A second click drops the first request, which Django would cancel after it acted but before it answered."""
    has_body = False

    async def receive_only_the_body() -> Message:
        nonlocal has_body
        if has_body:
            await asyncio.Event().wait()  # Django cancels this once it has answered
        message = await receive()
        has_body = not message.get("more_body")
        return message

    return receive_only_the_body


async def _begun_unless_frozen(running: asyncio.Task[None], reply: _Reply) -> None:
    """A frozen database enforces none of its timeouts, so a slow request is only awaited while others are answered."""
    either = [running, reply.has_begun]
    while not (await asyncio.wait(either, timeout=CHECK_SECONDS, return_when=asyncio.FIRST_COMPLETED))[0]:
        try:
            await in_database(Organisation.objects.exists, seconds=FROZEN_SECONDS)
        except DatabaseError:
            if not reply.has_begun.done():
                raise


def _is_static_file(path: str) -> bool:
    """WhiteNoise serves these with no query. A missing one goes on to the 404 page, which makes some."""
    name = path.removeprefix(settings.STATIC_URL)
    return name != path and name in _static_files()


@functools.cache
def _static_files() -> frozenset[str]:
    return frozenset(name for finder in get_finders() for name, _ in finder.list([]))


def _find_holder(token: str, session_key: str | None) -> tuple[Hashable, int] | None:
    """The ids of a person and their organisation. An identity provider queues as one more of its people. Read-only."""
    if token.startswith(Prefix.SCIM):
        scim = find_scim_token(token)
        return (("scim", scim.organisation_id), scim.organisation_id) if scim else None
    if token:
        found = find_personal_token(token)
        person = found.person if found else None
    else:
        session = SessionStore(session_key)
        person = Person.objects.filter(id=session.get(SESSION_KEY, 0)).first()
    return (person.id, person.organisation_id) if person else None


def _as_asgi(response: HttpResponse) -> Response:
    return Response(response.content, response.status_code, dict(response.headers))
