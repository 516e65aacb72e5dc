"""Signing in through an OpenID provider that we did not write."""

import re
import shutil
import subprocess
from pathlib import Path

from tests.support.doors import Pages
from tests.support.in_process import eventually
from tests.support.processes import Process, Server, free_port, require
from tests.support.providers import ADMIN_PAGE

SECRET = "made-up+secret/with:marks"
PROVE = (
    "Domain.objects.create(organisation=Organisation.objects.get(), name='acme.example', proved_at='2026-01-01T00Z')"
)


def through_the_provider(pages, email, **fields):
    page = pages.submit("/accounts/sso/", email=email, **fields)
    while step := re.search(r'name="prompt" value="(\w+)"', page.text):
        page = pages.http.post(page.url, data={"prompt": step[1], "login": email, "password": "any"})
    return page


def test_an_admin_tests_it_and_a_member_signs_in(tmp_path):
    for name in ("package.json", "provider.mjs"):
        shutil.copy(Path(__file__).with_name(name), tmp_path)
    subprocess.run([require("npm"), "install", "--no-audit", "--no-fund", "--loglevel=error"], cwd=tmp_path, check=True)
    with Server(tmp_path, SWITCHBOARD_PRIVATE_HOSTS="127.0.0.1") as server:
        maya, port = server.person("Maya"), free_port()
        server.command("shell", "-c", PROVE)
        arguments = ["provider.mjs", str(port), f"{server.url}/accounts/sso/{maya.code}/callback/", SECRET]
        provider = Process([tmp_path / "node_modules/.bin/node", *arguments], tmp_path / "log", cwd=tmp_path).start()
        try:
            eventually(lambda: "ready" in provider.output, 30)
            fields = {"issuer": f"http://127.0.0.1:{port}", "client_id": "switchboard", "replaces": ""}
            assert (
                "client authentication failed"
                in maya.pages.submit(f"{ADMIN_PAGE}provider/", **fields, secret="no").text
            )
            assert "Test sign-in" in maya.pages.submit(f"{ADMIN_PAGE}provider/", **fields, secret=SECRET).text
            assert "would be signed in" in through_the_provider(maya.pages, "ada@acme.example", test="").text
            assert "ada@acme.example" not in maya.pages.text("/admin/accounts/person/")
            maya.pages.http.cookies.delete("_session")  # the provider's, which would first ask to sign Ada out
            assert "not on a domain" in through_the_provider(maya.pages, "eve@other.example", test="").text
            through_the_provider(ada := Pages(server), "ada@acme.example")
            assert ada.get("/api/v1/me/").json()["email"] == "ada@acme.example"
        finally:
            provider.kill()
