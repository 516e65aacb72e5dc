import contextlib
import os
import resource
import socket
import threading
from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandError
from django.db import connection
from django.urls import reverse

from calls.restores import noting_clean_stop, watch_for_restores
from config.demo import is_isolated
from config.server.locks import only_server
from config.server.processes import inherited_listener, running_others
from config.server.recovery import recover
from core import workers
from core.inspection import kingfisher
from core.migrating import migrate
from core.origins import is_loopback

_EXIT_SECONDS = 5


class Command(BaseCommand):
    help = "Migrates the database, then serves the web app, the API and MCP."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1")
        parser.add_argument("--port", type=int, default=8000)
        parser.add_argument("--processes", type=int, default=1, help="on one port; more need PostgreSQL and Redis")
        parser.add_argument("--demo", action="store_true", help="show scripted Agents, on data that is thrown away")

    def handle(self, host: str, port: int, processes: int, demo: bool, **options: Any) -> None:
        if processes < 1 or (processes > 1 and not (settings.REDIS_URL and connection.vendor == "postgresql")):
            raise CommandError(
                "--processes must be 1, or more with PostgreSQL and Redis. Set DATABASE_URL and REDIS_URL."
            )
        if demo and not (is_isolated() and is_loopback(host)):
            raise CommandError("The demo signs anyone in, so it runs only on loopback. Run: switchboard serve --demo")
        listener = inherited_listener() or _listen_on(host, port)
        _adopt_address(host, listener.getsockname()[1])
        _allow_many_connections()
        with only_server():
            migrate()
            watch_for_restores()
            with noting_clean_stop():
                recover()
                greeting = _demo_greeting() if demo else f"Sign up at {settings.SITE_URL}{reverse('account_signup')}"
                connection.close()
                with running_others(processes - 1, listener, host) if processes > 1 else contextlib.nullcontext():
                    self._serve(listener, greeting)
        self._say("Switchboard has stopped.")
        # Python waits for every thread, and a page that outlasted the grace period would wait for the loop for ever.
        last_resort = threading.Timer(_EXIT_SECONDS, os._exit, [0])
        last_resort.daemon = True
        last_resort.start()

    def _serve(self, listener: socket.socket, greeting: str) -> None:
        # Imported late: only this command wants Twisted's reactor.
        from config.server.serving import serve

        # isort: split
        from config.asgi import application
        from config.celery import running_tasks

        def when_ready() -> None:
            self._say(f"Switchboard is ready. {greeting}")
            kingfisher.warm()  # only now, since on a busy machine it would take processor time from the start

        with contextlib.nullcontext() if settings.REDIS_URL else running_tasks():
            workers.turn_on()
            serve(application, listener, when_ready)
            workers.turn_off()

    def _say(self, line: str) -> None:
        self.stdout.write(line)
        self.stdout.flush()


def _demo_greeting() -> str:
    from config.demo.setup import set_stage

    return (
        "This is a demo: its Agents are scripted, and its data goes when you press Ctrl-C.\n"
        f"Sign in at {set_stage()}\n\n"
        "To ask from a shell, run `pip install ./client` in another terminal, and then:\n"
        f"  swb login {settings.SITE_URL} --as echo && swb login {settings.SITE_URL} --as me\n"
        "  swb answer --as echo -- cat &\n"
        "  swb ask echo Hello --as me"
    )


def _listen_on(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=4096
        )
    except (OSError, OverflowError) as error:
        number = getattr(error, "errno", 0)  # negative for a name that does not resolve
        cause = os.strerror(number) if number > 0 else error
        raise CommandError(
            f"Cannot listen on {host}, port {port}: {cause}. Choose another with --port or --host."
        ) from None


def local_url(host: str, port: int) -> str:
    name = "127.0.0.1" if host in ("0.0.0.0", "::", "") else f"[{host}]" if ":" in host else host
    return f"http://{name}:{port}"


def _adopt_address(host: str, port: int) -> None:
    """Without SWITCHBOARD_SITE_URL, links lead to where this process listens."""
    if not settings.SITE_URL_IS_SET:
        settings.SITE_URL = local_url(host, port)
        settings.ALLOWED_HOSTS.append(settings.SITE_URL.removeprefix("http://").rpartition(":")[0])


def _allow_many_connections() -> None:
    """Each parked listen is an open socket, and the usual soft limit is 256 or 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 65_536 if hard == resource.RLIM_INFINITY else hard
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
