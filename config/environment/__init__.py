"""Reads the environment, and refuses a set-up that would go wrong later.

A refusal begins with the variable's name and never quotes its value, which may hold a secret.
"""

import contextlib
import importlib
import ipaddress
import os
import re
import secrets
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import environ
import platformdirs
from django.core.exceptions import ImproperlyConfigured

from config.environment import key_file
from core import checkpoints, timeouts

KEY_CHARACTERS = 50
_PROCESS_NAME = f"switchboard {secrets.token_hex(4)}"  # by which `no_server` tells others' connections from its own
_LIBPQ_VALUES = {
    "sslmode": "disable|allow|prefer|require|verify-ca|verify-full",
    "gssencmode|channel_binding": "disable|prefer|require",
    "target_session_attrs": "any|read-write|read-only|primary|standby|prefer-standby",
    "connect_timeout|keepalives.*|tcp_user_timeout": r"-?\d+",
}

read_only = False  # `doctor` sets it, so that loading the settings makes no folder and no key


def text(name: str, default: str = "") -> str:
    return os.environ.get(name, "").strip() or default


def choice(name: str, *choices: str) -> str:
    """The first choice is the default."""
    value = text(name, choices[0]).lower()
    if value not in choices:
        raise ImproperlyConfigured(f"{name} must be {' or '.join(choices)}.")
    return value


def number(name: str, default: int, *, least: int = 0) -> int:
    value = text(name, str(default))
    if not value.isdecimal() or int(value) < least:
        raise ImproperlyConfigured(f"{name} must be a whole number, {least} or more.")
    return int(value)


def hosts(name: str, default: str) -> list[str]:
    """Hosts that this server may send requests to. Set to nothing, the list is empty."""
    value = os.environ.get(name, default)
    if "*" in value:
        raise ImproperlyConfigured(
            f"{name} may not hold *, which would let users aim this server anywhere. List hosts."
        )
    return value.lower().replace(",", " ").split()


def dns_resolver() -> tuple[str, int] | None:
    """None for the system's, and for `off`."""
    value = text("SWITCHBOARD_DNS_RESOLVER")
    if value.lower() in ("", "off"):
        return None
    try:
        parts = urlsplit(f"//{value}")
        return str(ipaddress.ip_address(parts.hostname or "")), parts.port or 53
    except ValueError:
        raise ImproperlyConfigured(
            "SWITCHBOARD_DNS_RESOLVER must be an IP address such as 10.0.0.2 or [::1]:5353, or off."
        ) from None


def data_path() -> Path:
    return Path(text("SWITCHBOARD_DATA_DIR") or platformdirs.user_data_dir("switchboard")).expanduser().absolute()


def data_dir() -> Path:
    """The data folder, made if need be."""
    folder = data_path()
    if read_only:
        return folder
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise ImproperlyConfigured(
            f"The data folder cannot be written ({error.strerror}). Set SWITCHBOARD_DATA_DIR to one that can."
        ) from None
    return folder


def secret_key() -> str:
    if key := text("SWITCHBOARD_SECRET_KEY"):
        return key
    if text("REDIS_URL"):
        raise ImproperlyConfigured(
            "REDIS_URL is set, so several processes must share one key. Set SWITCHBOARD_SECRET_KEY on all of them."
        )
    if not (path := key_path()).exists():
        if read_only:
            return secrets.token_urlsafe(48)
        key_file.create(path, database(threads=1))
    return key_file.read(path)


def key_path() -> Path:
    return data_dir() / "secret_key"


def site_url() -> str:
    url = text("SWITCHBOARD_SITE_URL").rstrip("/")
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and "@" not in url
    except ValueError:
        usable = False
    if url and not (usable and url.lower() == f"{parts.scheme}://{parts.netloc}".lower()):
        raise ImproperlyConfigured("SWITCHBOARD_SITE_URL must be a bare origin, such as https://calls.example.com.")
    return url.lower()


@contextlib.contextmanager
def _reading_url(name: str) -> Iterator[None]:
    """A parser takes part of an unescaped password for the port, the path or an option, and quotes it in its error."""
    try:
        # django-environ takes a bare # in a database's password.
        parts = urlsplit(text(name).replace("#", "%23") if name == "DATABASE_URL" else text(name))
        several_hosts = name == "DATABASE_URL" and "," in parts.netloc.rpartition("@")[2]
        # An option's value may hold an @, as in ?user=ada@example.com, but not straight after user:digits.
        is_cut = ":" in parts.netloc and "@" not in parts.netloc and not parts.path
        stray = parts.path + parts.fragment + (parts.query if is_cut else re.sub("=[^&]*", "", parts.query))
        if "@" in stray or (not several_hosts and parts.port == 0):
            raise ValueError
        yield
    except (ValueError, SyntaxError):
        raise ImproperlyConfigured(
            f"{name} cannot be read as a URL. Check its port and options, and percent-encode its password: "
            "/ is %2F, ? is %3F and # is %23."
        ) from None


