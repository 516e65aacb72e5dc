"""Whether deadlines are being enforced, and how the running server fares."""

import time
from collections.abc import Iterator

from django.conf import settings
from django.core.cache import cache
from django.utils.translation import gettext as _

from config.doctor.findings import TIMEOUT_SECONDS, Finding, failure, ok
from config.doctor.site import Site
from config.server.health import LATE_SECONDS
from config.tasks import SWEPT_AT


def check_server_health(site: Site) -> Iterator[Finding]:
    """The server may have other settings or another network than the doctor has."""
    health = site.ask("GET", "/healthz").fields
    advice = _("Check {setting} where the server runs, and restart it after a change.")
    if health.get("database") == "down":
        yield failure(_("Server"), _("It cannot reach its database."), advice.format(setting="DATABASE_URL"))
    if health.get("redis") == "down":
        yield failure(_("Server"), _("It cannot reach Redis."), advice.format(setting="REDIS_URL"))
    elif "redis" in health and (health["redis"] == "unused") == bool(settings.REDIS_URL):
        text = _("Only one of the server and this command has REDIS_URL.")
        yield failure(_("Server"), text, _("Give every process the same REDIS_URL."))


def check_worker(site: Site) -> Iterator[Finding]:
    deadline = time.monotonic() + TIMEOUT_SECONDS  # for one that has only just started
    while not (running := _has_swept(site)) and time.monotonic() < deadline:
        time.sleep(0.25)
    if running:
        yield ok(_("Worker"), _("It is running.") if settings.REDIS_URL else _("It is running, inside the server."))
        return
    advice = (
        _("Run `switchboard worker` with the same REDIS_URL and DATABASE_URL. If it is running, read its log.")
        if settings.REDIS_URL
        else _("Without REDIS_URL it is part of `switchboard serve`. Read the server's log, and restart it.")
    )
    yield failure(_("Worker"), _("It has not run lately, so expiry notices and notifications wait."), advice)


def _has_swept(site: Site) -> bool:
    if settings.REDIS_URL:
        return time.time() - float(cache.get(SWEPT_AT, 0)) <= LATE_SECONDS
    return site.ask("GET", "/healthz").fields.get("sweeps") == "ok"
