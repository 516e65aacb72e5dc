"""The WebSocket at `/monitor/`, on which a Monitor with nothing to do waits until there is a reason to poll.

It carries no news and no refusals: the server closes it with `POLL_NOW`, and the poll that follows gets those.
It is a WebSocket because presence needs signs of life from the script, and a pong is the cheapest one. daphne sends
the pings, and drops a connection that does not answer. One task does the database work for all sockets, in sets.
"""

import asyncio
import itertools
import json
import logging
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from urllib.parse import parse_qsl

from django.db import Error as DatabaseError
from django.utils import timezone
from starlette.types import Receive, Scope, Send

from agents.models import agent_topic
from calls import presence
from core import asgi, limits
from core.database import Job, in_database, leave_quick_thread
from core.hub import Waiter, hub
from core.tokens import digest

logger = logging.getLogger(__name__)

POLL_NOW = 4000  # a close code. After any other, the Monitor pauses and connects again.
_NORMAL_CLOSE = 1000
_SET_SIZE = 250  # Agents locked by one transaction
_TICK_SECONDS = 1
_GATHER_SECONDS = 0.05  # between sets, for other writers to have their turn
_CHECK_SECONDS = limits.PRESENCE_WRITE.total_seconds()
_RECONNECTS_A_SECOND = 250
_LONGEST_SPREAD_SECONDS = 30  # presence outlasts it
_NO_TENANT = 0  # no organisation has this id, so these sets do not queue behind a tenant's slow work


@dataclass(slots=True, eq=False)
class IdleMonitor:
    token_digest: str
    lease: str
    cursor: int
    send: Send
    checked_at: float


class IdleMonitors:
    """This process's sockets. Each collection is keyed by token digest."""

    def __init__(self) -> None:
        self._connected: dict[str, IdleMonitor] = {}  # the one checked longest ago comes first
        self._announced: dict[str, None] = {}  # to check at once, in order
        self._waiting: dict[str, None] = {}  # to check at the next tick: new, or locked at the last one
        self._hung_up: dict[str, str] = {}  # their leases
        self._waiter = Waiter()
        self._task: asyncio.Task[None] | None = None

    def __len__(self) -> int:
        return len(self._connected)

    async def hold(self, monitor: IdleMonitor, receive: Receive) -> None:
        """Returns when the socket closes, or when the Monitor sends a message, which ours never does."""
        key = monitor.token_digest
        if earlier := self._connected.get(key):
            await self._close(earlier, POLL_NOW)
        self._connected[key], self._waiting[key] = monitor, None
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._run())
        try:
            # A handler, because waiters are all woken every few seconds while Redis is down.
            with hub.on(agent_topic(key), partial(self._check_now, key)):
                await receive()
        finally:
            if self._connected.get(key) is monitor:
                del self._connected[key]
                self._hung_up[key] = monitor.lease

    def _check_now(self, key: str) -> None:
        self._announced[key] = None
        self._waiter.wake()

    async def _close(self, monitor: IdleMonitor, code: int) -> None:
        """Its presence stays, since it is about to come back."""
        if self._connected.get(monitor.token_digest) is monitor:
            del self._connected[monitor.token_digest]
            await monitor.send({"type": "websocket.close", "code": code})

    async def _run(self) -> None:
        while (self._connected or self._hung_up) and not hub.stopping:
            try:
                has_more = await self._do_one_set()
            except Exception as error:
                if not isinstance(error, DatabaseError):
                    logger.exception("Idle Monitors were not checked.")
                # Their polls will fail in turn, which is how their chats hear of the outage.
                for monitor in list(self._unchecked_for(2 * _CHECK_SECONDS)):
                    await self._close(monitor, POLL_NOW)
                await asyncio.sleep(_TICK_SECONDS)
            else:
                await asyncio.sleep(_GATHER_SECONDS)
                if not has_more:
                    await self._waiter.wait(_TICK_SECONDS)
        for monitor in list(self._connected.values()):
            await self._close(monitor, _NORMAL_CLOSE)

    def _unchecked_for(self, seconds: float) -> Iterator[IdleMonitor]:
        since = time.monotonic() - seconds
        return itertools.takewhile(lambda monitor: monitor.checked_at < since, self._connected.values())

    async def _do_one_set(self) -> bool:
        """Whether the set was full. The regular check renews presence, and makes up for any wake-up that was lost."""
        due = (monitor.token_digest for monitor in self._unchecked_for(_CHECK_SECONDS))
        keys = list(itertools.islice(itertools.chain(self._announced, due, self._waiting), _SET_SIZE))
        monitors = {key: self._connected[key] for key in keys if key in self._connected}
        hung_up = dict(itertools.islice(self._hung_up.items(), _SET_SIZE))
        for key in keys:  # before the read, so that a wake-up during it brings another
            self._announced.pop(key, None)
            self._waiting.pop(key, None)
        if not monitors and not hung_up:
            return bool(keys)

        job = Job()
        job.tenant = _NO_TENANT
        try:
            idle, not_renewed, not_ended = await in_database(partial(_update, monitors, hung_up), job)
        except Exception:
            self._waiting |= dict.fromkeys(monitors)
            raise
        self._waiting |= dict.fromkeys(not_renewed)
        for key in hung_up.keys() - not_ended:
            del self._hung_up[key]
        await self._act_on(monitors, idle)
        return _SET_SIZE in (len(keys), len(hung_up))

    async def _act_on(self, monitors: dict[str, IdleMonitor], idle: dict[str, presence.RunningMonitor]) -> None:
        checked_at, now = time.monotonic(), timezone.now()
        for key, monitor in monitors.items():
            if key not in idle:
                await self._close(monitor, POLL_NOW)
            elif self._connected.get(key) is monitor:
                monitor.checked_at = checked_at
                self._connected[key] = self._connected.pop(key)
                if (seconds_left := (idle[key].deadline - now).total_seconds()) < 2 * _CHECK_SECONDS:
                    asyncio.get_running_loop().call_later(seconds_left, self._check_now, key)


