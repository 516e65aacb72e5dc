"""Loads the settings without creating anything. Nothing here is translated, since that needs the settings."""

import importlib
import os
import sys
from collections.abc import Iterator
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

from config import environment
from config.doctor.findings import Finding, failure, quoted


def load_settings() -> None:
    """Exits with every setting that `serve` would refuse, where `serve` names only the first."""
    environment.read_only = True
    if refused := [*_unreadable_urls(), *_refused_settings()]:
        print(*refused, "\nNothing else was checked. Correct the settings, and run this again.", sep="\n")
        sys.exit(1)


def _unreadable_urls() -> Iterator[Finding]:
    """A parser would take part of an unescaped password for the port or the path, and quote it in its error."""
    for name in ("DATABASE_URL", "REDIS_URL", "EMAIL_URL"):
        try:
            parts = urlsplit(environment.text(name), allow_fragments=name != "DATABASE_URL")
            several_hosts = "," in parts.netloc.rpartition("@")[2]
            stray_at = "@" in parts.path + parts.fragment + parts.query.partition("=")[0]
            readable = not parts.netloc or (not stray_at and (several_hosts or parts.port != 0))
        except ValueError:
            readable = False
        if not readable:
            del os.environ[name]
            advice = "Check its port, and percent-encode its password: / is %2F, ? is %3F and # is %23."
            yield failure("Settings", f"{name} cannot be read as a URL.", advice)


def _refused_settings() -> Iterator[Finding]:
    while True:
        try:
            importlib.import_module(os.environ["DJANGO_SETTINGS_MODULE"])
            return
        except ImproperlyConfigured as error:
            yield failure("Settings", str(error), "")
            # A refusal begins with the variable's name. Without that variable, loading gets on to the next.
            if os.environ.pop(str(error).partition(" ")[0], None) is None:
                return
        except (OSError, ValueError) as error:
            cause = quoted(error) if isinstance(error, OSError) else type(error).__name__
            advice = "Check SWITCHBOARD_DATA_DIR and the URLs, and run this as the user that runs the server."
            yield failure("Settings", f"They cannot be loaded ({cause}).", advice)
            return
