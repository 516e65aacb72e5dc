"""Celery's assembly. The same worker and beat run on threads of `serve` or of `worker`."""

import contextlib
import ssl
import threading
from collections.abc import Iterator
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from celery import Celery, beat
from celery.worker import WorkController, state
from django.conf import settings
from redis.connection import parse_url

from config import tasks


def broker_url(redis_url: str) -> str:
    """Celery crashes on the options that redis-py takes in a URL, such as `?password=`, except those of TLS."""
    parts, read = urlsplit(redis_url), parse_url(redis_url)  # type: ignore[no-untyped-call]
    login = ":".join(quote(read.get(name, ""), safe="") for name in ("username", "password"))
    tls = urlencode([(name, value) for name, value in parse_qsl(parts.query) if name.startswith("ssl_")])
    return f"{parts.scheme}://{login}@{parts.netloc.rpartition('@')[2]}/{read.get('db', 0)}?{tls}"


_BROKER = broker_url(settings.REDIS_URL) if settings.REDIS_URL else "memory://localhost/"
_STOP_SECONDS = 5

app = Celery("switchboard", broker=_BROKER, fixups=[])
app.conf.update(
    # Named twice more, or another app's CELERY_BROKER_URL in the environment would win.
    broker_read_url=_BROKER,
    broker_write_url=_BROKER,
    # Unlike our other Redis clients, Celery would accept any certificate. Options in the URL replace this.
    broker_use_ssl=urlsplit(_BROKER).scheme == "rediss" and {"ssl_cert_reqs": ssl.CERT_REQUIRED},
    task_ignore_result=True,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    # The prefix keeps our queue apart from that of any other Celery app on this Redis.
    broker_transport_options={"polling_interval": 0.25, "global_keyprefix": "switchboard:"},
    task_publish_retry=False,  # the next beat is the retry
    worker_prefetch_multiplier=0,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    beat_schedule={
        task.name: {"task": task.name, "schedule": seconds, "options": {"expires": max(10, seconds)}}
        for task, seconds in tasks.SCHEDULE
    },
)


@contextlib.contextmanager
def running_tasks() -> Iterator[None]:
    worker = WorkController(
        app=app,
        pool="threads",
        concurrency=len(tasks.SCHEDULE) + 1,
        without_heartbeat=True,
        without_mingle=True,
        without_gossip=True,
        use_eventloop=False,  # which would need the main thread's signals
    )
    clock = beat.Service(app, max_interval=1, scheduler_cls=beat.Scheduler)
    working = threading.Thread(target=worker.start, name="celery", daemon=True)
    working.start()
    threading.Thread(target=clock.start, name="celery", daemon=True).start()
    try:
        yield
    finally:
        clock.stop()
        state.should_stop = 0  # the exit code; any value asks the worker to stop
        working.join(_STOP_SECONDS)  # or it could take a task while Python is exiting, and log a crash
