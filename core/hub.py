"""Wake-ups. Rows are the truth and a wake-up is only a hint to read them again.

Each process has one hub. Waiters subscribe to a topic in memory, and the hubs of several processes share one
group on the channel layer. A waiter must subscribe, then read, then wait.
"""

import asyncio
import contextlib
import logging
import threading
from collections.abc import Callable, Iterable, Iterator

from asgiref.sync import async_to_sync
from channels.layers import get_channel_layer
from django.conf import settings
from django.db import transaction

from core.tokens import new_id

logger = logging.getLogger(__name__)

_GROUP = "hubs"
_HEARTBEAT_SECONDS = 2
_GATHER_SECONDS = 0.015  # under load, wake-ups for other processes share a message


class Waiter:
    __slots__ = ("_parked", "_woken")

    def __init__(self) -> None:
        self._woken = False
        self._parked: asyncio.Future[None] | None = None

    def wake(self) -> None:
        self._woken = True
        self._release()

    def _release(self) -> None:
        if self._parked and not self._parked.done():
            self._parked.set_result(None)

    async def wait(self, seconds: float) -> bool:
        """Whether a wake-up came since the last wait, or within `seconds`."""
        if not self._woken:
            loop = asyncio.get_running_loop()
            self._parked = loop.create_future()
            timer = loop.call_later(seconds, self._release)
            try:
                await self._parked
            finally:
                timer.cancel()
        woken, self._woken = self._woken, False
        return woken


class Hub:
    def __init__(self) -> None:
        self.stopping = False
        self.linked = True  # whether wake-ups from other processes get through
        self._loop: asyncio.AbstractEventLoop | None = None
        self._waiters: dict[str, set[Waiter]] = {}
        self._handlers: dict[str, list[Callable[[], None]]] = {}
        self._announced = threading.local()
        self._outgoing: set[str] = set()
        self._sender = Waiter()
        self._tasks: list[asyncio.Task[None]] = []

    def start(self) -> None:
        """Ties the hub to the running loop. Calling it again does nothing."""
        if self._loop is None:
            self._loop = asyncio.get_running_loop()
            if settings.REDIS_URL:
                self._tasks = [self._loop.create_task(self._stay_linked()), self._loop.create_task(self._send())]

    def stop(self) -> None:
        """Lets every parked request answer now."""
        self.stopping = True
        self._wake(list(self._waiters))

    @contextlib.contextmanager
    def subscribe(self, *topics: str) -> Iterator[Waiter]:
        self.start()
        waiter = Waiter()
        for topic in topics:
            self._waiters.setdefault(topic, set()).add(waiter)
        try:
            yield waiter
        finally:
            for topic in set(topics):
                self._waiters[topic].discard(waiter)
                if not self._waiters[topic]:
                    del self._waiters[topic]

    @contextlib.contextmanager
    def on(self, topic: str, handler: Callable[[], None]) -> Iterator[None]:
        """Unlike a waiter, a handler runs only when its very topic is announced, never just in case."""
        self._handlers.setdefault(topic, []).append(handler)
        try:
            yield
        finally:
            self._handlers[topic].remove(handler)
            if not self._handlers[topic]:
                del self._handlers[topic]

    def waiting_on(self, topic: str) -> int:
        return len(self._waiters.get(topic, ()))

    def waiting_under(self, prefix: str) -> int:
        return sum(len(waiters) for topic, waiters in list(self._waiters.items()) if topic.startswith(prefix))

    def announce(self, *topics: str) -> None:
        """Wakes these topics' waiters once the current transaction commits. It never fails the caller."""
        # Gathered, so that a transaction makes one hop to the loop. After a rollback they wake someone needlessly.
        vars(self._announced).setdefault("topics", set()).update(topics)
        transaction.on_commit(self._publish_announced, robust=True)

    def _publish_announced(self) -> None:
        if topics := vars(self._announced).pop("topics", None):
            self.publish(topics)

    def publish(self, topics: Iterable[str]) -> None:
        if self._loop:
            self._loop.call_soon_threadsafe(self._wake_and_forward, topics)
        elif settings.REDIS_URL:
            async_to_sync(self._tell_others)(list(topics))

    def _wake(self, topics: Iterable[str]) -> None:
        for topic in topics:
            for waiter in self._waiters.get(topic, ()):
                waiter.wake()
            for handler in self._handlers.get(topic, ()):
                handler()

    def _wake_and_forward(self, topics: Iterable[str]) -> None:
        self._wake(topics)
        if self._tasks and self._loop:
            self._outgoing.update(topics)
            # A waiter here is most likely the one meant, so let it answer before Redis takes its share of the GIL.
            self._loop.call_later(_GATHER_SECONDS if any(map(self.waiting_on, topics)) else 0, self._sender.wake)

    async def _send(self) -> None:
        while True:
            await self._sender.wait(_HEARTBEAT_SECONDS)
            # With nothing to say this is the heartbeat, whose echo shows that the link works.
            topics, self._outgoing = list(self._outgoing), set()
            if not await self._tell_others(topics):
                self._outgoing.update(topics)
                await asyncio.sleep(_HEARTBEAT_SECONDS / 2)
            await asyncio.sleep(_GATHER_SECONDS)

    async def _tell_others(self, topics: list[str]) -> bool:
        try:
            async with asyncio.timeout(_HEARTBEAT_SECONDS):
                await get_channel_layer().group_send(_GROUP, {"from": _PROCESS, "topics": topics})
        except Exception as error:
            logger.debug("A wake-up was not sent: %r", error)
            return False
        return True

    async def _stay_linked(self) -> None:
        layer = get_channel_layer()
        while True:
            try:
                async with asyncio.timeout(2 * _HEARTBEAT_SECONDS) as silence:
                    await layer.flush()
                    channel = await layer.new_channel()
                    await layer.group_add(_GROUP, channel)
                    self._wake(list(self._waiters))  # for what was announced before the subscription
                    while True:
                        message = await layer.receive(channel)
                        silence.reschedule(asyncio.get_running_loop().time() + 2 * _HEARTBEAT_SECONDS)
                        self._set_linked(True)
                        if message["from"] != _PROCESS:
                            self._wake(message["topics"])
            except Exception:
                # Without the link, everyone reads again every few seconds: slower, and nothing is missed.
                self._set_linked(False)
                self._wake(list(self._waiters))
                await asyncio.sleep(_HEARTBEAT_SECONDS)

    def _set_linked(self, linked: bool) -> None:
        if linked != self.linked:
            logger.warning("Redis is back." if linked else "Redis is unreachable; calls go on, with slower wake-ups.")
        self.linked = linked


_PROCESS = new_id()
hub = Hub()
