"""The official Python MCP client, for tests that are not async."""

import contextlib

import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client
from mcp.client.streamable_http import streamable_http_client


class OfficialApp:
    """Stands in for `doors.App`."""

    def __init__(self, portal, client):
        self.portal, self.client = portal, client

    def call(self, tool, **arguments):
        return self.portal.call(self.client.call_tool, f"switchboard_{tool}", arguments).structured_content


@contextlib.contextmanager
def official_client(url, auth=None, **options):
    target = streamable_http_client(url, http_client=httpx2.AsyncClient(auth=auth, timeout=70, trust_env=False))
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(Client(target, **options)) as client:
        yield OfficialApp(portal, client)
