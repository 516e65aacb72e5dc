"""The `switchboard` command."""

import atexit
import gc
import os
import sys

import django
from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line
from django.db import OperationalError

from config import demo
from config.doctor.loading import load_settings
from core.tokens import redact


def main() -> None:
    # By default the collector walks every loaded module many times while a command starts, and again as it ends.
    gc.set_threshold(20_000, 20, 50)
    atexit.register(gc.freeze)
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")
    if sys.argv[1:2] == ["serve"] and "--demo" in sys.argv:
        demo.isolate()
    if sys.argv[1:2] == ["doctor"]:
        load_settings()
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
