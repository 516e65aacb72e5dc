"""A malformed setting is named, and no part of its value is shown."""

import os
import runpy
import subprocess
import sys
import traceback

import pytest
from django.core.exceptions import ImproperlyConfigured

from config import environment
from outbox import http
from outbox.failures import Failure
from tests.support.processes import ROOT, Server
from tests.support.receivers import Receiver

SECRET = "hunter2"
SCHEMES = {"DATABASE_URL": "postgres", "REDIS_URL": "redis", "EMAIL_URL": "smtp", "SWITCHBOARD_FILES_URL": "s3"}
MISTAKES = [
    "{}://user:hunter2/x@127.0.0.1/1",
    "{}://user:hunter2?x@127.0.0.1/1",
    "{}://user:12?hunter2=x@127.0.0.1/1",
    "{}://user:12/hunter2@127.0.0.1/1",
    "{}://user:[hunter2]@127.0.0.1/1",
    "{}://user:hunter2\u2100@127.0.0.1/1",
    "{}://user:hunter2",
    "{}:/user:hunter2@127.0.0.1/1",
    "'{}://user:hunter2@127.0.0.1/1'",
]
PLAIN = ["SIGNUP", "RATE_LIMITS", "FILE_MB", "PROXIES", "LOG_LEVEL", "DNS_RESOLVER", "SITE_URL"]
MALFORMED = [
    *((name, mistake.format(scheme)) for name, scheme in SCHEMES.items() for mistake in MISTAKES),
    *((f"SWITCHBOARD_{name}", SECRET) for name in PLAIN),
    ("EMAIL_URL", "smtp://user:hunter2#x@127.0.0.1"),
    ("REDIS_URL", "redis://127.0.0.1/hunter2"),
    ("REDIS_URL", "redis://127.0.0.1?socket_timeout=hunter2"),
    ("DATABASE_URL", "postgres://127.0.0.1/calls?sslrootcert=ca.pem?password=hunter2"),
    ("DATABASE_URL", "postgres://127.0.0.1/calls?target_session_attrs=hunter2"),
    ("DATABASE_URL", "postgres://127.0.0.1/calls?sslmode=hunter2"),
    ("DATABASE_URL", "postgres://127.0.0.1/calls?connect_timeout=hunter2"),
    ("SWITCHBOARD_SITE_URL", "https://user:hunter2@calls.example.com"),
    ("SWITCHBOARD_EMAIL_FROM", "hunter2@example.com, calls@example.com"),
]


@pytest.mark.parametrize("name, value", MALFORMED)
def test_a_malformed_setting_is_refused_by_name_alone(monkeypatch, name, value):
    monkeypatch.setenv(name, value)

    with pytest.raises(ImproperlyConfigured, match=f"^{name} ") as refused:
        runpy.run_path(str(ROOT / "config/settings.py"))

    assert SECRET not in "".join(traceback.format_exception(refused.value))


@pytest.mark.parametrize(
    "url, part, value",
    [
        ("postgres://ada:a%2Fb@db:5432/calls?sslmode=require", "PASSWORD", "a/b"),
        ("postgres://ada:a#b@db/calls", "PASSWORD", "a#b"),
        ("postgres://ada@one:5432,two:5433/calls", "HOST", "one,two"),
        ("postgres://db:5432/calls?user=ada@example.com", "NAME", "calls"),
        ("postgres:///calls?host=/run/postgresql", "NAME", "calls"),
    ],
)
def test_unusual_database_urls_are_read(monkeypatch, url, part, value):
    monkeypatch.setenv("DATABASE_URL", url)

    assert environment.database(threads=1)[part] == value


@pytest.mark.parametrize("command", ["serve", "doctor", "verify_record"])
def test_a_command_prints_the_name_and_no_value(tmp_path, command):
    done = Server(tmp_path, EMAIL_URL=f"smtp://user:{SECRET}/x@127.0.0.1").run(command)

    printed = done.stdout + done.stderr
    assert done.returncode == 1 and "EMAIL_URL" in printed and SECRET not in printed and "Traceback" not in printed


def test_a_malformed_proxy_is_logged_by_name_alone(monkeypatch, caplog):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HTTPS_PROXY", f"http://user:{SECRET}/x@127.0.0.1")

    with Receiver() as receiver, pytest.raises(Failure):
        http.request("POST", f"https://127.0.0.1:{receiver.port}/", from_settings=True)

    assert "HTTPS_PROXY" in caplog.text and SECRET not in caplog.text


@pytest.mark.parametrize(("scheme", "port"), [("smtp", 25), ("smtp+tls", 587), ("smtp+ssl", 465)])
def test_mail_has_its_schemes_usual_port(monkeypatch, scheme, port):
    """RFC 8314, 3.3."""
    monkeypatch.setenv("EMAIL_URL", f"{scheme}://user:password@mail.invalid")
    assert environment.email()["EMAIL_PORT"] == port


def test_mail_goes_through_a_providers_api(tmp_path):
    """Mailgun's POST /v3/{domain}/messages, by Anymail."""
    with Receiver(lambda request: (200, {}, b'{"id": "<1@acme.example>", "message": "Queued. Thank you."}')) as mailgun:
        url = f"anymail://mailgun?api_key=made-up&sender_domain=acme.example&api_url=http://127.0.0.1:{mailgun.port}/v3"
        send = "from accounts.mail import send_email; send_email('ada@example.com', 'Hello', 'Hi')"
        Server(tmp_path, EMAIL_URL=url).migrated().command("shell", "-c", send)
    assert [each.path for each in mailgun.received] == ["/v3/acme.example/messages"]


def test_old_names_of_time_zones_need_none_of_the_systems():
    code = "import zoneinfo; zoneinfo.reset_tzpath([]); print(zoneinfo.ZoneInfo('Asia/Calcutta'))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "Asia/Calcutta\n"
