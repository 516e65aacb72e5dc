"""The real ASGI application on a loop of its own, in the tests' process, where the clock can be moved."""

import asyncio
import io
import threading
import time
from unittest import mock

import httpx2
from django.conf import settings
from django.core.management import call_command
from django.db import connection

from tests.support.doors import Site, in_background

loop = asyncio.new_event_loop()
threading.Thread(target=loop.run_forever, daemon=True).start()


class _Transport(httpx2.BaseTransport):
    def handle_request(self, request):
        from config.asgi import application

        async def exchange():
            response = await httpx2.ASGITransport(application).handle_async_request(request)
            return httpx2.Response(response.status_code, headers=response.headers, content=await response.aread())

        request.read()
        return asyncio.run_coroutine_threadsafe(exchange(), loop).result(90)


class InProcess(Site):
    def __init__(self):
        self.url = settings.SITE_URL
        self.http = self.new_client()

    def new_client(self, **options):
        return httpx2.Client(transport=_Transport(), base_url=self.url, **options)

    def command(self, *arguments, stdin=""):
        output = io.StringIO()
        with mock.patch("sys.stdin", io.StringIO(stdin)), mock.patch("core.migrating._migrate_if_behind"):
            call_command(*arguments, stdout=output)
        return output.getvalue()


def eventually(condition, seconds=15):
    began = time.monotonic()
    while not (result := condition()):
        waited = time.monotonic() - began
        assert waited < seconds, "it never happened"
        time.sleep(min(0.03 + waited / 20, 0.25))  # asking often through a long wait would keep a server busy
    return result


def parked(chat, tool="listen", /, **arguments):
    """Starts a tool call that waits, and returns once it is waiting."""
    from agents.models import agent_topic
    from core.hub import hub
    from core.tokens import digest
    from tests.support.doors import in_background

    topic = agent_topic(digest(chat.token))
    before = hub.waiting_on(topic)
    reply = in_background(chat.call, tool, **arguments)
    eventually(lambda: hub.waiting_on(topic) > before)
    time.sleep(0.1)
    assert not reply.done(), reply.result()
    return reply


def abandonable(app, message):
    """Posts `message`. Cancelling the result cancels the request's task, as a disconnect does."""
    from config.asgi import application

    async def post():
        async with httpx2.AsyncClient(transport=httpx2.ASGITransport(application), base_url=app.site.url) as client:
            return await client.post(app.path, json=message)

    return asyncio.run_coroutine_threadsafe(post(), loop)


def in_own_connection(work):
    """In the background, as a worker would."""

    def run():
        try:
            return work()
        finally:
            connection.close()

    return in_background(run)
