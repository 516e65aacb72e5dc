"""OAuth's device flow (RFC 8628), which needs no browser on this machine."""

import asyncio
import contextlib
import platform
from collections.abc import Callable
from pathlib import Path

import httpx2

from switchboard_client.connection import http_client, not_switchboard, unreachable
from switchboard_client.credentials import Credential
from switchboard_client.errors import SwitchboardError

_GRANT = {"client_id": "swb", "grant_type": "urn:ietf:params:oauth:grant-type:device_code"}


async def log_in(site: str, name: str | None, show: Callable[[str], None]) -> Credential:
    asking = {"client_id": "swb", "machine": platform.node(), "agent_name": name or Path.cwd().name}
    async with http_client(site) as http:
        try:
            begun = (await http.post("/identity/o/api/device/code", data=asking)).json()
            if "error_description" in begun:
                raise SwitchboardError(begun["error_description"])
            show(f"Open {begun['verification_uri_complete']}\nand check that it shows the code {begun['user_code']}.")
        except httpx2.HTTPError:
            raise unreachable(site) from None
        except (ValueError, LookupError, TypeError):
            raise not_switchboard(site) from None
        for _ in range(begun["expires_in"] // begun["interval"]):
            await asyncio.sleep(begun["interval"])
            with contextlib.suppress(httpx2.HTTPError, ValueError):  # an outage, or a proxy's page about one
                data = _GRANT | {"device_code": begun["device_code"]}
                reply = (await http.post("/identity/o/api/token", data=data)).json()
                if "access_token" in reply:
                    return Credential(site, reply["access_token"], reply["address"], name or "")
                if reply["error"] not in ("authorization_pending", "slow_down", "temporarily_unavailable"):
                    raise SwitchboardError(reply["error_description"])
    raise SwitchboardError("The code has expired. Run swb login again.")
