"""`switchboard serve` and `add_person`, as real processes."""

import contextlib
import shutil
import signal
import socket
import sqlite3
from http.client import HTTPConnection
from pathlib import Path

import httpx2
import pytest

from core.database import SLOW_THREADS
from tests.support.doors import App, in_background, texts, together
from tests.support.in_process import eventually
from tests.support.processes import Server


def open_call(server):
    caller, callee = server.person("Maya").agent("planner"), server.person("Omar").agent("builder")
    caller.calls(callee)
    return caller, callee


def test_after_a_kill_tokens_work_and_unread_lines_wait(server):
    caller, callee = open_call(server)
    caller.say("Before the crash")

    server.kill()
    server.up()

    assert callee.whoami()["address"] == callee.address
    assert [(item["state"], item["data"]["text"]) for item in callee.items()] == [("new", "Before the crash")]
    assert caller.owner.get("me/")["name"] == "Maya"


def test_ctrl_c_answers_parked_listens_and_stops_cleanly(server):
    chat = server.person("Maya").agent("planner")
    listening = in_background(chat.listen)
    eventually(lambda: chat.owner.get("agents/planner/")["answers"] == "listening")

    assert server.stop(signal.SIGINT) == 0

    assert listening.result(5)["listen"]["state"] == "listening"
    assert server.output.splitlines() == [
        f"Switchboard is ready. Sign up at {server.url}/accounts/signup/",
        "Switchboard has stopped.",
    ]


def test_it_stops_while_pages_keep_coming(server):
    served = []

    def reload(browser):
        with contextlib.suppress(httpx2.TransportError):
            while True:
                served.append(browser.get("/accounts/login/").status_code)

    browsers = [in_background(reload, server.new_client()) for _ in range(8)]
    eventually(lambda: len(served) > 16)

    assert server.stop() == 0
    assert [each.result(30) for each in browsers] and set(served) == {200}


def test_a_stopping_server_frees_its_port_before_its_last_request_ends(server):
    headers = {"Authorization": f"Bearer {server.person('Maya').api_token}", "Content-Type": "application/json"}
    client = HTTPConnection("127.0.0.1", server.port, timeout=30)

    def is_free():
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", server.port)):
            return True

    with contextlib.closing(sqlite3.connect(next(server.data.glob("*.sqlite3")))) as database:
        database.execute("BEGIN IMMEDIATE")
        client.request("PATCH", "/api/v1/me/", '{"name": "Maya L."}', headers)
        server.http.get("/accounts/login/")  # by its answer, the server has read the earlier request
        server.process.terminate()
        eventually(is_free)

    with contextlib.closing(client):
        assert client.getresponse().status == 200 and server.process.wait(30) == 0


def test_a_client_that_went_away_is_handed_nothing(tmp_path):
    with Server(tmp_path, SWITCHBOARD_METRICS_TOKEN="metrics") as server:
        caller, callee = open_call(server)
        impatient = App(Server(tmp_path), callee.app.token)
        impatient.site.http = server.new_client()
        impatient.site.http.timeout = 1
        with pytest.raises(Exception, match="timed out"):
            callee.through(impatient).listen()
        eventually(lambda: server.waiting() == (0, 0))

        caller.say("Anyone there?")

        assert [item["state"] for item in callee.items()] == ["new"]


def test_no_token_reaches_the_output_or_the_data_folder(server):
    owner = server.person("Maya")
    app = owner.add_app()
    attempt = app.attempt()
    first = app.call("connect", attempt=attempt, intent="new", name="planner")["token"]
    new = owner.api("POST", "agents/planner/reconnect/")
    tokens = [owner.api_token, app.token, attempt, first, new["token"], new["url"].split("/")[-2]]

    assert server.http.get(f"/mcp/t/{app.token}/{first}/nowhere").status_code == 404
    assert server.http.get(f"/elsewhere/{app.token}?as={first}").status_code == 404
    assert server.http.post(new["url"], content="{").status_code == 400
    assert server.http.get(f"/{first}", headers={"host": "elsewhere.invalid"}).status_code == 400
    assert app.call("connect", attempt=app.attempt(), intent="new", name=new["token"])["error"]
    chat = app.new_chat("uploader")
    download = chat.file(id=chat.upload("lost", b"lost"))["download_url"]
    tokens.append(download.rpartition("/")[2])
    shutil.rmtree(server.data / "files")
    assert server.http.get(download).status_code == 503  # and a traceback is logged
    with sqlite3.connect(server.data / "switchboard.sqlite3") as database:
        database.execute("ALTER TABLE agents_app RENAME TO broken")
        database.execute("ALTER TABLE accounts_person RENAME TO broken_too")
    assert App(server, None, path=new["url"]).call("check")["error"]["code"] == "unavailable"
    assert server.http.get(f"/invite/{first}/").status_code == 503
    server.stop()

    assert "Traceback" in server.output
    stored = server.output.encode() + b"".join(path.read_bytes() for path in server.data.iterdir())
    assert [token for token in tokens if token[4:].encode() in stored] == []