def _update(
    monitors: dict[str, IdleMonitor], hung_up: dict[str, str]
) -> tuple[dict[str, presence.RunningMonitor], set[str], set[str]]:
    """Those that still have no reason to poll; then those whose presence is yet to be renewed, and to be ended."""
    leave_quick_thread()
    not_ended = presence.end_presence(leases=hung_up)
    idle = {
        key: found
        for key, found in presence.find_running_monitors(monitors).items()
        if (found.lease, found.last_seq) == (monitors[key].lease, monitors[key].cursor)
    }
    return idle, presence.renew_presence(monitors=idle), not_ended


idle_monitors = IdleMonitors()


def _read_handshake(scope: Scope, send: Send) -> IdleMonitor:
    headers, query = asgi.headers_of(scope), dict(parse_qsl(scope["query_string"].decode("latin-1")))
    asgi.check_host_and_origin(headers)
    return IdleMonitor(digest(asgi.bearer(headers)), query["lease"], int(query["cursor"]), send, time.monotonic())


async def idle_monitor_application(scope: Scope, receive: Receive, send: Send) -> None:
    """The token is checked with the next set, within a second or so, which keeps a storm of reconnections cheap."""
    await receive()
    try:
        monitor = _read_handshake(scope, send)
    except (asgi.HttpError, KeyError, ValueError):
        await send({"type": "websocket.close"})  # HTTP 403. The Monitor then polls, and is told what is wrong.
        return
    await send({"type": "websocket.accept"})
    spread = min(1 + len(idle_monitors) // _RECONNECTS_A_SECOND, _LONGEST_SPREAD_SECONDS)
    await send({"type": "websocket.send", "text": json.dumps({"service": "switchboard", "spread_seconds": spread})})
    await idle_monitors.hold(monitor, receive)
    await send({"type": "websocket.close", "code": POLL_NOW})
