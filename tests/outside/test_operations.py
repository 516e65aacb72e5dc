"""Running it for real: backups, metrics, logs, large bodies, a TLS proxy and clean-up."""

import json
import socket
import ssl
import subprocess
from pathlib import Path

import httpx2
import pytest
from playwright.sync_api import expect

from tests.support.doors import App, Chat, tool_call
from tests.support.in_process import eventually
from tests.support.processes import Process, Server, free_port, require


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    settings = {"METRICS_TOKEN": "scrape", "LOG_FORMAT": "json", "LOG_LEVEL": "info"}
    with Server(tmp_path_factory.mktemp("site"), **{f"SWITCHBOARD_{k}": v for k, v in settings.items()}) as server:
        yield server


def test_a_backup_taken_while_serving_can_be_served(site, caller, callee, call, tmp_path):
    caller.say("In the backup")

    site.command("backup", str(tmp_path / "data"))

    assert "No backup was made" in site.run("backup", str(tmp_path / "data")).stderr
    restored = Server(tmp_path)
    try:
        assert Chat(App(restored.up(), callee.app.token), callee.token, callee.connected).hears() == ["In the backup"]
        assert "intact" in restored.command("verify_record")
    finally:
        restored.kill()


def test_metrics_need_their_token_and_logs_are_json_without_tokens(site, caller):
    caller.refused("talk", text="No call")

    assert site.http.get("/metrics").status_code == 401
    scraped = site.http.get("/metrics", headers={"authorization": "Bearer scrape"}).text
    assert 'switchboard_tool_seconds_count{outcome="no_call",tool="switchboard_talk"} 1' in scraped
    assert "switchboard_parked_polls 0" in scraped
    entries = [json.loads(line) for line in site.output.splitlines() if not line.startswith("Switchboard is ready")]
    assert {"tool": "switchboard_talk", "outcome": "no_call"}.items() <= next(
        e for e in entries if e.get("outcome") == "no_call"
    ).items()
    assert "/mcp" in {entry.get("area") for entry in entries} and "sba_" not in site.output


@pytest.mark.parametrize(
    "framing, body",
    [
        (b"Content-Length: 1000000000", b""),
        (b"Transfer-Encoding: chunked", (b"10000\r\n" + b"x" * 0x10000 + b"\r\n") * 33),
    ],
    ids=["declared", "chunked"],
)
def test_a_large_body_gets_413_before_it_has_been_sent(site, framing, body):
    with socket.create_connection(("127.0.0.1", site.port), timeout=10) as connection:
        connection.sendall(b"POST /mcp HTTP/1.1\r\nHost: 127.0.0.1\r\n" + framing + b"\r\n\r\n" + body)

        assert connection.recv(100).startswith(b"HTTP/1.1 413")
    assert site.http.post("/api/v1/apps/", content=b"x" * 3_000_000).json()["error"]["code"] == "too_large"


def test_sockets_are_capped_per_person(maya, tabs):
    page = tabs.signed_in(maya)
    first_word = """() => Promise.all(Array.from({length: 25}, () => new Promise(done => Object.assign(
        new WebSocket(`ws://${location.host}/ws/`), {onmessage: () => done("open"), onclose: (e) => done(e.code)}))))"""

    assert page.evaluate(first_word).count("open") in (19, 20)  # the page's own may be among the 20


def test_the_deploy_check_is_clean_and_a_worker_needs_redis(tmp_path):
    server = Server(tmp_path, SWITCHBOARD_SITE_URL="https://calls.example.com")

    assert "no issues" in server.command("check", "--deploy", "--fail-level", "WARNING")
    assert "No changes" in server.command("makemigrations", "--check", "--dry-run")
    assert "runs these tasks itself" in server.run("worker").stderr


def start_nginx(folder, port, upstream):
    """The shipped configuration, with only its addresses and paths changed."""
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", folder / "privkey.pem"]
    names = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost"]
    subprocess.run([require("openssl"), "req", "-x509", *key, *names, "-out", folder / "fullchain.pem"], check=True)
    shipped = (Path(__file__).parents[2] / "deploy/nginx.conf").read_text()
    for old, new in {
        "server-1:8000 resolve": f"127.0.0.1:{upstream}",
        "server-2:8000 resolve": f"127.0.0.1:{free_port()}",  # down, so that nginx has errors to log
        "listen 80": f"listen 127.0.0.1:{free_port()}",
        "listen 443": f"listen 127.0.0.1:{port}",
        "/etc/nginx/tls": str(folder),
        "/var/log/nginx": str(folder),
    }.items():
        shipped = shipped.replace(old, new)
    scratch = "".join(f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    main = f"daemon off; master_process off; pid {folder}/pid; error_log stderr info; events {{}} http {{ {scratch}"
    (folder / "nginx.conf").write_text(f"{main}\n{shipped}\n}}")
    return Process(
        [require("nginx", also_in=["/usr/sbin"]), "-e", "stderr", "-c", folder / "nginx.conf"], folder / "nginx.log"
    ).start()


def test_behind_the_shipped_nginx_configuration(tmp_path, tabs):
    port = free_port()
    public = f"https://localhost:{port}"
    server = Server(tmp_path, SWITCHBOARD_SITE_URL=public)
    nginx = start_nginx(tmp_path, port, server.port)
    try:
        server.up()
        trust = ssl.create_default_context(cafile=tmp_path / "fullchain.pem")
        trust.verify_flags &= ~ssl.VERIFY_X509_STRICT
        server.url, server.http = public, httpx2.Client(base_url=public, verify=trust, trust_env=False, timeout=150)
        maya = server.person("Maya")
        caller, callee = maya.agent("planner"), maya.agent("builder")
        page = tabs.signed_in(maya, ignore_https_errors=True)

        caller.ring(callee)

        expect(page.get_by_role("heading", name="planner is calling builder")).to_be_visible()
        assert all(cookie["secure"] for cookie in page.context.cookies())
        assert "max-age" in server.http.get("/accounts/login/").headers["strict-transport-security"]
        assert f'"{public}/.well-known/' in server.http.post("/mcp", json={}).headers["www-authenticate"]
        assert server.http.post(caller.app.path, content=b"x" * 3_000_000).status_code == 413
        assert caller.download(caller.upload("largest", largest := bytes(25 * 2**20))) == largest
        upload = caller.file(name="larger")["upload_url"]
        assert "SWITCHBOARD_FILE_MB" in server.http.put(upload, content=largest + b"x").text
        server.kill()
        assert App(server, f"{caller.app.token}/{caller.token}").post(tool_call("check", {})).status_code == 502
        eventually(lambda: "POST /mcp 502" in (tmp_path / "access.log").read_text())
        assert "sba_" not in (logs := (tmp_path / "access.log").read_text() + nginx.output) and "sbt_" not in logs
        assert "PUT /bytes 200" in logs and "/bytes/" not in logs
    finally:
        server.kill(), nginx.kill()
