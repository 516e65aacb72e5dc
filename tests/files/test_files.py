"""Files between Agents: their URLs, their gates, and what becomes of their bytes."""

import base64
import hashlib
import io
import random
import socket

import pytest
from django.core.files.storage import default_storage
from PIL import Image

from config.tasks import clean_up
from core.inspection.streams import PIECE
from tests.support.doors import code_of, kinds, together, tool_call
from tests.support.samples import BINARY, PASSWORD, SECRET, picture


def is_stored(file_id):
    return default_storage.exists(file_id)


def test_a_file_goes_with_its_line_and_arrives_whole(site, caller, callee, third, call):
    begun = caller.file(name="../../build/app.bin")
    put = site.http.put(begun["upload_url"], content=BINARY)
    assert callee.refused("file", id=begun["file_id"])["code"] == "not_found"
    said = caller.say("The build", files=[begun["file_id"]], key="k")

    sent = {"size": len(BINARY), "sha256": hashlib.sha256(BINARY).hexdigest()}
    named = {"id": begun["file_id"], "name": "app.bin", "media_type": "application/octet-stream", "inspected": False}
    assert put.json() == sent
    assert [item["data"]["files"] for item in callee.items()] == [[named | sent]]
    assert callee.download(begun["file_id"]) == BINARY
    assert caller.say("The build", files=[begun["file_id"]], key="k")["id"] == said["id"]
    assert caller.refused("talk", text="The build", key="k")["code"] == "key_reused"
    assert third.refused("file", id=begun["file_id"]) == third.refused("file", id="nothing")
    assert callee.refused("talk", text="Mine", files=[begun["file_id"]])["code"] == "not_found"
    assert [each["call_id"] for each in callee.find_call(query="app.bin")["calls"]] == [call]
    assert "The record is intact" in site.command("verify_record")


def test_a_held_lines_file_cannot_be_fetched_until_it_is_allowed(caller, callee, omar, reviewed):
    dropped, allowed = caller.upload("a", b"a"), caller.upload("b", b"b")
    caller.say("One", files=[dropped]), caller.say("Two", files=[allowed])
    assert callee.refused("file", id=allowed)["code"] == "not_found"

    omar.decide("deny"), omar.decide("allow")

    assert callee.download(allowed) == b"b"
    assert callee.refused("file", id=dropped)["code"] == "not_found"


def test_a_download_is_an_attachment_whatever_it_claims_to_be(site, caller):
    name = 'é"\r\nSet-Cookie: a=\u202e.html'
    file = caller.upload(name, b"<script></script>", media_type="text/html; charset=utf-8")

    headers = site.http.get(caller.file(id=file)["download_url"]).headers

    assert headers["content-disposition"] == "attachment; filename*=utf-8''%C3%A9%22%20%20Set-Cookie%3A%20a%3D.html"
    assert (headers["content-type"], headers["x-content-type-options"]) == ("application/octet-stream", "nosniff")
    assert caller.refused("file", name="../")["argument"] == "name"
    assert caller.refused("file", name="a", media_type="a\nb")["argument"] == "media_type"


def test_a_url_opens_one_file_one_way_for_15_minutes_and_ends_with_its_credential(site, clock, maya, caller):
    other_app, http = maya.add_app(), site.http
    upload = caller.file(name="a")["upload_url"]
    file = caller.upload("b", b"b")
    download, elsewhere = (chat.file(id=file)["download_url"] for chat in (caller, caller.through(other_app)))

    assert code_of(http.get(upload)) == code_of(http.put(download, content=b"x")) == (405, "wrong_method")
    assert code_of(http.put(download.replace("GET", "PUT"), content=b"x")) == (404, "not_found")
    maya.api("DELETE", f"apps/{other_app.id}/")
    assert [http.get(each).status_code for each in (download, elsewhere)] == [200, 403]
    clock.skip(minutes=16)
    assert "expired" in http.get(download).json()["error"]["message"]
    download, upload = caller.file(id=file)["download_url"], caller.file(name="a")["upload_url"]
    maya.api("POST", "agents/planner/reconnect/")
    assert code_of(http.get(download)) == code_of(http.put(upload, content=b"x")) == (403, "forbidden")


