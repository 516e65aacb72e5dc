"""Requests to the server. Each is safe to repeat, and is repeated through an outage until its caller gives up."""

import asyncio
import contextlib
import itertools
import logging
import random
from collections.abc import AsyncIterator
from typing import Any
from urllib.parse import urlsplit

import httpx2
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client

from switchboard_client.credentials import Credential
from switchboard_client.errors import SwitchboardError

Json = dict[str, Any]
WAIT_SECONDS = 45
logger = logging.getLogger("switchboard_client")
_PASSING = ("unavailable", "rate_limited")
_FIRST_CONTACT_SECONDS = 20  # for a site that may never have been right


def http_client(site: str, **options: Any) -> httpx2.AsyncClient:
    is_local = urlsplit(site).hostname in ("127.0.0.1", "localhost", "::1")
    timeout = httpx2.Timeout(WAIT_SECONDS + 15, connect=10)
    return httpx2.AsyncClient(base_url=site, timeout=timeout, trust_env=not is_local, **options)


def not_switchboard(site: str) -> SwitchboardError:
    return SwitchboardError(f"{site} is not a Switchboard server of version 3 or later. Check the address.")


def unreachable(site: str) -> SwitchboardError:
    return SwitchboardError(
        f"{site} cannot be reached. Check its address, http or https, its certificate and your network."
    )


class Connection:
    me: Json  # the Agent, as `/host/` describes it

    def __init__(self, site: str, http: httpx2.AsyncClient, client: Client) -> None:
        self.site, self._http, self._client, self._is_down = site, http, client, False

    async def _pause(self, failures: int, at_least: float = 0) -> None:
        if not self._is_down:
            logger.info("%s is not answering. Trying again.", self.site)
        self._is_down = True
        await asyncio.sleep(max(at_least, min(0.1 * 2 ** min(failures, 10), 4) * random.uniform(0.5, 1)))

    async def send(self, method: str, url: str, **options: Any) -> httpx2.Response:
        """To this site, whichever a URL of the server's names."""
        for failures in itertools.count():
            with contextlib.suppress(httpx2.TransportError):
                response = await self._http.request(method, urlsplit(url).path, **options)
                if response.status_code < 500 and response.status_code != 429:
                    break
            await self._pause(failures)
        self._is_down = False
        if response.is_success:
            return response
        try:
            error = response.json()["error"]
            raise SwitchboardError(error["message"], error["code"])
        except (ValueError, LookupError, TypeError):
            raise not_switchboard(self.site) from None

    async def post(self, path: str, action: str, **fields: Any) -> Json:
        return dict((await self.send("POST", path, json={"action": action, **fields})).json())

    async def identify(self) -> None:
        try:
            self.me = (await self.send("GET", "/host/")).json()
            if self.me["service"] != "switchboard":
                raise ValueError
        except (ValueError, LookupError, TypeError):
            raise not_switchboard(self.site) from None

    async def tool(self, name: str, /, **arguments: Any) -> Json:
        given = {key: value for key, value in arguments.items() if value is not None}
        for failures in itertools.count():
            try:
                reply: Json = (await self._client.call_tool(f"switchboard_{name}", given)).structured_content
            except (MCPError, httpx2.HTTPError, OSError):
                reply = {"status": "question"}
            if reply.get("status") == "question":
                await self.identify()  # which says why, if the token has ended
            elif "error" not in reply:
                break
            elif reply["error"]["code"] not in _PASSING:
                raise _refusal(reply["error"])
            await self._pause(failures, reply.get("error", {}).get("retry_after", 0))
        self._is_down = False
        return reply


def _refusal(error: Json) -> SwitchboardError:
    names = ", ".join(each["address"] for each in error.get("candidates", []) if "address" in each)
    message = f"That name could reach the wrong Agent. Use an address: {names}." if names else error["message"]
    return SwitchboardError(message, error["code"], error.get("argument", ""))


@contextlib.asynccontextmanager
async def connect(credential: Credential, patience: float | None = _FIRST_CONTACT_SECONDS) -> AsyncIterator[Connection]:
    """A stored site was right once, so the whole of `patience` is spent on it. None waits for ever."""
    if not credential.address:
        patience = min(patience or _FIRST_CONTACT_SECONDS, _FIRST_CONTACT_SECONDS)
    try:
        async with http_client(credential.site, headers={"Authorization": f"Bearer {credential.token}"}) as http:
            transport = streamable_http_client(
                f"{credential.site}/mcp", http_client=http, keep_open_on_network_error=True
            )
            # This revision has no handshake, so nothing has to be set up again after an outage.
            async with Client(transport, mode="2026-07-28", validate_tool_results=False) as client:
                connection = Connection(credential.site, http, client)
                try:
                    await asyncio.wait_for(connection.identify(), patience)
                except TimeoutError:
                    raise unreachable(credential.site) from None
                yield connection
    except BaseExceptionGroup as group:  # task groups wrap what passes through them
        first: BaseException = group
        while isinstance(first, BaseExceptionGroup):
            first = first.exceptions[0]
        raise first from first.__cause__
