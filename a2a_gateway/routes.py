"""Everything under `/a2a/`."""

from starlette.types import Receive, Scope, Send

from a2a_gateway import partners
from a2a_gateway.guests import door as guests
from core import asgi
from core.refusals import Refusal


async def application(scope: Scope, receive: Receive, send: Send) -> None:
    if scope["path"].startswith("/a2a/partners/"):
        await partners.application(scope, receive, send)
    elif scope["path"].startswith(guests.PATH):
        await guests.application(scope, receive, send)
    else:
        refusal = Refusal("not_found", "No such address. Use the URL that you were given.")
        await asgi.send_json(send, 404, refusal.as_json())
