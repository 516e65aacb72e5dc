"""Receivers on loopback, for what the server sends."""

import contextlib
import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Received:
    path: str
    headers: dict
    body: bytes

    def json(self):
        return json.loads(self.body)


class Receiver:
    """Keeps every request. It answers from `script`, in order, and then with `answer`.

    An answer is a status, `(status, headers, body)`, "hang", "endless", "drip", or a function from the request to one
    of those. Until `start`, its port is held and refuses connections.
    """

    def __init__(self, answer=200, tls=None):
        self.received, self.script, self.answer = [], [], answer
        self.closed, self.is_started = threading.Event(), False
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), self._handler(), bind_and_activate=False)
        self.server.request_queue_size = 1024
        self.server.server_bind()
        if tls:
            self.server.socket = tls.wrap_socket(self.server.socket, server_side=True)
        self.port = self.server.server_port
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}/hook"

    def start(self):
        self.is_started = True
        self.server.server_activate()
        threading.Thread(target=self.server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def close(self):
        self.closed.set()
        if self.is_started:
            self.server.shutdown()
        self.server.server_close()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.close()

    def _handler(self):
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers.get("content-length", 0)))
                request = Received(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
                receiver.received.append(request)
                answer = receiver.script.pop(0) if receiver.script else receiver.answer
                with contextlib.suppress(OSError):  # the sender has given up
                    receiver._give(self.wfile, answer(request) if callable(answer) else answer)

            do_GET = do_POST

        return Handler

    def _give(self, out, answer):
        if answer == "hang":
            self.closed.wait()
        elif answer == "endless":
            out.write(b"HTTP/1.0 200 OK\r\n\r\n")
            while not self.closed.is_set():
                out.write(bytes(16_384))
        elif answer == "drip":  # headers that never end
            out.write(b"HTTP/1.0 200 OK\r\nX-Slow: ")
            while not self.closed.wait(0.05):
                out.write(b"a")
        else:
            status, headers, body = (answer, {}, b"") if isinstance(answer, int) else answer
            lines = "".join(f"{name}: {value}\r\n" for name, value in {**headers, "Content-Length": len(body)}.items())
            out.write(f"HTTP/1.0 {status} Answer\r\n{lines}\r\n".encode() + body)
