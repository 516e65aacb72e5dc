"""A model on loopback whose every answer is given by the test."""

import json
import queue
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.apps.model_apis import BY_PATH_ENDING, ToolCall

PATIENCE = 120  # seconds, for anything that should happen: apps start slowly on a busy machine


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        path = self.path.partition("?")[0]
        sent = self.rfile.read(int(self.headers.get("content-length", 0)))
        if self.headers.get("transfer-encoding") == "chunked":  # as the sandbox's proxy sends it
            while size := int(self.rfile.readline(), 16):
                sent += self.rfile.read(size + 2)[:size]
            self.rfile.readline()
        body = json.loads(sent or "{}")
        api = next((api for ending, api in BY_PATH_ENDING.items() if path.endswith(ending)), None)
        with suppress(ConnectionError):  # the app was closed while it waited
            if api is None:
                self.send_error(404)
                return
            request = api(path, body)
            content_type, text = request.respond(self.server.model.answer_to(request))
            self.send_response(200)
            self.send_header("content-type", content_type)
            self.send_header("content-length", str(len(text.encode())))
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


class ScriptedModel:
    """The app waits on `request` until the test answers it with `call` or `say`. `log` keeps every request."""

    def __init__(self, log):
        self.log, self.request, self.requests = log, None, []
        self.answers_asides = True
        self._waiting, self._answer = queue.Queue(), None
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def answer_to(self, request):
        with self.log.open("a") as log:
            log.write(json.dumps({"path": request.path, "body": request.body}, ensure_ascii=False) + "\n")
        if self.answers_asides and request.is_aside:
            return "{}"
        answer = queue.Queue()
        self._waiting.put((request, answer))
        return answer.get()

    def is_asked(self, within):
        """Whether the app makes a request within so many seconds. If so, it becomes `request`."""
        try:
            self.request, self._answer = self._waiting.get(timeout=within)
        except queue.Empty:
            return False
        self.requests.append(self.request)
        return True

    def next(self, within=PATIENCE):
        """Waits for the app's next request, and gives what is new in it."""
        assert self.is_asked(within), f"the app asked the model nothing in {within} s"
        return self.request.news

    def begin_call(self, tool, arguments):
        """Has the app run the tool whose name ends with `tool`. `next` then gives the result."""
        names = sorted((name for name in self.request.tools if name.endswith(tool)), key=len)
        assert names, f"{tool} is not among {list(self.request.tools)}"
        self._answer.put(ToolCall(names[0], arguments))

    def call(self, tool, arguments):
        self.begin_call(tool, arguments)
        return self.next()

    def say(self, text="Done."):
        """Ends the turn."""
        self._answer.put(text)

    def close(self):
        self._server.shutdown()
        self._server.server_close()
