"""`/healthz` and `/metrics`."""

import asyncio
import hmac
import logging
import math
import tempfile
import time
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.cache import cache
from django.db import Error as DatabaseError
from django.db import connection
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.utils import timezone
from prometheus_client import CONTENT_TYPE_LATEST, Gauge, generate_latest
from starlette.types import Receive, Scope, Send

from config.models import HealthCheck
from config.tasks import SWEPT_AT
from core.asgi import send_json
from core.database import in_database
from core.hub import hub
from core.logs import log_rarely
from core.tokens import digest
from mcp_gateway.idle_monitors import idle_monitors
from outbox.models import Message
from switchboard_operator.prompts import live_prompts

logger = logging.getLogger(__name__)

LATE_SECONDS = 10
_STARTED_AT = time.time()
PATIENCE_SECONDS = 3
FRESH_SECONDS = 1
_SPARE_BYTES = 128 * 1024
# The table lasts as long as the connection, and each commit gives its space back. Rows this short are not compressed.
_FILL_TEMPORARY_TABLE = f"""
DO $$ BEGIN
    IF has_database_privilege(current_database(), 'TEMPORARY') THEN
        CREATE TEMPORARY TABLE IF NOT EXISTS spare_space (filler char(1000)) ON COMMIT DELETE ROWS;
        INSERT INTO spare_space SELECT '' FROM generate_series(1, {_SPARE_BYTES // 1000});
    END IF;
END $$
"""


def _seconds_since_sweep() -> float:
    return time.time() - float(cache.get(SWEPT_AT, _STARTED_AT))


def _sweeps() -> str:
    return "late" if _seconds_since_sweep() > LATE_SECONDS else "ok" if cache.get(SWEPT_AT) else "starting"


def _write() -> None:
    # One statement and no transaction, so that a frozen server cannot keep the row locked against the others.
    if not HealthCheck.objects.update(at=timezone.now()):
        HealthCheck.objects.get_or_create(id=1, defaults={"at": timezone.now()})
    # A row can be rewritten in place on a full disk, where a new line would fail. So also take new space, briefly.
    if connection.vendor == "sqlite":
        with tempfile.TemporaryFile(dir=Path(connection.settings_dict["NAME"]).parent) as scratch:
            scratch.write(bytes(_SPARE_BYTES))
    else:
        with connection.cursor() as cursor:
            cursor.execute(_FILL_TEMPORARY_TABLE)


async def _database() -> str:
    try:
        await in_database(_write, seconds=PATIENCE_SECONDS)
    except (DatabaseError, OSError) as error:
        cause = str(error).partition("\n")[0]
        log_rarely(logger, f"healthz {type(error).__name__}", f"/healthz cannot write to the database: {cause}")
        return "down"
    return "ok"


class Healthz:
    """503 only if calls cannot work here. Without Redis or sweeps they still do, so a balancer should keep us.

    It bypasses Django's request cycle and writes on the threads that serve `talk`, so it fails when they would.
    """

    def __init__(self) -> None:
        self._check: asyncio.Task[tuple[str, str]] | None = None
        self._stale_at = 0.0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._check is None or time.monotonic() >= self._stale_at:
            self._stale_at = math.inf  # requests that arrive meanwhile share this check
            self._check = asyncio.create_task(self._run_check())
        database, sweeps = await asyncio.shield(self._check)
        redis = "unused" if not settings.REDIS_URL else "ok" if hub.linked else "down"
        parts = {"database": database, "redis": redis, "sweeps": sweeps}
        if database == "down" or hub.stopping:
            await send_json(send, 503, {"status": "stopping" if hub.stopping else "down", **parts})
        else:
            await send_json(send, 200, {"status": "degraded" if redis == "down" or sweeps == "late" else "ok", **parts})

    async def _run_check(self) -> tuple[str, str]:
        try:
            return await asyncio.gather(_database(), asyncio.to_thread(_sweeps))
        finally:
            self._stale_at = time.monotonic() + FRESH_SECONDS


def _count(rows: QuerySet[Any]) -> float:
    try:
        return rows.count()
    except DatabaseError:
        return math.nan


for _name, _about, _read in [
    ("parked_polls", "Listens and Monitor polls waiting in this process.", lambda: hub.waiting_under("agent:")),
    ("idle_monitors", "Monitors waiting on a WebSocket in this process.", lambda: len(idle_monitors)),
    ("open_sockets", "Live pages connected to this process.", lambda: hub.waiting_under("person:")),
    ("wake_ups_linked", "0 while Redis is unreachable.", lambda: hub.linked),
    ("seconds_since_sweep", "Since any worker last enforced deadlines.", _seconds_since_sweep),
    ("open_prompts", "Prompts waiting for an owner.", lambda: _count(live_prompts())),
    (
        "outbox_retries",
        "Notifications tried and not yet sent.",
        lambda: _count(Message.objects.filter(attempts__gt=0)),
    ),
]:
    Gauge(f"switchboard_{_name}", _about).set_function(_read)


def metrics(request: HttpRequest) -> HttpResponse:
    if not settings.METRICS_TOKEN:
        raise Http404
    if not hmac.compare_digest(
        digest(request.headers.get("Authorization", "")), digest(f"Bearer {settings.METRICS_TOKEN}")
    ):
        return HttpResponse("Send SWITCHBOARD_METRICS_TOKEN as Bearer.\n", "text/plain", status=401)
    return HttpResponse(generate_latest(), CONTENT_TYPE_LATEST)
