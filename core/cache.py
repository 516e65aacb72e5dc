"""The cache that several processes share. It holds only rate-limit counts and the time of the last sweep."""

import contextlib
import functools
import threading
import time
from typing import Any

import redis
from django.core.cache.backends.base import DEFAULT_TIMEOUT
from django.core.cache.backends.locmem import LocMemCache
from django.core.cache.backends.redis import RedisCacheClient
from redis.backoff import NoBackoff
from redis.retry import Retry

_TIMEOUT_SECONDS = 0.5
_PING_EVERY_SECONDS = 1
# In one step, or a key that expires between the test and the increment would come back with no expiry.
_INCREMENT = "if redis.call('exists', KEYS[1]) == 1 then return redis.call('incrby', KEYS[1], ARGV[1]) end"


class _Redis(RedisCacheClient):
    """One per process. Django would make a new pool for each request, and a new client for each command."""

    def __init__(self, url: str) -> None:
        super().__init__([url])
        self.outage = threading.Lock()  # held while Redis is taken to be down
        # A connection that Redis has closed is worth a second try. A timeout is not, since `talk` is waiting.
        retry = Retry(NoBackoff(), 1, supported_errors=(redis.ConnectionError,))
        self.client = redis.Redis.from_url(
            url, socket_timeout=_TIMEOUT_SECONDS, socket_connect_timeout=_TIMEOUT_SECONDS, retry=retry
        )

    def begin_outage(self) -> None:
        """A thread of its own watches for the end, so that no later request waits for a frozen Redis."""
        if self.outage.acquire(blocking=False):
            threading.Thread(target=self._ping_until_back, name="redis-outage", daemon=True).start()

    def _ping_until_back(self) -> None:
        try:
            while True:
                time.sleep(_PING_EVERY_SECONDS)
                with contextlib.suppress(redis.RedisError):
                    self.client.ping()
                    return
        finally:
            self.outage.release()

    def get_client(self, key: Any = None, *, write: bool = False) -> Any:
        return self.client

    def incr(self, key: Any, delta: int) -> Any:
        if (value := self.client.eval(_INCREMENT, 1, key, delta)) is None:
            raise ValueError(key)
        return value


_redis = functools.cache(_Redis)


class SharedCache(LocMemCache):
    """Redis while it answers, and this process's memory while it does not: limits loosen, and nothing fails."""

    def __init__(self, location: str, params: dict[str, Any]) -> None:
        super().__init__("fallback", params)
        self._redis = _redis(location)

    def _shared(self, command: str, key: Any, *arguments: Any) -> Any:
        if self._redis.outage.locked():
            raise redis.ConnectionError
        try:
            return getattr(self._redis, command)(self.make_key(key), *arguments)
        except redis.RedisError:
            self._redis.begin_outage()
            raise

    def _seconds(self, timeout: Any) -> int | None:
        ends = self.get_backend_timeout(timeout)
        return None if ends is None else max(0, round(ends - time.time()))

    def get(self, key: Any, default: Any = None, version: int | None = None) -> Any:
        with contextlib.suppress(redis.RedisError):
            return self._shared("get", key, default)
        return super().get(key, default)

    def set(self, key: Any, value: Any, timeout: Any = DEFAULT_TIMEOUT, version: int | None = None) -> Any:
        with contextlib.suppress(redis.RedisError):
            return self._shared("set", key, value, self._seconds(timeout))
        return super().set(key, value, timeout)

    def add(self, key: Any, value: Any, timeout: Any = DEFAULT_TIMEOUT, version: int | None = None) -> Any:
        with contextlib.suppress(redis.RedisError):
            return self._shared("add", key, value, self._seconds(timeout))
        return super().add(key, value, timeout)

    def incr(self, key: Any, delta: int = 1, version: int | None = None) -> Any:
        with contextlib.suppress(redis.RedisError):
            return self._shared("incr", key, delta)
        return super().incr(key, delta)

    def delete(self, key: Any, version: int | None = None) -> Any:
        with contextlib.suppress(redis.RedisError):
            return self._shared("delete", key)
        return super().delete(key)

    def clear(self) -> None:
        for key in self._redis.client.scan_iter(self.make_key("*")):  # Django would flush other apps' keys too
            self._redis.delete(key)
        super().clear()