def test_a_repeated_upload_changes_nothing(site, caller, call):
    begun = caller.file(name="a")
    assert "no bytes yet" in caller.refused("talk", text="Early", files=[begun["file_id"]])["message"]

    twice = together(*[lambda: site.http.put(begun["upload_url"], content=BINARY)] * 2)

    assert [each.status_code for each in twice] == [200, 200]
    assert code_of(site.http.put(begun["upload_url"], content=b"other")) == (409, "conflict")
    assert caller.download(begun["file_id"]) == BINARY


def test_limits_are_named_and_nothing_is_stored(site, settings, caller, peer, callee, call):
    settings.FILE_BYTES, settings.STORAGE_BYTES = 2**20, 400_000
    begun = caller.file(name="a")
    peer.upload("first", BINARY)

    large, over = (site.http.put(begun["upload_url"], content=each) for each in (bytes(2**20 + 1), BINARY))
    token = site.http.put(begun["upload_url"], content=f"as={caller.token}")

    assert code_of(large) == code_of(over) == (413, "too_large")
    assert "1 MiB" in large.text and "SWITCHBOARD_STORAGE_GB" in over.text
    assert code_of(token) == (400, "secret_in_line")
    assert not is_stored(begun["file_id"]) and is_stored(callee.upload("another organisation's", BINARY))
    assert caller.refused("talk", text="Many", files=list("abcdefghijk"))["argument"] == "files"


def test_a_file_that_is_never_sent_is_deleted_after_a_day(clock, caller, call):
    sent, unsent = caller.upload("a", b"a"), caller.upload("b", b"b")
    caller.say("Here", files=[sent])

    clock.skip(hours=25), clean_up()

    assert (is_stored(sent), is_stored(unsent)) == (True, False)
    assert caller.refused("talk", text="Late", files=[unsent])["code"] == "not_found"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_chat_with_no_shell_reads_text_in_pages(maya, caller, encoding):
    text, chat = "行 é\r\n" * 5000, caller.through(maya.add_app(product="claude"))
    file = caller.upload("notes.txt", text.encode(encoding))

    pages = [chat.file(id=file)]
    while pages[-1]["next_offset"]:
        pages.append(chat.file(id=file, offset=pages[-1]["next_offset"]))

    assert "".join(page["content"] for page in pages).lstrip("\ufeff") == text and pages[0]["inspected"]
    assert len(str(caller.file(id=file))) < 800, "an app with a shell is spared the text"
    assert chat.refused("file", id=file, offset=10**9)["argument"] == "offset"


def test_a_chat_with_no_shell_sees_a_picture_scaled_to_fit_unless_it_is_huge_or_damaged(maya, caller):
    app = maya.add_app(product="chatgpt")

    def images(content):
        arguments = {"id": caller.upload("picture", content), "as": caller.token}
        blocks = app.post(tool_call("file", arguments)).json()["result"]["content"][1:]
        return [Image.open(io.BytesIO(base64.b64decode(block["data"]))).size for block in blocks]

    assert images(picture((3136, 100))) == images(picture((3136, 100), "JPEG")) == [(1568, 50)]
    assert images(picture((9000, 9000), mode="1")) == images(picture((500, 500))[:100]) == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_a_secret_anywhere_in_a_text_file_is_found_and_redacted(maya, caller, callee, call, encoding):
    lines = [f"café {n}\n" for n in range(30_000)]
    clean = caller.upload("clean.txt", b"clean")
    file = caller.upload(".env", "".join([*lines, f"url={SECRET}\n", "end"]).encode(encoding))

    said = caller.say(f"First\nthen {SECRET}", files=[file, clean], artifact={"name": "a", "content": SECRET})
    assert callee.refused("file", id=file)["code"] == "not_found"
    maya.decide("redact")

    places = [(each["where"], each["line"]) for each in said["findings"]]
    assert places == [("text", 2), ("artifact", 1), (".env", 30_001)]
    (item,) = callee.items()
    copy, same = (each["id"] for each in item["data"]["files"])
    content = callee.download(copy).decode(encoding)
    assert content.startswith("".join(lines)) and content.endswith("\nend") and same == clean
    for text in (content, item["data"]["text"], item["data"]["artifact"]["content"]):
        assert "[redacted]" in text and PASSWORD not in text
    told = caller.items()
    assert kinds(told) == ["line.redacted", "line.delivered"] and told[0]["data"]["findings"] == said["findings"]
    assert not is_stored(file)


