"""`switchboard doctor`, against real servers on loopback: healthy, and with each part broken."""

import contextlib
import ipaddress
import re
import shutil
import socket
import sqlite3
import ssl
import subprocess
import threading
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psycopg
import pytest
import redis
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from config.doctor import findings
from config.doctor.site import judge_url
from tests.support.in_process import eventually
from tests.support.processes import SWITCHBOARD, Process, Server, free_port, require
from tests.support.services import services

PASSWORD = "made-up-password"
KEY = "made-up-key-" * 5


class Report:
    """Runs the doctor with a server's settings. It is always given the port, so that it never tries 8000."""

    def __init__(self, server, *arguments, **changes):
        command = [SWITCHBOARD, "doctor", "--port", str(server.port), *arguments]
        done = subprocess.run(command, env=server.environment | changes, capture_output=True, text=True, timeout=90)
        self.text = done.stdout
        self.lines = re.findall(r"^(ok|warning|failure) +(.{16})(.*(?:\n +.*)*)", self.text, re.MULTILINE)
        assert self.lines and done.stderr == "", done.stderr
        assert done.returncode == (1 if self.topics("failure") else 0)
        assert "made-up" not in self.text

    def topics(self, level):
        return {topic.strip() for found, topic, _ in self.lines if found == level}

    def says(self, level, topic, *words):
        said = " ".join(text for found, about, text in self.lines if (found, about.strip()) == (level, topic))
        assert said and all(word in said for word in words), self.text


def write_certificate(folder, days_left=60):
    key, name, now = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=t"), datetime.now(UTC)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(80), now + timedelta(days_left))
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    (folder / "fullchain.pem").write_bytes(certificate.public_bytes(pem))
    (folder / "privkey.pem").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    return {"SSL_CERT_FILE": str(folder / "fullchain.pem")}


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("local")) as server:
        yield server


@pytest.fixture(scope="module")
def public(tmp_path_factory):
    url = f"https://127.0.0.1:{free_port()}"
    with Server(tmp_path_factory.mktemp("public"), SWITCHBOARD_SITE_URL=url) as server:
        yield server


def behind_nginx(server, folder, edits=(), days_left=60, trusted=True):
    """The report through the shipped configuration, after some edits to it."""
    port = int(server.environment["SWITCHBOARD_SITE_URL"].rpartition(":")[2])
    trust = write_certificate(folder, days_left)
    text = (Path(__file__).parents[2] / "deploy/nginx.conf").read_text()
    for old, new in [
        ("server server-2:8000 resolve;", ""),
        ("server-1:8000 resolve", f"127.0.0.1:{server.port}"),
        ("listen 80", f"listen 127.0.0.1:{free_port()}"),
        ("listen 443", f"listen 127.0.0.1:{port}"),
        ("/etc/nginx/tls", str(folder)),
        ("/var/log/nginx", str(folder)),
        *edits,
    ]:
        assert old in text
        text = text.replace(old, new)
    scratch = "".join(f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/pid; events {{}} http {{ {scratch}\n{text}\n}}"
    )
    command = [require("nginx", also_in=["/usr/sbin"]), "-e", "stderr", "-c", folder / "nginx.conf"]
    nginx = Process(command, folder / "nginx.log").start()
    try:
        eventually((folder / "pid").exists)
        return Report(server, **(trust if trusted else {}))
    finally:
        nginx.kill()
        (folder / "pid").unlink(missing_ok=True)


def test_the_default_set_up_is_healthy(local):
    report = Report(local, HTTP_PROXY=f"http://127.0.0.1:{free_port()}", NO_PROXY="", no_proxy="")

    assert report.text.endswith("No problems found.\n"), report.text
    assert {"Database", "Server", "Host header", "MCP", "WebSocket", "Sign-in", "Worker"} <= report.topics("ok")
    assert (local.data / "secret_key").read_text() not in report.text


def test_before_the_first_start_it_says_to_serve_and_creates_nothing(tmp_path):
    report = Report(Server(tmp_path))

    report.says("failure", "Server", "Nothing answers", "switchboard serve")
    assert report.topics("warning") == {"Secret key", "Database", "Not checked"}
    assert list(tmp_path.iterdir()) == []


def test_every_refused_setting_is_named_at_once(tmp_path):
    bad = {
        "SWITCHBOARD_SITE_URL": "127.0.0.1/calls",
        "SWITCHBOARD_SIGNUP": "closed",
        "SWITCHBOARD_PROXIES": "many",
        "DATABASE_URL": f"postgres://user:{PASSWORD}/x@127.0.0.1/name",
        "REDIS_URL": f"redis://:{PASSWORD}#x@127.0.0.1",
        "EMAIL_URL": f"imap://user:{PASSWORD}@127.0.0.1",
    }

    Report(Server(tmp_path, **bad)).says("failure", "Settings", *bad)

    assert list(tmp_path.iterdir()) == []


