"""The real ASGI application on a loop of its own, in the tests' process, where the clock can be moved."""

import asyncio
import contextlib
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
        with mock.patch("sys.stdin", io.StringIO(stdin)), mock.patch("core.migrating.migrate_if_behind"):
            call_command(*arguments, stdout=output)
        return output.getvalue()


def eventually(condition, seconds=15):
    began = time.monotonic()
    while not (result := condition()):
        waited = time.monotonic() - began
        assert waited < seconds, "it never happened"
        time.sleep(min(0.005 + waited / 8, 0.25))  # asking often through a long wait would keep a server busy
    return result


@contextlib.contextmanager
def parking(chat):
    """The block starts a request of this chat's. It ends once that request has read, found nothing, and is waiting."""
    from agents.models import agent_topic
    from core.hub import Waiter, hub
    from core.tokens import digest

    subscribe, wait, ours, is_parked = hub.subscribe, Waiter.wait, [], threading.Event()

    @contextlib.contextmanager
    def note_whose(*topics):
        with subscribe(*topics) as waiter:
            if agent_topic(digest(chat.token)) in topics:
                ours.append(waiter)
            yield waiter

    async def note_parking(waiter, seconds):
        if waiter not in ours:
            return await wait(waiter, seconds)
        noting = loop.call_soon(is_parked.set)  # it runs only if no wake-up has come already
        try:
            return await wait(waiter, seconds)
        finally:
            noting.cancel()

    with mock.patch.object(hub, "subscribe", note_whose), mock.patch.object(Waiter, "wait", note_parking):
        yield
        assert is_parked.wait(15), "it never waited"


def parked(chat, tool="listen", /, **arguments):
    """Starts a tool call that waits, and returns once it is waiting."""
    with parking(chat):
        reply = in_background(chat.call, tool, **arguments)
    assert not reply.done(), reply.result()
    return reply


def let_the_loop_run():
    """Returns once the application has acted on what it was told, such as a cancellation, which takes a few turns."""

    async def turns():
        for _ in range(50):
            await asyncio.sleep(0)

    asyncio.run_coroutine_threadsafe(turns(), loop).result(15)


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
