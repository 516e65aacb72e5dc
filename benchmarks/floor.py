"""The floor: a tool that does nothing, on the bare SDK under daphne."""

import asyncio
from typing import Any

import mcp_types as types
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.types import Receive, Scope, Send


async def _nothing(context: Any, params: Any) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text="{}")], structured_content={})


_manager = StreamableHTTPSessionManager(Server("floor", on_call_tool=_nothing), stateless=True, json_response=True)
_running = asyncio.Event()
_holders: list[asyncio.Task[None]] = []


async def _hold_open() -> None:
    async with _manager.run():
        _running.set()
        await asyncio.Future()


async def application(scope: Scope, receive: Receive, send: Send) -> None:
    if not _holders:
        _holders.append(asyncio.create_task(_hold_open()))
    await _running.wait()
    await _manager.handle_request(scope, receive, send)
