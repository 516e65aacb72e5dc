"""A TCP relay on loopback, which stands for the network in front of a server."""

import contextlib
import select
import socket
import threading
import time

CUTS = ("refuses", "swallows requests", "loses replies")


class Relay:
    def __init__(self):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self.listener.getsockname()[1]}"
        self.to_port, self.how, self.spoiled = None, None, 0

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.listener.shutdown(socket.SHUT_RDWR)  # closing alone would not end the wait in `accept`
        self.listener.close()

    @contextlib.contextmanager
    def cut(self, how):
        """`spoiled` counts the connections that it has broken."""
        self.how, self.spoiled = how, 0
        try:
            yield
        finally:
            self.how = None

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._carry, args=[self.listener.accept()[0]], daemon=True).start()

    def _carry(self, client):
        with contextlib.suppress(OSError), client:
            if self.how in ("refuses", "swallows requests"):
                self.spoiled += 1
                while self.how == "swallows requests":
                    time.sleep(0.1)
                return
            with socket.create_connection(("127.0.0.1", self.to_port)) as server:
                while True:
                    source = select.select([client, server], [], [])[0][0]
                    if not (data := source.recv(65536)):
                        return
                    if source is server and self.how == "loses replies":
                        self.spoiled += 1
                        return
                    (client if source is server else server).sendall(data)
