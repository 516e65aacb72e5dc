"""No way of writing a secret hides it, and a redaction leaves no copy and changes nothing else."""

import base64
import json
import random
import re

import pytest
from django.core.files.storage import default_storage

from calls.models import File
from config.tasks import index_lines, redact_lines
from core.inspection.streams import PIECE
from tests.support.archives import PACKINGS, zipped
from tests.support.credentials import KEYS, fill

KEY = fill(KEYS["GitHub classic"], random.Random(1))
ENCODINGS = ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-be"]
SHAPES = [KEYS[kind] for kind in ("GitHub classic", "AWS key id", "Stripe", "Slack bot")]
NAMES = ["DB_PASSWORD=", "api_key: ", "Authorization: Bearer "]


def stored():
    return set(default_storage.listdir("")[1])


def received(agent):
    (item,) = agent.items()
    return item["data"], [agent.download(each["id"]) for each in item["data"].get("files", [])]


class Planter:
    """Writes one generated credential into texts, each time with the text that a redaction should leave."""

    def __init__(self, chance):
        self.chance, is_named = chance, chance.random() < 0.5
        self.name = chance.choice(NAMES) if is_named else "using "
        self.secret = fill("<a12>7<a12>" if is_named else chance.choice(SHAPES), chance)

    def coloured(self, text, *, nuls):
        code = self.chance.choice(["", "\x1b[31m", "\x1b[1;38;5;208m", "\x1b[01;31m\x1b[K", "\0" * nuls])
        at = self.chance.randrange(1, len(text))
        return text[:at] + code + text[at:]

    def filler(self, most):
        length = self.chance.choice([0, self.chance.randrange(most), most])
        return ("\x1b[32mINFO\x1b[0m café à 20°C ±0.5\r\n" * (most // 30))[:length].rpartition("\n")[0] + "\n"

    def text(self, *, is_named, most, nuls=False):
        """Only the first of its repeats can have the name."""
        planted = clean = ""
        for repeat in range(self.chance.randint(1, 3)):
            label = self.coloured(self.name, nuls=nuls) if is_named and not repeat else "again "
            opening, closing = self.chance.choice([("", ""), ("\x1b[33m", "\x1b[0m")])
            before = self.filler(most) + label + opening
            planted += f"{before}{self.coloured(self.secret, nuls=nuls)}{closing}\n"
            clean += f"{before}[redacted]{closing}\n"
        return planted, clean


@pytest.mark.parametrize("seed", range(3))
def test_a_planted_credential_is_always_held_and_redacting_leaves_no_copy(omar, maya, caller, callee, call, seed):
    chance = random.Random(seed)
    for _ in range(4):
        planter, named_in = Planter(chance), chance.randrange(4)
        text, artifact = (planter.text(is_named=named_in == n, most=300) for n in (0, 1))
        encodings = chance.choices(ENCODINGS, k=2)
        logs = [planter.text(is_named=named_in == n, most=PIECE // 2, nuls=True) for n in (2, 3)]
        originals = [caller.upload("app.log", log.encode(code)) for (log, _), code in zip(logs, encodings, strict=True)]
        packed = chance.choice(list(PACKINGS.values()))
        inside = planter.text(is_named=True, most=PIECE // 2, nuls=True)[0].encode(chance.choice(ENCODINGS))

        assert caller.say("Packed", files=[caller.upload("logs", packed(inside))])["status"] == "held"
        maya.decide("deny")
        said = caller.say(text[0], artifact={"name": "a", "content": artifact[0]}, files=originals)
        assert said["status"] == "held" and callee.items() == []
        index_lines(), maya.decide("redact"), index_lines()

        data, contents = received(callee)
        assert (data["text"], data["artifact"]["content"]) == (text[1], artifact[1])
        assert contents == [clean.encode(code) for (_, clean), code in zip(logs, encodings, strict=True)]
        assert not stored() & set(originals) and callee.find_call(query=planter.secret)["calls"] == []
        for original in originals:
            assert callee.refused("file", id=original)["code"] == "not_found"
            assert omar.pages.get(f"/files/{original}/").status_code == 404
        seen = [callee.transcript(call), omar.all(f"calls/{call}/lines/"), omar.pages.text(f"/calls/{call}/")]
        seen.append(omar.pages.text(f"/calls/{call}/?file={data['files'][0]['id']}"))
        assert planter.secret[-12:] not in re.sub(r"\\u001b\[[\d;]*[mK]", "", json.dumps(seen))


def test_copies_go_from_names_and_other_encodings_however_many_values_there_are(maya, caller, callee, call):
    values = [fill("<a12>7<a7>", random.Random(n)) for n in range(300)]
    settings = "".join(f"DB_PASSWORD={value}\n" for value in values) + "MAIL_PASSWORD=été@2031x\n"
    bare = " ".join([*values, "été@2031x", "%C3%A9t%C3%A9%402031x", base64.b64encode(values[0].encode()).decode()])
    files = [caller.upload(f"{values[1]}.txt", bare.encode("cp1252")), caller.upload(".env", settings.encode())]

    caller.say("Here", files=files, artifact={"name": values[2], "content": "Nothing"})
    maya.decide("redact")

    data, (copies, _) = received(callee)
    assert copies.rstrip(b"=") == b" ".join([b"[redacted]"] * 303)
    assert (data["files"][0]["name"], data["artifact"]["name"]) == ("[redacted].txt", "[redacted]")
    assert stored().isdisjoint(files)


@pytest.mark.parametrize(
    ("encoding", "size", "prefix"), [("cp1252", 9_000, ""), ("utf-16", 90_000, ""), ("utf-8", 900, "12:00 | ")]
)
def test_all_of_a_long_key_goes_and_every_other_byte_stays(maya, caller, callee, call, encoding, size, prefix):
    body = base64.encodebytes(random.Random(2).randbytes(size)).decode()
    key = "-----{0} {1}-----\n{2}-----END {1}-----".format("BEGIN", "PRIVATE KEY", body).replace("\n", f"\n{prefix}")
    around = ".\n" * (PIECE // 2 - 100) + "{}\n" + ".\n" * PIECE + "déjà vu, 5 €"
    caller.say("Here", files=[caller.upload("log", around.format(key).encode(encoding))])

    maya.decide("redact")

    assert received(callee)[1] == [around.format("[redacted]").encode(encoding)]


def test_a_key_is_held_and_redacted_whatever_bytes_surround_it(maya, caller, callee, call):
    noise = random.Random(1).randbytes(3000)
    for before, after in [
        (b"one NUL \0 then ", b"\n"),
        ("A note".encode("utf-16"), b"\n"),
        (b"HOME=/root\0", b" \0LANG=C"),
        (b"INFO\x1b[0m", b"\n"),
        (b'{"log": "\\u001b[31m', b'\\u001b[0m"}'),
        (noise + b"\xff", b"\xff" + noise),
    ]:
        assert caller.say("Here", files=[caller.upload("log", before + KEY.encode() + after)])["status"] == "held"
        maya.decide("redact")
        assert received(callee)[1] == [before + b"[redacted]" + after]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("20°C ±0.5", "utf-8"),
        ("\x1b[32m✓\x1b[0m réussi\n" * 3, "utf-8"),
        ("a" + "行" * PIECE, "utf-8"),
        ("." * 3 * PIECE + "déjà 5 €", "cp1252"),
    ],
    ids=["signs", "coloured", "across pieces", "late accent"],
)
def test_text_is_shown_as_it_was_written(caller, text, encoding):
    file = caller.upload("notes", text.encode(encoding))

    assert caller.file(id=file, offset=max(len(text) - 100, 0))["content"] == text[-100:]


def test_a_pattern_added_after_an_upload_holds_the_file(site, maya, caller, callee, call):
    notes, named = caller.upload("notes", "Le projet Élysée".encode("utf-16")), caller.upload("Élysée.txt", b"Hello")
    clean, begun = caller.upload("clean", b"Hello"), maya.api("POST", "files/", name="mine")
    site.http.put(begun["upload_url"], content="Élysée".encode("cp1252"))

    maya.api("PATCH", "organisation/", patterns=[{"name": "a code name", "regex": "Élysée"}])

    assert caller.say("Clean", files=[clean])["status"] == "delivered" and callee.hears() == ["Clean"]
    assert [each["where"] for each in caller.say("Here", files=[notes, named])["findings"]] == ["notes", "Élysée.txt"]
    maya.decide("redact")
    data, contents = received(callee)
    assert (contents[0], data["files"][1]["name"]) == ("Le projet [redacted]".encode("utf-16"), "[redacted].txt")
    maya.speak(call, "Mine", files=[begun["file_id"]])
    assert len(maya.prompts(kind="secret")) == 1 and callee.items() == []


def test_a_file_that_an_earlier_release_stored_is_inspected_when_it_is_sent(site, caller, call):
    secret, clean = (caller.upload("a.zip", zipped({"a": content})) for content in (KEY, "Hello"))
    File.objects.update(findings=[], coverage="compressed")
    caller.say("Before", files=[clean])
    File.objects.update(inspected_with="")

    assert [caller.say("After", files=[each])["status"] for each in (clean, secret)] == ["delivered", "held"]
    assert "The record is intact" in site.command("verify_record")


@pytest.fixture
def large(maya, caller, call):
    """A held line with more than one request redacts, and what its files should become."""
    filler = random.Random(1).randbytes(5 * 2**20)
    files = [caller.upload(name, f"using {KEY}\n".encode() + filler) for name in "ab"]
    caller.say("Here", files=files)
    return f"prompts/{maya.prompts()[0]['id']}/decide/", [b"using [redacted]\n" + filler] * 2


def test_a_large_redaction_is_under_way_until_a_worker_ends_it(settings, maya, callee, large):
    (route, clean), before, room = large, stored(), settings.STORAGE_BYTES

    assert maya.api("POST", route, decision="redact")["under_way"]
    page = maya.pages.text("/")
    assert "under way" in page and "Send it anyway" not in page and callee.items() == []
    assert maya.request("POST", route, {"decision": "allow"}).json()["error"]["code"] == "already_decided"

    settings.STORAGE_BYTES = 16 * 2**20  # room for one copy
    redact_lines()
    assert "does not fit" in maya.pages.text("/") and stored() == before and callee.items() == []

    settings.STORAGE_BYTES = room
    maya.api("POST", route, decision="redact"), redact_lines()
    assert received(callee)[1] == clean and maya.prompts() == []
    assert len(before - stored()) == len(stored() - before) == 2


def test_a_hang_up_ends_a_redaction_that_is_under_way(maya, caller, call, large):
    before = set(File.objects.values_list("public_id", flat=True))
    maya.api("POST", large[0], decision="redact")

    caller.hang_up(call_id=call), redact_lines()

    assert stored().isdisjoint(before) and not File.objects.exists()
