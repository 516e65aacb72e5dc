"""daphne, started from our own command so that it can refuse large bodies early and stop gracefully."""

import asyncio
import gc
import json
import logging
import re
import resource
import signal
import socket
import sys
import tempfile
from collections.abc import Callable
from http import HTTPStatus
from typing import IO, Any

from daphne.server import Server  # first: importing it installs Twisted's asyncio reactor

# isort: split
from daphne.http_protocol import WebRequest
from django.conf import settings
from starlette.types import Scope
from twisted.internet import defer, reactor
from twisted.logger import LogEvent, globalLogPublisher

from calls.files import links, uploads
from core import limits
from core.hub import hub
from core.logs import log_rarely
from core.refusals import Refusal, body_too_large, status_of, unavailable
from mcp_gateway.transfers import UPLOADED

_reactor: Any = reactor
logger = logging.getLogger(__name__)
_requests = logging.getLogger("switchboard.requests")
_GRACE_SECONDS = 5
_LINGER_SECONDS = 2


class _TwistedInternals:
    """Every private name of Twisted's that we read. None has a default, so a version that drops one fails loudly."""

    @staticmethod
    def method_and_path(request: WebRequest) -> tuple[str, str]:
        """The request's own attributes are set only once its whole body has arrived."""
        return request.channel._command.decode("latin-1"), request.channel._path.decode("latin-1").partition("?")[0]

    @staticmethod
    def client_is_behind(request: WebRequest) -> bool:
        return request.channel is not None and request.channel._waitingForTransport


class _LimitedRequest(WebRequest):  # type: ignore[misc]
    """daphne would keep a body of any size in memory before the application saw it."""

    received = 0
    refused = False
    upload: IO[bytes] | None = None  # a file's bytes wait here, in a file with no name

    def __init__(self, *arguments: Any) -> None:
        # Django parses forms. Twisted would too, on the event loop, for anyone, and then drop the result.
        super().__init__(*arguments, parsePOSTFormSubmission=False)

    def gotLength(self, length: int | None) -> None:
        super().gotLength(0)  # keep it in memory: a temporary file could hold a token
        method, path = _TwistedInternals.method_and_path(self)
        try:
            if path.startswith(links.PATH) and method not in ("GET", "HEAD"):
                links.read_link(path, method)
                self.upload = tempfile.TemporaryFile()  # noqa: SIM115 (closed with the request)
            self._check_size(length or 0)
        except Refusal as refusal:
            self._refuse(refusal)

    def _check_size(self, size: int) -> None:
        if size > (settings.FILE_BYTES if self.upload else limits.BODY_BYTES):
            raise uploads.too_large() if self.upload else body_too_large()

    def handleContentChunk(self, data: bytes) -> None:
        if self.refused:
            return
        self.received += len(data)
        try:
            self._check_size(self.received)
            (self.upload or self.content).write(data)
        except Refusal as refusal:
            self._refuse(refusal)
        except OSError:  # the temporary folder is full
            self._refuse(unavailable())

    def requestReceived(self, *request_line: bytes) -> None:
        if self.refused or hub.stopping:  # a request begun now would be cut off half-way
            self.channel.loseConnection()
        else:
            super().requestReceived(*request_line)

    def _refuse(self, refusal: Refusal) -> None:
        self.refused = True
        self.requestHeaders.removeHeader(b"expect")
        status, body = HTTPStatus(status_of(refusal, of_whole_body=True)), json.dumps(refusal.as_json())
        head = f"HTTP/1.1 {status.value} {status.phrase}\r\nContent-Type: application/json\r\nConnection: close\r\n"
        transport = self.channel.transport
        transport.write(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())
        # Closing at once would reset the connection of a client that is still sending, and lose it the answer.
        _reactor.callLater(_LINGER_SECONDS, transport.loseConnection)

    def connectionLost(self, reason: Any) -> None:
        if self.upload:
            self.upload.close()
        super().connectionLost(reason)