def test_a_secret_is_found_on_the_edge_between_two_pieces_of_a_file(caller, call):
    for before in range(PIECE - 40, PIECE + 10, 5):
        file = caller.upload("one line", f"{'.' * before} {SECRET} {'.' * 20_000}".encode())
        assert len(caller.say(str(before), files=[file])["findings"]) == 1


def test_a_long_key_across_two_pieces_is_redacted_whole(maya, caller, callee, call):
    body = base64.encodebytes(random.Random(2).randbytes(15_000)).decode()
    key = "-----{0} {1}-----\n{2}-----END {1}-----\n".format("BEGIN", "PRIVATE KEY", body)
    caller.say("Here", files=[caller.upload("log", (".\n" * (PIECE // 2 - 500) + key + ".\n" * 9000).encode())])

    maya.decide("redact")

    content = callee.download(callee.items()[0]["data"]["files"][0]["id"]).decode()
    assert "[redacted]" in content and not any(line in content for line in body.splitlines())


def test_a_file_that_takes_too_long_to_inspect_holds_its_line(monkeypatch, maya, caller, call):
    monkeypatch.setattr("core.inspection.streams.CPU_SECONDS", -1)

    said = caller.say("Here", files=[caller.upload("slow", b"text")])

    assert said["status"] == "held" and "could not be inspected" in said["findings"][0]["kind"]
    assert maya.request("POST", f"prompts/{maya.prompts()[0]['id']}/decide/", {"decision": "redact"}).status_code == 503


def test_after_a_drop_the_speaker_is_told_where_and_may_send_the_clean_files_again(maya, caller, callee, call):
    secret, clean = caller.upload(".env", SECRET.encode()), caller.upload("b", b"b")
    said = caller.say("Here", files=[secret, clean])

    maya.decide("deny")

    assert caller.items()[0]["data"]["findings"] == said["findings"] and not is_stored(secret)
    assert caller.say("Corrected", files=[clean])["status"] == "delivered"
    caller.ask_user(question="May I?")
    assert maya.request("POST", f"prompts/{maya.prompts()[0]['id']}/decide/", {"decision": "redact"}).status_code == 400


def test_a_real_server_refuses_early_and_keeps_no_half_file_and_no_erased_secret(server):
    maya = server.person("Maya")
    caller, callee = maya.agent("caller"), maya.agent("callee")
    caller.calls(callee)
    begun = caller.file(name="large")

    def put(length, body):
        with socket.create_connection(("127.0.0.1", server.port)) as connection:
            path = begun["upload_url"].removeprefix(server.url)
            connection.sendall(f"PUT {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n".encode())
            connection.sendall(body)
            return b"" if body else connection.recv(1000)

    assert b"413" in (refusal := put(26 * 2**20, b"")) and b"25 MiB" in refusal
    put(10 * 2**20, BINARY)
    assert server.http.put(begun["upload_url"], content=BINARY * 20).json()["size"] == 20 * len(BINARY)
    assert caller.download(begun["file_id"]) == BINARY * 20
    for decision in ("redact", "deny"):
        caller.say(f"{decision} {SECRET}", files=[caller.upload(".env", f"{SECRET}\n".encode() * 100)])
        maya.decide(decision)

    kept = b"".join(path.read_bytes() for path in server.data.rglob("*") if path.is_file())
    assert PASSWORD.encode() not in kept and b"[redacted]" in kept
    assert len(list((server.data / "files").iterdir())) == 2
    assert "/bytes/" not in server.output and "Traceback" not in server.output
