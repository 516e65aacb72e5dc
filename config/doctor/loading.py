"""Loads the settings without creating anything. Nothing here is translated, since that needs the settings."""

import importlib
import os
import sys
from collections.abc import Iterator

from django.core.exceptions import ImproperlyConfigured

from config import environment
from config.doctor.findings import Finding, failure, quoted


def load_settings() -> None:
    """Exits with every setting that `serve` would refuse, where `serve` names only the first."""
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
            yield failure("Settings", str(error), "")
            # A refusal begins with the variable's name. Without that variable, loading gets on to the next.
            if os.environ.pop(str(error).partition(" ")[0], None) is None:
                return
        except (OSError, ValueError) as error:
            cause = quoted(error) if isinstance(error, OSError) else type(error).__name__
            advice = "Check SWITCHBOARD_DATA_DIR and the URLs, and run this as the user that runs the server."
            yield failure("Settings", f"They cannot be loaded ({cause}).", advice)
            return