class _Server(Server):  # type: ignore[misc]
    def __init__(self, application: Any, listener: socket.socket, on_ready: Callable[[], None]) -> None:
        super().__init__(application, endpoints=["adopted"], request_buffer_size=256 * 1024, server_name="Switchboard")
        self.ping_interval, self.ping_timeout = limits.PING_SECONDS, limits.PONG_SECONDS
        self.endpoints: list[str] = []
        self.listener, self.on_ready = listener, on_ready
        self.ready_callable = self._listen

    def _listen(self) -> None:
        build = self.http_factory.buildProtocol

        def build_limited(address: Any) -> Any:
            protocol = build(address)
            protocol.requestFactory = _LimitedRequest
            return protocol

        self.http_factory.buildProtocol = build_limited
        self.http_factory.log = lambda request: None  # Twisted's access log has whole paths
        self.listener.setblocking(False)
        self.port = _reactor.adoptStreamPort(self.listener.fileno(), self.listener.family, self.http_factory)
        self.listener.close()
        _reactor.callLater(0, hub.start)
        _reactor.callLater(0, self.on_ready)

    def create_application(self, protocol: Any, scope: Scope) -> Any:
        if isinstance(protocol, _LimitedRequest) and protocol.upload:
            scope[UPLOADED], protocol.upload = protocol.upload, None
        return super().create_application(protocol, scope)

    def log_action(self, protocol: str, action: str, details: dict[str, Any]) -> None:
        if protocol == "http" and _requests.isEnabledFor(logging.INFO):
            area = re.match(r"/[a-z.-]*", details["path"])  # the rest of a path can hold a token
            fields = {"method": details["method"], "area": area and area[0], "status": details["status"]}
            _requests.info("request", extra={"fields": fields | {"ms": round(1000 * details["time_taken"])}})

    async def handle_reply(self, protocol: Any, message: dict[str, Any]) -> None:
        await super().handle_reply(protocol, message)
        # daphne would buffer a whole export for a slow reader.
        while message.get("more_body") and _TwistedInternals.client_is_behind(protocol):
            await asyncio.sleep(0.02)

    def kill_all_applications(self) -> Any:
        return defer.Deferred.fromFuture(asyncio.ensure_future(self._drain()))

    async def _drain(self) -> None:
        """Parked listens answer now, and requests under way get a moment to finish."""
        hub.stop()
        self.port.stopListening()  # now, so that the next server can take the port
        if running := [task for each in self.connections.values() if (task := each.get("application_instance"))]:
            _, late = await asyncio.wait(running, timeout=_GRACE_SECONDS)
            for task in late:
                task.cancel()
        await asyncio.sleep(0.1)  # for the last replies to leave their buffers


def serve(application: Any, listener: socket.socket, on_ready: Callable[[], None]) -> None:
    """Returns on SIGINT or SIGTERM."""
    # What is loaded by now lives for good. Sparing the collector from it keeps its pauses short.
    gc.collect()
    gc.freeze()
    # A thread that has asked the database waits this long for the GIL each time, while another computes.
    sys.setswitchinterval(0.0005)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell starts background jobs with it ignored
    globalLogPublisher.addObserver(_log_running_out_of_files)  # type: ignore[arg-type]
    _Server(application, listener, on_ready).run()


def _log_running_out_of_files(event: LogEvent) -> None:
    """daphne discards Twisted's log, which is the only place where a failed `accept` shows."""
    cause = event.get("acceptError")
    if cause == "EMFILE" or str(event.get("log_format")).startswith("EMFILE"):
        limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        advice = f"Raise this process's limit of {limit} open files (ulimit -n, or LimitNOFILE under systemd)."
    elif cause == "ENFILE":
        advice = "Raise the whole system's limit on open files (sysctl fs.file-max, or kern.maxfiles on macOS)."
    else:
        return
    log_rarely(logger, "open files", f"Out of file descriptors, so new connections are being refused. {advice}")