def redis_url() -> str:
    if not (url := text("REDIS_URL")):
        return ""
    from redis.connection import parse_url  # a single process never needs it

    with _reading_url("REDIS_URL"):
        parts = urlsplit(url)
        if parts.scheme not in ("redis", "rediss"):
            raise ImproperlyConfigured("REDIS_URL must begin with redis:// or rediss://.")
        if not re.fullmatch(r"/?\d*", parts.path):
            raise ImproperlyConfigured("REDIS_URL may have only a database's number after its host, such as /0.")
        parse_url(url)  # type: ignore[no-untyped-call]
    return url


def database(threads: int) -> dict[str, Any]:
    url = text("DATABASE_URL")
    if not url:
        return {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": str(data_dir() / "switchboard.sqlite3"),
            "OPTIONS": {
                "transaction_mode": "IMMEDIATE",
                "timeout": timeouts.SQLITE_WRITE_LOCK,
                "init_command": checkpoints.PRAGMAS,
            },
        }
    with _reading_url("DATABASE_URL"):
        if urlsplit(url).scheme not in ("postgres", "postgresql"):
            raise ImproperlyConfigured("DATABASE_URL must begin with postgres://. For SQLite, leave it unset.")
        config: dict[str, Any] = environ.Env.db_url_config(url)
        _check_database_options(config.get("OPTIONS", {}))
    pool = {"min_size": 1, "max_size": threads + 24, "timeout": 4, "reconnect_timeout": 2}
    options = {"connect_timeout": 3, "application_name": _PROCESS_NAME, "pool": pool}
    options["prepare_threshold"] = 5  # psycopg's default. With Django's, `core.batches` could prepare nothing.
    return config | {"OPTIONS": options | config.get("OPTIONS", {}), "CONN_HEALTH_CHECKS": True}


def _check_database_options(options: dict[str, Any]) -> None:
    """libpq quotes a value that it cannot use, and after a mistyped & that value holds the options that follow."""
    for name, value in options.items():
        allowed = next((values for names, values in _LIBPQ_VALUES.items() if re.fullmatch(names, name)), "(?s).*")
        if not re.fullmatch(allowed, str(value)) or ("password=" in str(value) and "password" not in name):
            raise ValueError


def email() -> dict[str, Any]:
    """Django's EMAIL_* settings."""
    url = text("EMAIL_URL")
    if not url:
        return {"EMAIL_BACKEND": "django.core.mail.backends.dummy.EmailBackend"}
    with _reading_url("EMAIL_URL"):
        parts, ports = urlsplit(url), {"smtp": 25, "smtp+tls": 587, "smtp+ssl": 465}
        if backend := _MAIL_BACKENDS.get(parts.scheme):
            return _mail_by_api(backend, parts.netloc, dict(parse_qsl(parts.query, strict_parsing=True)))
        if parts.scheme not in ports:
            message = "EMAIL_URL must begin with smtp://, smtp+tls://, smtp+ssl://, anymail:// or msgraph://."
            raise ImproperlyConfigured(message)
        given = {name: value for name, value in environ.Env.email_url_config(url).items() if value is not None}
        return given | {"EMAIL_PORT": parts.port or ports[parts.scheme]}


_MAIL_BACKENDS = {
    "anymail": ("anymail.backends.{host}.EmailBackend", "ANYMAIL_{host}_{name}"),
    "msgraph": ("msgraphbackend.MSGraphBackend", "MSGRAPH_{name}"),
}


def _mail_by_api(backend: tuple[str, str], host: str, options: dict[str, str]) -> dict[str, Any]:
    path, setting = backend
    if not importlib.util.find_spec(path.partition(".")[0]):
        raise ImproperlyConfigured("This EMAIL_URL needs the `mail` extra. Install switchboard[mail].")
    named = {setting.format(host=host, name=name).upper(): value for name, value in options.items()}
    return named | {"EMAIL_BACKEND": path.format(host=host), "EMAIL_HOST": host or "Microsoft Graph", "EMAIL_PORT": 443}


def email_from() -> str:
    sender = text("SWITCHBOARD_EMAIL_FROM")
    if sender:
        from django.core.mail.message import sanitize_address

        try:
            sanitize_address(sender, "utf-8")  # as sending does, whose error quotes it
        except ValueError:
            raise ImproperlyConfigured(
                "SWITCHBOARD_EMAIL_FROM must be one address, such as Switchboard <calls@example.com>."
            ) from None
    return sender
