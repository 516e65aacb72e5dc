"""The cache that several processes share: rate-limit counts, used two-factor codes and the time of the last sweep.

allauth keeps its counts through Django's cache interface. Django's own Redis backend would fail with Redis, and would
open a new pool for each request.
"""

import contextlib
import functools
import pickle
import threading
import time
from typing import Any

import redis
from django.core.cache.backends.base import DEFAULT_TIMEOUT
from django.core.cache.backends.locmem import LocMemCache
from redis.backoff import NoBackoff
from redis.retry import Retry

_TIMEOUT_SECONDS = 0.5
_PING_EVERY_SECONDS = 1
# In one step, or a key that expires between the test and the increment would come back with no expiry.
_INCREMENT = "if redis.call('exists', KEYS[1]) == 1 then return redis.call('incrby', KEYS[1], ARGV[1]) end"


class _FailFastRedis(redis.Redis):
    """After one failure, commands fail at once until a thread of its own finds Redis back."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._outage = threading.Lock()  # held while Redis is taken to be down

    def execute_command(self, *command: Any, **options: Any) -> Any:
        if self._outage.locked() and command != ("PING",):
            raise redis.ConnectionError
        try:
            return super().execute_command(*command, **options)  # type: ignore[no-untyped-call]
        except redis.RedisError:
            if self._outage.acquire(blocking=False):
                threading.Thread(target=self._ping_until_back, name="redis-outage", daemon=True).start()
            raise

    def _ping_until_back(self) -> None:
        try:
            while True:
                time.sleep(_PING_EVERY_SECONDS)
                with contextlib.suppress(redis.RedisError):
                    self.ping()
                    return
        finally:
            self._outage.release()


@functools.cache
def _client_for(url: str) -> Any:
    # A connection that Redis has closed is worth a second try. A timeout is not, since `talk` is waiting.
    retry = Retry(NoBackoff(), 1, supported_errors=(redis.ConnectionError,))
    timeouts = {"socket_timeout": _TIMEOUT_SECONDS, "socket_connect_timeout": _TIMEOUT_SECONDS}
    return _FailFastRedis.from_url(url, retry=retry, **timeouts)


class SharedCache(LocMemCache):
    """Redis while it answers, and this process's memory while it does not: limits loosen, and nothing fails."""

    def __init__(self, location: str, params: dict[str, Any]) -> None:
        super().__init__("fallback", params)
        self._redis = _client_for(location)

    def _store(self, key: Any, value: Any, timeout: Any, *, only_if_new: bool) -> bool:
        ends = self.get_backend_timeout(timeout)
        milliseconds = ends and max(1, round(1000 * (ends - time.time())))
        stored = value if type(value) is int else pickle.dumps(value)  # Redis can increment only plain digits
        return bool(self._redis.set(self.make_key(key), stored, px=milliseconds, nx=only_if_new))

    def get(self, key: Any, default: Any = None, version: int | None = None) -> Any:
        with contextlib.suppress(redis.RedisError):
            if (stored := self._redis.get(self.make_key(key))) is None:
                return default
            return int(stored) if stored.lstrip(b"-").isdigit() else pickle.loads(stored)
        return super().get(key, default)

    def set(self, key: Any, value: Any, timeout: Any = DEFAULT_TIMEOUT, version: int | None = None) -> Any:
        with contextlib.suppress(redis.RedisError):
            return self._store(key, value, timeout, only_if_new=False)
        return super().set(key, value, timeout)

    def add(self, key: Any, value: Any, timeout: Any = DEFAULT_TIMEOUT, version: int | None = None) -> Any:
        with contextlib.suppress(redis.RedisError):
            return self._store(key, value, timeout, only_if_new=True)
        return super().add(key, value, timeout)

    def incr(self, key: Any, delta: int = 1, version: int | None = None) -> Any:
        with contextlib.suppress(redis.RedisError):
            if (count := self._redis.eval(_INCREMENT, 1, self.make_key(key), delta)) is None:
                raise ValueError(key)
            return count
        return super().incr(key, delta)

    def delete(self, key: Any, version: int | None = None) -> Any:
        with contextlib.suppress(redis.RedisError):
            return bool(self._redis.delete(self.make_key(key)))
        return super().delete(key)

    def clear(self) -> None:
        for key in self._redis.scan_iter(self.make_key("*")):  # not FLUSHDB, since other apps may share this Redis
            self._redis.delete(key)
        super().clear()
