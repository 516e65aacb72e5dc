"""A very light HTTP client, since the load shares the machine with the server."""

import asyncio
import json
import re
from typing import Any


class Connection:
    may_be_held = False  # as a line to a partner's server always is at first

    def __init__(self, port: int, app_token: str = "", agent_token: str = "") -> None:
        self.port, self.app_token, self.agent_token = port, app_token, agent_token
        self.streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    async def request(self, line: str, headers: str = "", body: bytes = b"") -> bytes:
        self.streams = self.streams or await asyncio.open_connection("127.0.0.1", self.port)
        reader, writer = self.streams
        head = f"{line} HTTP/1.1\r\nHost: 127.0.0.1:{self.port}\r\n{headers}Content-Length: {len(body)}\r\n\r\n"
        writer.write(head.encode() + body)
        reply = await reader.readuntil(b"\r\n\r\n")
        length = re.search(rb"(?i)content-length: (\d+)", reply)
        assert length and reply.startswith((b"HTTP/1.1 200", b"HTTP/1.1 201")), reply
        return await reader.readexactly(int(length[1]))

    async def tool(self, name: str, **arguments: Any) -> dict[str, Any]:
        params = {"name": f"switchboard_{name}", "arguments": {"as": self.agent_token, **arguments}}
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}).encode()
        headers = (
            f"Authorization: Bearer {self.app_token}\r\nMCP-Protocol-Version: 2025-06-18\r\n"
            "Content-Type: application/json\r\nAccept: application/json, text/event-stream\r\n"
        )
        reply: dict[str, Any] = json.loads(await self.request("POST /mcp", headers, body))["result"][
            "structuredContent"
        ]
        assert "error" not in reply and reply.get("status") != "question", reply
        assert self.may_be_held or reply.get("status") != "held", reply
        return reply

    def close(self) -> None:
        if self.streams:
            self.streams[1].close()
            self.streams = None
