"""Sends each request to its door. Only pages and the API pass through Django's request cycle."""

import os

from django.conf import settings
from django.core.asgi import get_asgi_application
from starlette.types import ASGIApp, Receive, Scope, Send

from mcp_gateway.host import host_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")
_django = get_asgi_application()

from a2a_gateway import routes as a2a  # noqa: E402 (these import models, so Django must be set up first)
from config.doctor import probe  # noqa: E402
from config.server.health import Healthz  # noqa: E402
from core.hub import hub  # noqa: E402
from mcp_gateway.monitor import monitor_application  # noqa: E402
from mcp_gateway.transfers import transfer  # noqa: E402
from mcp_gateway.transport import McpApplication  # noqa: E402
from web.live import socket_application  # noqa: E402
from web.request_queue import QueuedPages  # noqa: E402

healthz = Healthz()
_pages = QueuedPages(_django)
_agents_routes: dict[str, ASGIApp] = {
    "mcp": McpApplication(),
    "monitor": monitor_application,
    "host": host_application,
    "bytes": transfer,
    "a2a": a2a.application,
}


async def application(scope: Scope, receive: Receive, send: Send) -> None:
    hub.start()
    if settings.SECURE_SSL_REDIRECT and scope["type"] == "http":
        scope["scheme"] = "https"  # the public address is, so no header from the proxy has to be trusted
    if probe.is_probe(scope):
        await probe.answer(scope, receive, send)
    elif scope["type"] == "websocket" and scope["path"] != "/monitor/":
        await socket_application(scope, receive, send)
    elif scope.get("path") == "/healthz":
        await healthz(scope, receive, send)
    elif route := _agents_routes.get(scope.get("path", "").lstrip("/").partition("/")[0]):
        await route(scope, receive, send)
    else:
        await _pages(scope, receive, send)
