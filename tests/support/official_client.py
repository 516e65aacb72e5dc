"""The official Python MCP client, for tests that are not async."""

import contextlib

from anyio.from_thread import start_blocking_portal
from mcp import Client


class OfficialApp:
    """Stands in for `doors.App`."""

    def __init__(self, portal, client):
        self.portal, self.client = portal, client

    def call(self, tool, **arguments):
        return self.portal.call(self.client.call_tool, f"switchboard_{tool}", arguments).structured_content


@contextlib.contextmanager
def official_client(target, **options):
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(Client(target, **options)) as client:
        yield OfficialApp(portal, client)
