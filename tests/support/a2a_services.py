"""A2A services on loopback: one that follows a script, and one on the stock `a2a-sdk` server."""

import contextlib
import json
import socket
import threading

from federation.services.client import NO_SUCH_TASK
from tests.support.receivers import Receiver

TOKEN = "made-up-service-token"


def as_json(body):
    return 200, {"Content-Type": "application/json"}, json.dumps(body).encode()


def result(value):
    return as_json({"jsonrpc": "2.0", "id": "1", "result": value})


def error(code, message="Zebra"):
    return as_json({"jsonrpc": "2.0", "id": "1", "error": {"code": code, "message": message}})


def message(*parts, **fields):
    parts = [{"text": part} if isinstance(part, str) else part for part in parts]
    return {"messageId": "m", "role": "ROLE_AGENT", "parts": parts, **fields}


def reply(*parts, **fields):
    return result({"message": message(*parts, **fields)})


def task(state, *parts, **fields):
    status = {"state": f"TASK_STATE_{state}", **({"message": message(*parts)} if parts else {})}
    return {"id": "task-1", "status": status, **fields}


def sent(*arguments, **fields):
    return result({"task": task(*arguments, **fields)})


def polled(*arguments, **fields):
    return result(task(*arguments, **fields))


class ScriptedService(Receiver):
    """Serves its card, accepts any cancellation, and answers all else from `replies`, in order."""

    def __init__(self):
        super().__init__(self._answer)
        self.card_url, self.replies = f"http://127.0.0.1:{self.port}/", []
        self.interface = {"url": self.url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}

    def _answer(self, request):
        if request.path == "/.well-known/agent-card.json":
            return as_json({"description": "Books rooms", "supportedInterfaces": [self.interface]})
        if not request.body:
            return 404
        if NO_SUCH_TASK.encode() in request.body:
            self.received.remove(request)
            return error(-32001) if request.headers.get("authorization") == f"Bearer {TOKEN}" else 401
        answer = polled("CANCELED") if request.json()["method"] == "CancelTask" else self.replies.pop(0)
        return answer(request) if callable(answer) else answer

    def register(self, admin, name="Booker"):
        return admin.api("POST", "services/", name=name, card_url=self.card_url, token=TOKEN)

    @property
    def methods(self):
        return [each.json()["method"] for each in self.received if each.body]

    @property
    def messages(self):
        return [each.json()["params"]["message"] for each in self.received if b'"SendMessage"' in each.body]


@contextlib.contextmanager
def stock_service(executor):
    """Gives its address."""
    import uvicorn
    from a2a.server.request_handlers import DefaultRequestHandler
    from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
    from a2a.server.tasks import InMemoryTaskStore
    from a2a.types import AgentCapabilities, AgentCard, AgentInterface
    from starlette.applications import Starlette

    with socket.create_server(("127.0.0.1", 0)) as listening:
        url = f"http://127.0.0.1:{listening.getsockname()[1]}"
        interface = AgentInterface(url=f"{url}/rpc", protocol_binding="JSONRPC", protocol_version="1.0")
        card = AgentCard(name="Booker", description="Books rooms", version="1", supported_interfaces=[interface])
        card.capabilities.CopyFrom(AgentCapabilities())
        handler = DefaultRequestHandler(executor, InMemoryTaskStore(), card)
        app = Starlette(routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/rpc")])
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none", timeout_graceful_shutdown=1))
        thread = threading.Thread(target=server.run, args=[[listening]], daemon=True)
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join(10)
