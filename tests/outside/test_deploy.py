"""The files in deploy/, as Compose and nginx read them. No container is started."""

import contextlib
import json
import shutil
import socket
import socketserver
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx2
import psycopg
import pytest

from config import environment
from tests.support.in_process import eventually
from tests.support.processes import Process, clean_environment, free_port, missing, require

ROOT = Path(__file__).parents[2]
TOOLS = ROOT / ".venv/tools/bin"  # .ci/run puts versions there that are newer than Debian's


def compose_services(folder, key, password):
    shutil.copy(ROOT / "deploy/compose.yaml", folder)
    (folder / ".env").write_text(
        f"SWITCHBOARD_SECRET_KEY={key}\nPOSTGRES_PASSWORD={password}\nSWITCHBOARD_SITE_URL=https://localhost\n"
    )
    command = [require("docker-compose", also_in=[TOOLS]), "config", "--format", "json"]
    printed = subprocess.run(command, cwd=folder, env=clean_environment(), capture_output=True, text=True, check=True)
    return json.loads(printed.stdout.replace("$$", "$"))["services"]  # it prints each $ escaped


def check_env(services):
    variables = clean_environment() | services["check-env"]["environment"]
    return subprocess.run(["sh", ROOT / "deploy/check-env.sh"], env=variables, capture_output=True, text=True)


@pytest.mark.parametrize("typed", ["'abc$def'", "abc$$def"])
def test_a_key_and_a_password_arrive_whole(tmp_path, monkeypatch, typed):
    services = compose_services(tmp_path, typed, password := "a/b@c:d%2F?e#f+=")

    assert check_env(services).returncode == 0
    assert services["postgres"]["environment"]["POSTGRES_PASSWORD"] == password
    for name in ("server-1", "server-2", "worker"):
        variables = services[name]["environment"]
        assert variables["SWITCHBOARD_SECRET_KEY"] == "abc$def"
        assert variables["SWITCHBOARD_FILES_URL"] == "file:///data/files"
        assert [(each["source"], each["target"]) for each in services[name]["volumes"]] == [("files", "/data")]
        for variable in ("DATABASE_URL", "PGPASSWORD"):
            monkeypatch.setenv(variable, variables[variable])
        database = environment.database(2)
        assert (database["HOST"], database["NAME"], database["PASSWORD"]) == ("postgres", "switchboard", "")
        assert {each.keyword: each.val for each in psycopg.pq.Conninfo.get_defaults()}[b"password"] == password.encode()


@pytest.mark.parametrize("typed", ["abc$def", '"abc$def"'])
def test_a_key_that_compose_would_cut_short_stops_the_start(tmp_path, typed):
    services = compose_services(tmp_path, typed, "plain")

    checked = check_env(services)

    assert checked.returncode == 1 and "SWITCHBOARD_SECRET_KEY" in checked.stderr and "single quotes" in checked.stderr
    assert "abc" not in checked.stderr
    assert services["postgres"]["depends_on"]["check-env"]["condition"] == "service_completed_successfully"


def test_git_ignores_the_secrets():
    secrets = ["deploy/.env", "deploy/tls/privkey.pem"]
    ignored = subprocess.run(["git", "check-ignore", *secrets], cwd=ROOT, capture_output=True, text=True)
    assert ignored.stdout.split() == secrets


class Dns(socketserver.BaseRequestHandler):
    """Answers every question with the server's `address`."""

    def handle(self):
        query, sender = self.request
        header = query[:2] + bytes.fromhex("8180 0001 0001 0000 0000")
        answer = bytes.fromhex("c00c 0001 0001 00000001 0004") + socket.inet_aton(self.server.address)
        sender.sendto(header + query[12:] + answer, self.client_address)


class SaysItsAddress(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(self.server.server_address[0].encode())


def test_nginx_follows_a_server_to_its_new_address(tmp_path):
    program = shutil.which("nginx", path=TOOLS) or missing("nginx 1.27.3 or later, in .venv/tools,")
    port, upstream = free_port(), free_port()
    dns = socketserver.UDPServer(("127.0.0.1", 0), Dns)
    dns.address = "127.0.0.2"
    servers = [ThreadingHTTPServer((address, upstream), SaysItsAddress) for address in ("127.0.0.2", "127.0.0.3")]
    scratch = "".join(f"{kind}_temp_path {tmp_path};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    text = (ROOT / "deploy/nginx-main.conf").read_text()
    for old, new in {
        "include /etc/nginx/conf.d/default.conf;": scratch + (ROOT / "deploy/nginx.conf").read_text(),
        "user nginx;": f"user nobody nogroup; daemon off; pid {tmp_path}/pid;",
        "127.0.0.11": f"127.0.0.1:{dns.server_address[1]}",
        ":8000": f":{upstream}",
        "listen 80": f"listen 127.0.0.1:{free_port()}",
        "listen 443 ssl": f"listen 127.0.0.1:{port}",
        "ssl_certificate": "# ssl_certificate",
        "/var/log/nginx": str(tmp_path),
    }.items():
        assert old in text
        text = text.replace(old, new)
    (tmp_path / "nginx.conf").write_text(text)
    nginx = Process([program, "-e", "stderr", "-c", tmp_path / "nginx.conf"], tmp_path / "nginx.log")

    def answered_by():
        assert nginx.process.poll() is None, nginx.output
        with contextlib.suppress(httpx2.TransportError):
            return httpx2.get(f"http://127.0.0.1:{port}/", trust_env=False).text

    with contextlib.ExitStack() as running:
        for server in (dns, *servers):
            threading.Thread(target=running.enter_context(server).serve_forever, daemon=True).start()
            running.callback(server.shutdown)
        running.callback(nginx.start().stop)

        eventually(lambda: answered_by() == "127.0.0.2")
        dns.address = "127.0.0.3"
        eventually(lambda: answered_by() == "127.0.0.3", 30)
