"""The `switchboard` command."""

import atexit
import gc
import importlib
import os
import sys
from collections.abc import Iterator

import django
from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line
from django.db import OperationalError

from config import demo, environment
from config.doctor.findings import Finding, failure, quoted
from core.tokens import redact


def main() -> None:
    # By default the collector walks every loaded module many times while a command starts, and again as it ends.
    gc.set_threshold(20_000, 20, 50)
    atexit.register(gc.freeze)
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")
    if sys.argv[1:2] == ["serve"] and "--demo" in sys.argv:
        demo.isolate()
    if sys.argv[1:2] == ["doctor"]:
        _check_settings_for_doctor()
    try:
        django.setup()
        execute_from_command_line(["switchboard", *sys.argv[1:]])
    except ImproperlyConfigured as error:
        sys.exit(f"switchboard: {error}")
    except OperationalError as error:
        cause = redact(str(error).partition("\n")[0])
        sys.exit(f"switchboard: The database cannot be used ({cause}). Check DATABASE_URL or SWITCHBOARD_DATA_DIR.")
    except KeyboardInterrupt:
        sys.exit(130)


def _check_settings_for_doctor() -> None:
    """Lists every setting that `serve` would refuse, and creates nothing. Translating would need the settings."""
    environment.read_only = True
    if refused := list(_refused_settings()):
        print(*refused, "\nNothing else was checked. Correct the settings, and run this again.", sep="\n")
        sys.exit(1)


def _refused_settings() -> Iterator[Finding]:
    while True:
        try:
            importlib.import_module(os.environ["DJANGO_SETTINGS_MODULE"])
            return
        except ImproperlyConfigured as error:
            yield failure("Settings", str(error))
            # A refusal begins with the variable's name. Without that variable, loading gets on to the next.
            if os.environ.pop(str(error).partition(" ")[0], None) is None:
                return
        except (OSError, ValueError) as error:
            cause = quoted(error) if isinstance(error, OSError) else type(error).__name__
            advice = "Check SWITCHBOARD_DATA_DIR and the URLs, and run this as the user that runs the server."
            yield failure("Settings", f"They cannot be loaded ({cause}).", advice)
            return