def test_an_erased_secret_leaves_no_copy_in_the_data_folder(server):
    caller, _ = open_call(server)
    caller.say("postgres://app:hunter2@db/app", artifact={"name": "env", "content": "hunter2 " * 5000})

    caller.owner.decide("deny")

    assert [path.name for path in server.data.iterdir() if b"hunter2" in path.read_bytes()] == []


def only_line(done):
    assert done.returncode != 0
    (line,) = done.stderr.splitlines()
    return line


def test_a_taken_port_gets_one_clear_line(tmp_path):
    server = Server(tmp_path)
    with socket.create_server(("127.0.0.1", server.port)):
        line = only_line(server.run("serve", "--port", str(server.port)))
    assert f"port {server.port}: Address already in use" in line and "--port" in line


@pytest.mark.parametrize(
    "name, value",
    [
        ("SWITCHBOARD_DATA_DIR", "/dev/null/data"),
        ("SWITCHBOARD_SITE_URL", "calls.example.com"),
        ("SWITCHBOARD_SIGNUP", "closed"),
        ("DATABASE_URL", "mysql://localhost/switchboard"),
        ("REDIS_URL", "redis://127.0.0.1:1"),
    ],
)
def test_a_bad_setting_gets_one_line_that_names_it(tmp_path, name, value):
    assert name in only_line(Server(tmp_path, **{name: value}).run("serve", "--port", "0"))


def test_add_person_works_before_the_first_serve_and_refuses_clearly(tmp_path):
    server = Server(tmp_path)
    maya = server.person("Maya")

    def refusal(*arguments, stdin=""):
        return only_line(server.run("add_person", "--name", "Noor", *arguments, stdin=stdin))

    assert "already has an account" in refusal("--email", maya.email.upper(), "--organisation", "Other")
    assert "No organisation has that code" in refusal("--email", "noor@example.com", "--join", "zzzzzzzz")
    assert "not an email address" in refusal("--email", "noor", "--join", maya.code)
    assert "too short" in refusal("--email", "noor@example.com", "--join", maya.code, "--password-stdin", stdin="abc")
    with sqlite3.connect(server.data / "switchboard.sqlite3") as database:
        assert database.execute("SELECT count(*) FROM accounts_organisation").fetchone() == (1,)
    assert (server.data / "secret_key").stat().st_mode & 0o777 == 0o600


def test_50_connect_and_talk_beside_200_listeners_and_no_descriptor_leaks(server):
    def descriptors(ending=""):
        count = 0
        for each in Path(f"/proc/{server.process.pid}/fd").glob("*"):
            with contextlib.suppress(FileNotFoundError):  # it has just closed
                count += str(each.readlink()).endswith(ending)
        return count

    def on_database():
        return descriptors((".sqlite3", ".sqlite3-wal"))

    maya = server.person("Maya")
    app, before, database_before = maya.add_app(), descriptors(), on_database()
    chats = together(*[lambda: app.new_chat("worker", maya)] * 50)
    assert len({chat.address for chat in chats}) == 50
    for one, other in zip(chats[:25], chats[25:], strict=True):
        maya.set(other, auto_answer="my_agents")
        one.ring(other)
    listens = [in_background(chat.listen, since=2, include_handled=True) for chat in chats * 4]

    together(*[lambda c=c: c.say(c.name) for c in chats])

    assert [texts(each.result(60)["items"]) for each in listens] == [[c.name] for c in chats[25:] + chats[:25]] * 4
    server.http.close()
    eventually(lambda: descriptors() - on_database() <= before - database_before + 10)
    # Each thread keeps its connection, and how many threads start depends on timing.
    eventually(lambda: on_database() <= database_before + 2 * SLOW_THREADS + 10)
