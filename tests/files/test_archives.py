"""What is inside an archive is inspected, and one that cannot be opened does not go to an outsider unasked."""

import gzip
import io
import random
import zipfile

import openpyxl
import pytest

from tests.support.archives import PACKINGS, docx, encrypted_zip, nested, tarred, zipped
from tests.support.credentials import KEYS, fill

KEY = fill(KEYS["GitHub classic"], random.Random(1))
LOG = f"starting\nusing {KEY}\n".encode()


def workbook(*row):
    book = openpyxl.Workbook()
    book.active.append(row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def send(agent, name, content, text="Here", **arguments):
    return agent.say(text, files=[agent.upload(name, content)], **arguments)


def redact(owner):
    return owner.request("POST", f"prompts/{owner.prompts()[0]['id']}/decide/", {"decision": "redact"})


def test_a_key_anywhere_in_an_archive_holds_its_line_and_cannot_be_redacted(maya, caller, callee, call):
    archives = {f"logs.{kind}": pack(LOG) for kind, pack in PACKINGS.items()} | {
        "split.docx": docx("Use ", KEY[:9], KEY[9:], " for now"),
        "keys.xlsx": workbook("GitHub", KEY),
        "in a name.zip": zipped({f"{KEY}.txt": b"Hello"}),
        "in a name.tar": tarred({f"{KEY}.txt": b"Hello"}),
        "after the end.tar": tarred({"a": b"Hello"}) + LOG,
        "after the end.zip": zipped({"a": b"Hello"}) + LOG,
        "after a program.exe": b"MZ" + bytes(100) + zipped({"a": LOG}),
        "cut short.gz": gzip.compress(LOG + random.Random(1).randbytes(9000))[:-100],
    }

    for name, content in archives.items():
        findings = send(caller, name, content).get("findings", [])
        assert ("a GitHub token", name) in [(each["kind"], each["where"]) for each in findings], name

    page = maya.pages.text("/")
    assert "logs/app.log" in page and "Redact and send" not in page and KEY not in page
    assert redact(maya).status_code == 400 and callee.items() == []


def test_a_clean_file_is_marked_only_if_its_content_is_compressed(caller, callee, call):
    noise = random.Random(1).randbytes(2_000_000)
    read = [*(pack(b"Hello\n") for pack in PACKINGS.values()), docx("Hello"), workbook("Total", 12), b"\0\1\2ab" * 900]
    unread = [noise, b"%PDF-1.7\n", zipped({"photo": noise[:9000]})]

    for content in read + unread:
        assert send(caller, "file", content)["status"] == "delivered"

    marks = [item["data"]["files"][0]["inspected"] for item in callee.items()]
    assert marks == [True] * len(read) + [False] * len(unread)


@pytest.mark.parametrize(
    "make",
    [
        encrypted_zip,
        lambda: gzip.compress(b"a" * 17 * 2**20),
        lambda: nested(b"Hello", 6),
        lambda: zipped({str(n): b"" for n in range(5_001)}),
        lambda: zipped({"a": b"Hello"}, zipfile.ZIP_LZMA),
        lambda: zipped({"a": b"Hello"})[:40],
    ],
    ids=["encrypted", "bomb", "deep", "many", "other method", "damaged"],
)
def test_an_archive_that_cannot_be_opened_is_held_for_an_outsider_only(maya, caller, callee, peer, call, make):
    file = caller.upload("data.zip", make())

    to_colleague = caller.say("Here", files=[file], call_id=caller.calls(peer))
    to_outsider = caller.say("Here", files=[file], call_id=call)

    assert (to_colleague["status"], to_outsider["status"]) == ("delivered", "held")
    assert "encrypted, damaged or too large" in maya.pages.text("/") and redact(maya).status_code == 400
    maya.decide("allow")
    assert callee.items()[0]["data"]["files"][0]["inspected"] is False


def test_a_switchboard_token_is_refused_in_an_archive_and_in_colour(site, caller, call):
    coloured = f"{caller.token[:9]}\x1b[31m{caller.token[9:]}"

    for content in (PACKINGS["tar.gz"](caller.token.encode()), zipped({caller.token: b""}), coloured.encode("utf-16")):
        refused = site.http.put(caller.file(name="a")["upload_url"], content=content)
        assert refused.json()["error"]["code"] == "secret_in_line"
    assert caller.refused("talk", text=coloured)["code"] == "secret_in_line"


def test_a_line_is_not_redacted_while_an_archive_on_it_has_a_copy(maya, caller, callee, call):
    send(caller, "notes.zip", zipped({"notes.txt": b"Type hunter2x there"}), "DB_PASSWORD=hunter2x")
    assert redact(maya).status_code == 400
    page = maya.pages.text("/")
    assert "notes.txt" in page and "Redact and send" not in page
    maya.decide("deny")

    send(caller, "notes.zip", clean := zipped({"notes.txt": b"Nothing"}), "DB_PASSWORD=hunter2x")
    maya.decide("redact")
    assert callee.download(callee.items()[0]["data"]["files"][0]["id"]) == clean
