"""The WebSocket. It carries no content, only word that something changed; the page then fetches itself again.

So a page that was offline catches up exactly as a live one does, and every access rule stays in the views.
"""

import asyncio
import contextlib
from typing import Any

from channels.generic.websocket import AsyncJsonWebsocketConsumer
from channels.sessions import CookieMiddleware
from django.db import Error as DatabaseError
from starlette.datastructures import Headers

from accounts.models import person_topic
from core import limits
from core.database import in_database
from core.hub import hub
from core.origins import is_our_origin
from web.inbox.alerts import count_in_inbox
from web.middleware import signed_in_person

_SIGNED_OUT = 4401
_TOO_MANY = 4429
_TRY_AGAIN = 4503
_QUIET_SECONDS = 0.3  # a burst of changes is one refresh
_RECHECK_SECONDS = 30


class PageConsumer(AsyncJsonWebsocketConsumer):  # type: ignore[misc]
    channel_layer_alias = None  # the hub holds this process's one channel
    watcher: asyncio.Task[None] | None = None

    async def connect(self) -> None:
        person = None
        if self.scope["path"] == "/ws/" and self._is_ours():
            with contextlib.suppress(DatabaseError):  # the page connects again
                person = await in_database(lambda: signed_in_person(self.scope["cookies"]))
        if person is None:
            await self.close()
            return
        await self.accept()
        self.watcher = asyncio.create_task(self._watch(person_topic(person.id)))

    async def disconnect(self, code: int) -> None:
        if self.watcher:
            self.watcher.cancel()

    async def receive(self, *args: Any, **kwargs: Any) -> None:
        """Pages have nothing to say here."""

    def _is_ours(self) -> bool:
        headers = Headers(scope=self.scope)
        return is_our_origin(headers.get("origin", ""), headers.get("host", ""))

    def _count_prompts(self) -> int | None:
        """None once the session has ended or the person is deactivated."""
        person = signed_in_person(self.scope["cookies"])
        return count_in_inbox(person) if person else None

    async def _watch(self, topic: str) -> None:
        if hub.waiting_on(topic) >= limits.SOCKETS_PER_PERSON:
            await self.close(_TOO_MANY)
            return
        code = _TRY_AGAIN
        with hub.subscribe(topic) as waiter:
            try:
                while not hub.stopping:
                    if (count := await in_database(self._count_prompts)) is None:
                        code = _SIGNED_OUT
                        break
                    await self.send_json({"prompts": count})
                    await asyncio.sleep(_QUIET_SECONDS)
                    await waiter.wait(_RECHECK_SECONDS)
            except DatabaseError:
                pass  # the page says that it is offline, and connects again
        await self.close(code)


socket_application = CookieMiddleware(PageConsumer.as_asgi())
