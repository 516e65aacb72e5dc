"""The real settings, pointed at scratch storage whatever the developer's environment says."""

import atexit
import gc
import os
import shutil
import tempfile

gc.set_threshold(50_000, 20, 50)  # by default, collecting takes a sixth of the time

_postgres, _redis = os.environ.get("TEST_DATABASE_URL"), os.environ.get("TEST_REDIS_URL")
_worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:])
for _name in [
    name for name in os.environ if name.startswith("SWITCHBOARD_") or name in ("DATABASE_URL", "REDIS_URL", "EMAIL_URL")
]:
    del os.environ[_name]

_scratch = tempfile.mkdtemp(prefix="switchboard-tests-")
atexit.register(shutil.rmtree, _scratch, ignore_errors=True)
os.environ["SWITCHBOARD_DATA_DIR"] = _scratch
os.environ["SWITCHBOARD_SLACK_API_URL"] = "nowhere"  # not an address, so no test can reach the real Slack
os.environ["SWITCHBOARD_DNS_RESOLVER"] = "off"  # but for tests that start a DNS server of their own
if _postgres and _redis:
    os.environ |= {
        "DATABASE_URL": _postgres,
        "REDIS_URL": f"{_redis}/{_worker}",
        "SWITCHBOARD_SECRET_KEY": "tests" * 10,
    }

from config.settings import *  # noqa: E402, F403
from config.settings import DATABASES  # noqa: E402

if not _postgres:
    DATABASES["default"]["TEST"] = {"NAME": f"{_scratch}/tests.sqlite3"}  # a file, so that threads share it
    DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"  # real servers' tests keep it on
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
