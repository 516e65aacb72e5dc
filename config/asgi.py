import os

from django.core.asgi import get_asgi_application
from starlette.types import Receive, Scope, Send

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")
_pages = get_asgi_application()

from core.hub import hub  # noqa: E402 (these import models, so Django must be set up first)
from mcp_gateway.transport import McpApplication  # noqa: E402
from web.live import socket_application  # noqa: E402

_mcp = McpApplication()


async def application(scope: Scope, receive: Receive, send: Send) -> None:
    hub.start()
    if scope["type"] == "websocket":
        await socket_application(scope, receive, send)
    elif scope.get("path", "").split("/")[1:2] == ["mcp"]:
        await _mcp(scope, receive, send)
    else:
        await _pages(scope, receive, send)  # type: ignore[arg-type]