def test_another_installation_is_not_taken_for_this_one(local, tmp_path):
    report = Report(local, SWITCHBOARD_SECRET_KEY=PASSWORD)

    report.says("failure", "Server", "another secret key")
    report.says("warning", "Secret key", "short")
    refused = local.http.get("/healthz", headers={"switchboard-doctor": "a.guess"})
    assert refused.status_code == 403 and list(refused.json()) == ["error"]


def test_a_site_url_that_the_server_lacks_or_that_has_no_tls(local):
    Report(local, SWITCHBOARD_SITE_URL=local.url).says("failure", "Server", "runs without SWITCHBOARD_SITE_URL")
    Report(local, SWITCHBOARD_SITE_URL=f"https://127.0.0.1:{local.port}").says("failure", "Server", "TLS proxy")


@pytest.mark.parametrize(
    "url, level",
    [
        ("http://calls.example.com", "failure"),
        ("http://192.168.1.4:8000", "warning"),
        ("http://calls.internal", "warning"),
        ("http://localhost:8000", "ok"),
        ("https://calls.example.com", "ok"),
    ],
)
def test_a_public_site_needs_https(url, level):
    """Not through the command, which would go on to contact these."""
    assert judge_url(url, is_set=True).level == level


def test_a_stopped_installation_with_old_or_damaged_data_is_left_as_it_is(local, tmp_path):
    stopped = Server(tmp_path)
    stopped.data.mkdir()
    file = stopped.data / "switchboard.sqlite3"
    with (
        contextlib.closing(sqlite3.connect(local.data / file.name)) as source,
        contextlib.closing(sqlite3.connect(file, isolation_level=None)) as copy,
    ):
        source.backup(copy)
        copy.execute("DELETE FROM django_migrations WHERE app = 'sessions'")
    before = file.read_bytes()

    report = Report(stopped)

    report.says("failure", "Database", "sessions.0001_initial", "switchboard serve")
    report.says("failure", "Secret key", "Restore")
    assert list(stopped.data.iterdir()) == [file] and file.read_bytes() == before
    file.write_text("Not a database. " * 100)
    Report(stopped).says("failure", "Database", "not a database", "SWITCHBOARD_DATA_DIR")
    shutil.rmtree(stopped.data)
    stopped.data.touch()
    Report(stopped).says("failure", "Database", "cannot be written", "SWITCHBOARD_DATA_DIR")


def test_the_shipped_proxy_is_healthy(public, tmp_path):
    report = behind_nginx(public, tmp_path)

    assert not report.topics("failure") and report.topics("warning") == {"Mail"}, report.text
    report.says("ok", "Client address", "127.0.0.1", "X-Forwarded-For")
    report.says("ok", "Certificate", "valid until")


def test_a_proxy_that_loses_headers(public, tmp_path):
    edits = [
        ("Host $http_host", "Host localhost"),
        ("X-Forwarded-For $proxy_add_x_forwarded_for", "X-Forwarded-Proto http"),
        ("Upgrade $http_upgrade", 'Authorization ""'),
        ("proxy_buffering off", "proxy_hide_header WWW-Authenticate"),
    ]

    report = behind_nginx(public, tmp_path, edits, days_left=3)

    report.says("failure", "Host header", "sees localhost", "$http_host")
    report.says("warning", "Scheme", "X-Forwarded-Proto is http")
    report.says("warning", "Client address", "$proxy_add_x_forwarded_for")
    report.says("failure", "MCP", "Authorization")
    report.says("failure", "WebSocket", "Upgrade")
    report.says("failure", "Sign-in", "WWW-Authenticate")
    report.says("warning", "Certificate", "Renew")


def test_a_proxy_that_answers_for_the_server(public, tmp_path):
    routes = """
        location = /mcp { return 307 /mcp/?token=made-up; }
        location /.well-known/ { return 404; }
        location = /.well-known/oauth-authorization-server {
            default_type application/json; return 200 '{"issuer": "http://localhost"}';
        }
        location / {"""
    edits = [("location / {", routes), ("$proxy_add_x_forwarded_for", '"$remote_addr, 127.0.0.1"')]

    report = behind_nginx(public, tmp_path, edits)

    report.says("failure", "MCP", "a redirect to https://127.0.0.1", "/mcp/")
    report.says("failure", "Sign-in", "in place of 401", "HTTP 404", "issuer as http://localhost")
    report.says("warning", "Client address", "SWITCHBOARD_PROXIES=2")


