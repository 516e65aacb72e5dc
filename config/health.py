"""`/healthz` and `/metrics`."""

import hmac
import math
import time
from typing import Any

from django.conf import settings
from django.core.cache import cache
from django.db import Error as DatabaseError
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from prometheus_client import CONTENT_TYPE_LATEST, Gauge, generate_latest

from accounts.models import Organisation
from core.hub import hub
from core.tokens import digest
from switchboard_operator.models import Notification
from switchboard_operator.prompts import live_prompts
from switchboard_operator.tasks import SWEPT_AT

LATE_SECONDS = 10
_STARTED_AT = time.time()


def _seconds_since_sweep() -> float:
    return time.time() - float(cache.get(SWEPT_AT, _STARTED_AT))


def healthz(request: HttpRequest) -> JsonResponse:
    """503 only if calls cannot work here. Without Redis or sweeps they still do, so a balancer should keep us."""
    try:
        Organisation.objects.exists()
        database = "ok"
    except DatabaseError:
        database = "down"
    parts = {
        "database": database,
        "redis": "unused" if not settings.REDIS_URL else "ok" if hub.linked else "down",
        "sweeps": "late" if _seconds_since_sweep() > LATE_SECONDS else "ok" if cache.get(SWEPT_AT) else "starting",
    }
    if database == "down" or hub.stopping:
        return JsonResponse({"status": "stopping" if hub.stopping else "down", **parts}, status=503)
    return JsonResponse({"status": "degraded" if {"down", "late"} & set(parts.values()) else "ok", **parts})


def _count(rows: QuerySet[Any]) -> float:
    try:
        return rows.count()
    except DatabaseError:
        return math.nan


for _name, _about, _read in [
    ("parked_polls", "Listens and Monitor polls waiting in this process.", lambda: hub.waiting_under("agent:")),
    ("open_sockets", "Live pages connected to this process.", lambda: hub.waiting_under("person:")),
    ("wake_ups_linked", "0 while Redis is unreachable.", lambda: hub.linked),
    ("seconds_since_sweep", "Since any worker last enforced deadlines.", _seconds_since_sweep),
    ("open_prompts", "Prompts waiting for an owner.", lambda: _count(live_prompts())),
    (
        "outbox_retries",
        "Notifications tried and not yet sent.",
        lambda: _count(Notification.objects.filter(attempts__gt=0)),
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
