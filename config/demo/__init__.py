"""`serve --demo`: scripted Agents that show the product, on data that is thrown away."""

import atexit
import os
import shutil
import tempfile

_folders: list[str] = []


def isolate() -> None:
    """Before the settings load, so that nothing real is ever opened."""
    for name in [name for name in os.environ if name.startswith("SWITCHBOARD_")]:
        del os.environ[name]
    for name in ("DATABASE_URL", "REDIS_URL", "EMAIL_URL"):
        os.environ.pop(name, None)
    _folders.append(folder := tempfile.mkdtemp(prefix="switchboard-demo-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    os.environ |= {"SWITCHBOARD_DATA_DIR": folder, "DJANGO_SETTINGS_MODULE": "config.settings"}


def is_isolated() -> bool:
    return bool(_folders)