def test_a_proxy_that_leads_nowhere_or_is_not_trusted(public, tmp_path):
    nowhere = [(f"127.0.0.1:{public.port}", f"127.0.0.1:{free_port()}")]
    another_site = [("proxy_pass http://switchboard", "return 200 hello")]

    behind_nginx(public, tmp_path, nowhere).says("failure", "Server", "HTTP 502", "proxy_pass")
    behind_nginx(public, tmp_path, another_site).says("failure", "Server", "not as Switchboard", "SWITCHBOARD_SITE_URL")
    behind_nginx(public, tmp_path, trusted=False).says("failure", "Certificate", "self", "SSL_CERT_FILE")
    behind_nginx(public, tmp_path, days_left=-1).says("failure", "Certificate", "expired")


def test_postgresql_redis_and_the_worker(tmp_path):
    with services("-c", "fsync=off") as (postgres, cache), contextlib.ExitStack() as running:
        database = postgres.new_database().replace("@", f":{PASSWORD}@")
        shared = {"DATABASE_URL": database, "REDIS_URL": cache.url, "SWITCHBOARD_SECRET_KEY": KEY}
        server = Server(tmp_path, **shared, SWITCHBOARD_SITE_URL=f"https://127.0.0.1:{free_port()}")
        server.environment["SWITCHBOARD_PROXIES"] = "2"

        report = Report(server)
        report.says("warning", "Database", "no tables")
        report.says("failure", "Worker", "switchboard worker")
        with psycopg.connect(database) as connection, redis.Redis.from_url(cache.url) as client:
            assert not connection.execute("SELECT 1 FROM pg_tables WHERE schemaname = 'public'").fetchall()
            assert client.keys() == []

        running.enter_context(server)
        worker = Process([SWITCHBOARD, "worker"], tmp_path / "worker.log", env=server.environment).start()
        running.callback(worker.kill)
        eventually(lambda: server.http.get("/healthz").json()["sweeps"] == "ok", 60)
        report = behind_nginx(server, tmp_path)
        assert {"Database", "Redis", "Worker", "Sign-in"} <= report.topics("ok"), report.text
        assert report.topics("failure") == {"Client address"}
        report.says("failure", "Client address", "SWITCHBOARD_PROXIES=1")

        read_only = f"{database}?options=-c%20default_transaction_read_only%3Don"
        report = Report(server, DATABASE_URL=read_only, REDIS_URL=cache.url.replace("//", f"//user:{PASSWORD}@"))
        report.says("failure", "Database", "cannot be written", "DATABASE_URL")
        report.says("failure", "Redis", "REDIS_URL")

        cache.kill()
        eventually(lambda: server.http.get("/healthz").json()["redis"] == "down")
        report = behind_nginx(server, tmp_path)
        report.says("failure", "Server", "cannot reach Redis")
        report.says("warning", "Not checked", "worker")


def test_services_that_never_answer_do_not_hang_it(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        schemes = {"DATABASE_URL": "postgres", "REDIS_URL": "redis", "EMAIL_URL": "smtp"}
        urls = {name: f"{scheme}://user:{PASSWORD}@{address}/0" for name, scheme in schemes.items()}

        report = Report(Server(tmp_path, **urls, SWITCHBOARD_SECRET_KEY=KEY, SWITCHBOARD_SITE_URL=f"http://{address}"))

    assert report.topics("failure") == {"Database", "Redis", "Server", "Mail"}
    assert "The check stopped" not in report.text


def test_a_check_that_no_timeout_covers_is_abandoned(monkeypatch):
    monkeypatch.setattr(findings, "CHECK_SECONDS", 0.05)
    released = threading.Event()

    [finding] = findings.bounded("Redis", "REDIS_URL", iter(released.wait, True))

    released.set()
    assert finding.level == "failure" and "REDIS_URL" in finding.advice


def test_mail_signs_in_and_sends_only_when_asked(local, tmp_path):
    received, trust, port = [], write_certificate(tmp_path), free_port()

    class Inbox:
        async def handle_DATA(self, server, session, envelope):
            received.append(envelope.rcpt_tos)
            return "250 OK"

    def authenticate(server, session, envelope, mechanism, given):
        return AuthResult(success=given.password == PASSWORD.encode(), handled=False)

    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(tmp_path / "fullchain.pem", tmp_path / "privkey.pem")
    mail = Controller(Inbox(), hostname="127.0.0.1", port=port, tls_context=tls, authenticator=authenticate)
    url = f"smtp+tls://user:{PASSWORD}@127.0.0.1:{port}"
    mail.start()
    try:
        Report(local, EMAIL_URL=url, **trust).says("ok", "Mail", "Signed in")
        Report(local, EMAIL_URL=url.replace("@", "2@"), **trust).says(
            "failure", "Mail", "refused the user", "EMAIL_URL"
        )
        Report(local, EMAIL_URL=url).says("failure", "Mail", "not trusted")
        assert received == []

        Report(local, "--send-to", "maya@example.com", EMAIL_URL=url, **trust).says("ok", "Mail", "accepted")
        assert received == [["maya@example.com"]]
    finally:
        mail.stop()
