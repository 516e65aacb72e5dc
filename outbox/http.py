"""The one HTTP client. It checks the address, follows no redirect, and bounds both the time and the size of a reply."""

import asyncio
import functools
import logging
import ssl
from collections.abc import Mapping

import httpx2

from core.logs import log_rarely
from outbox.addresses import is_listed, parse_url, public_addresses
from outbox.failures import Cause, Failure, Reply

logger = logging.getLogger(__name__)

SECONDS = 15
_CONNECT_SECONDS = 5
_BODY_SECONDS = 3  # once the status has come
_HEADERS = {"User-Agent": "Switchboard", "Accept-Encoding": "identity"}  # a compressed body could grow without bound


def request(
    method: str,
    url: str,
    *,
    headers: Mapping[str, str] | None = None,
    body: bytes | None = None,
    seconds: float | None = None,
    most_bytes: int = 64 * 1024,
    from_settings: bool = False,
    body_seconds: float = _BODY_SECONDS,
) -> Reply:
    """Gives a reply of any status, or raises `Failure`.

    `from_settings` is for a host that the server's own settings name, such as a push service. That host may be private,
    and is reached through HTTPS_PROXY if that is set. Any other is reached directly, at the address that was checked.
    """
    parsed = parse_url(url)
    if parsed is None:
        raise Failure(Cause.ADDRESS, permanent=True)
    hosts = [parsed.host] if from_settings or is_listed(parsed) else public_addresses(parsed)
    all_headers = {**_HEADERS, **(headers or {}), "Host": parsed.netloc.decode()}
    name = {"sni_hostname": parsed.raw_host.decode()}  # the certificate is checked against the name, not the address
    choices = [
        httpx2.Request(method, parsed.copy_with(host=host), headers=all_headers, content=body, extensions=name)
        for host in hosts
    ]
    # Asynchronous, because a blocking client times each read alone, and a receiver could drip bytes for ever.
    try:
        return asyncio.run(_exchange(choices, seconds or SECONDS, body_seconds, most_bytes, use_proxy=from_settings))
    except (TimeoutError, httpx2.TimeoutException):
        raise Failure(Cause.TIMEOUT) from None
    except (httpx2.HTTPError, OSError) as error:
        raise Failure(Cause.TLS if _is_from_tls(error) else Cause.CONNECTION) from None


@functools.cache
def tls_context() -> ssl.SSLContext:
    return httpx2.create_ssl_context()


def _client(use_proxy: bool) -> httpx2.AsyncClient:
    try:
        return httpx2.AsyncClient(verify=tls_context(), trust_env=use_proxy)
    except (httpx2.InvalidURL, ValueError):  # whose words can hold part of the proxy's password
        log_rarely(logger, "proxy", "HTTPS_PROXY, HTTP_PROXY, ALL_PROXY or NO_PROXY cannot be read. Correct it.")
        raise Failure(Cause.CONNECTION) from None


async def _exchange(
    choices: list[httpx2.Request], seconds: float, body_seconds: float, most_bytes: int, *, use_proxy: bool
) -> Reply:
    loop = asyncio.get_running_loop()
    deadline = loop.time() + seconds
    async with _client(use_proxy) as client:
        async with asyncio.timeout_at(deadline):
            response = await _send_to_first_that_connects(client, choices)
        body, is_whole = bytearray(), False
        try:
            async with asyncio.timeout_at(min(deadline, loop.time() + body_seconds)):
                async for chunk in response.aiter_raw():
                    body += chunk
                    if len(body) > most_bytes:
                        break
                else:
                    is_whole = True
        except (TimeoutError, httpx2.TransportError):
            pass  # the status stands, and the caller decides whether it needs the rest
        finally:
            await response.aclose()
    return Reply(response.status_code, response.headers, bytes(body[:most_bytes]), is_whole)


async def _send_to_first_that_connects(client: httpx2.AsyncClient, choices: list[httpx2.Request]) -> httpx2.Response:
    for choice in choices[:-1]:
        choice.extensions["timeout"] = httpx2.Timeout(None, connect=_CONNECT_SECONDS).as_dict()
        try:
            return await client.send(choice, stream=True)
        except (httpx2.ConnectError, httpx2.ConnectTimeout):
            continue
    choices[-1].extensions["timeout"] = httpx2.Timeout(None).as_dict()
    return await client.send(choices[-1], stream=True)


def _is_from_tls(error: BaseException | None) -> bool:
    if error is None or isinstance(error, ssl.SSLWantReadError):
        return False
    return isinstance(error, ssl.SSLError) or _is_from_tls(error.__cause__ or error.__context__)
