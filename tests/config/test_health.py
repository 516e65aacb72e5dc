"""`/healthz` fails when tools would. Full disks and frozen services are in outside/test_outages.py."""

import asyncio
import threading

import pytest
from django.conf import settings

from config import asgi
from config.server import health
from core.database import in_database
from tests.support.doors import together
from tests.support.in_process import eventually, loop
from tests.support.queries import counting


@pytest.fixture(autouse=True)
def _not_yet_checked(monkeypatch):
    monkeypatch.setattr(asgi, "healthz", health.Healthz())


def test_it_fails_while_the_threads_that_serve_talk_are_stuck(site, monkeypatch):
    monkeypatch.setattr(health, "PATIENCE_SECONDS", 0.3)
    let_go = threading.Event()
    for _ in range(settings.DATABASE_THREADS):
        asyncio.run_coroutine_threadsafe(in_database(let_go.wait), loop)
    try:
        response = site.http.get("/healthz")
    finally:
        let_go.set()

    assert response.status_code == 503 and list(response.json()) == ["status", "database", "redis", "sweeps"]
    assert response.json()["status"] == response.json()["database"] == "down"
    eventually(lambda: site.http.get("/healthz").status_code == 200)


def test_many_polls_share_one_write(site, monkeypatch):
    monkeypatch.setattr(health, "FRESH_SECONDS", 60)

    with counting() as statements:
        responses = [*together(*[lambda: site.http.get("/healthz")] * 20), site.http.head("/healthz")]

    assert {each.status_code for each in responses} == {200}
    assert len([each for each in statements if each.startswith('UPDATE "config_healthcheck"')]) == 1


def test_a_late_worker_only_degrades_it(site, clock):
    clock.pass_(seconds=1)
    clock.skip(minutes=1)

    response = site.http.get("/healthz")

    assert (response.status_code, response.json()["status"], response.json()["sweeps"]) == (200, "degraded", "late")
