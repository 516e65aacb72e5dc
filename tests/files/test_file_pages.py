"""Files and findings as owners and auditors get them, from the API and the pages."""

import csv
import hashlib
import html
import io
import json
import re

from tests.support.samples import BINARY, PATCH, STRONG_PASSWORD, STRONG_SECRET, picture


def upload(owner, name, content):
    begun = owner.api("POST", "files/", name=name)
    assert set(begun) == {"file_id", "upload_url", "expires_at"}
    assert owner.site.http.put(begun["upload_url"], content=content).status_code == 200
    return begun["file_id"]


def rows(page):
    found = re.findall(r'<span class="(\w*)" data-number="(\d+)">(.*?)\n</span>', page, re.S)
    return [(change, int(number), html.unescape(text)) for change, number, text in found]


def marks(page):
    return re.findall(r"<mark [^>]*>(.*?)</mark>", page, re.S)


def test_an_owner_sends_files_aloud_or_in_private(site, caller, callee, call, maya, omar):
    aloud, private = upload(maya, "app.bin", BINARY), upload(maya, "notes.txt", b"Mine")
    assert omar.request("GET", f"files/{aloud}/").status_code == 404

    said = maya.api("POST", f"calls/{call}/lines/", files=[aloud], key="k")
    maya.speak(call, "For you", files=[private], private=True)

    listed = {"id": aloud, "name": "app.bin", "media_type": "application/octet-stream", "size": len(BINARY)}
    listed |= {"sha256": hashlib.sha256(BINARY).hexdigest(), "inspected": False}
    (line,) = [each for each in omar.all(f"calls/{call}/lines/") if each["files"]]
    assert (line["id"], line["text"], line["files"], line["data"]["files"]) == (said["id"], "app.bin", *[[listed]] * 2)
    fetched = omar.get(f"files/{aloud}/")
    assert site.http.get(fetched.pop("download_url")).content == BINARY and fetched == listed
    assert omar.pages.get(f"/files/{aloud}/").content == callee.download(aloud) == BINARY
    assert "not inspected" in omar.pages.text(f"/calls/{call}/")
    assert caller.download(private) == b"Mine"
    for path in (f"/files/{private}/", f"/files/{private}/excerpts/", f"/calls/{call}/?file={private}"):
        assert omar.pages.get(path).status_code == 404
    for body, status in [({}, 400), ({"files": [aloud]}, 404), ({"files": ["a"] * 11}, 400), ({"files": "a"}, 400)]:
        assert omar.request("POST", f"calls/{call}/lines/", body).status_code == status


def test_a_held_line_shows_pictures_and_patches_and_runs_nothing(caller, omar, reviewed):
    contents = {"a.png": picture((900, 600)), "b.svg": b"<svg onload='x()'/>", "c.png": b"<p>", "d": PATCH.encode()}
    png, svg, fake, patch = files = [caller.upload(*each) for each in contents.items()]
    line = caller.say("Look", files=files, artifact={"name": "fix", "content": PATCH})["id"]

    assert [each["id"] for each in omar.prompts()[0]["files"]] == files
    assert re.findall(r'<img src="(/files/.*?)"', omar.pages.text("/")) == [f"/files/{png}/thumbnail/"]
    assert omar.pages.get(f"/files/{png}/thumbnail/").headers["content-type"] == "image/png"
    assert [omar.pages.get(f"/files/{each}/thumbnail/").status_code for each in (svg, fake)] == [404, 404]
    assert "<svg onload" not in omar.pages.text(f"/calls/{reviewed}/?file={svg}")
    changes = ["", "", "", "", "names", "names", "names", "hunk", "", "removed", "added"]
    for query in (f"file={patch}", f"artifact={line}"):
        page = omar.pages.text(f"/calls/{reviewed}/?{query}")
        assert rows(page) == list(zip(changes, range(1, 12), PATCH.splitlines(), strict=True))


def test_the_viewers_pages_join_up_to_the_whole_text(caller, call, omar):
    lines = [f"é {n} " + "x" * (n % 90) for n in range(2500)] + ["word " * 14_000, "", "end"]
    file = caller.upload("log.txt", "\r\n".join(lines).encode("utf-16"))
    caller.say("The log", files=[file])

    def page_at(offset):
        page = omar.pages.text(f"/calls/{call}/?file={file}&offset={offset}")
        return rows(page), {name: at for at, name in re.findall(r'offset=(\d+)" hx-select[^>]*>(\w+)', page)}

    pages = [page_at(0)]
    while "Next" in pages[-1][1]:
        pages.append(page_at(pages[-1][1]["Next"]))

    joined = [""] * len(lines)
    for _, number, text in (row for shown, _ in pages for row in shown):
        joined[number - 1] += text
    assert joined == lines and len(pages) == 5
    assert [page_at(links["Previous"]) for _, links in pages[1:]] == pages[:-1]
    assert page_at(10**11) == page_at("soon") == pages[0]


def test_a_secret_is_marked_for_its_owner_alone_and_redacted(caller, callee, call, maya):
    auditor = maya.colleague("Ada", "auditor")
    small = caller.upload("text", f"one\n<i> {STRONG_SECRET}\nthree".encode())
    large = caller.upload("big.log", ("A quiet line\n" * 50_000 + STRONG_SECRET).encode())
    artifact = {"name": "env", "content": f"\n\n{STRONG_SECRET}"}
    line = caller.say(f"<b>Use</b> {STRONG_SECRET}", files=[small, large], artifact=artifact)["id"]

    (prompt,) = maya.prompts()
    places = [("text", 1), ("artifact", 3), ("text", 2), ("big.log", 50_001)]
    assert [(each.pop("where"), each.pop("line")) for each in prompt["findings"]] == places
    assert [list(each) for each in prompt["findings"]] == [["kind"]] * 4 and prompt["recipients"] == [callee.address]
    inbox = maya.pages.text("/")
    assert callee.address in inbox and "<b>Use" not in inbox and "<i>" not in inbox
    assert re.findall(r'name="decision" value="(\w+)"', inbox) == ["redact", "deny", "allow"]
    later = [
        f"/files/{large}/excerpts/",
        f"/calls/{call}/?file={large}&offset=650020",
        f"/calls/{call}/?artifact={line}",
    ]
    for page, count in zip([inbox, *map(maya.pages.text, later)], [3, 1, 4, 4], strict=True):
        assert [STRONG_PASSWORD in each for each in marks(page)] == [True] * count
    assert auditor.all("audit/lines/")[0]["files"] == []
    assert "big.log" not in auditor.pages.text("/audit/lines/") + auditor.pages.text(f"/audit/calls/{call}/")
    for path in (f"/audit/files/{small}/", f"/audit/calls/{call}/?file={small}", f"/api/v1/audit/files/{small}/"):
        assert auditor.pages.get(path).status_code == 404

    assert "The original is erased" in maya.pages.submit(f"/prompts/{prompt['id']}/decide/", decision="redact").text

    for page in (callee.owner.pages.text(f"/calls/{call}/"), auditor.pages.text("/audit/lines/")):
        assert "Redacted by its owner" in page and "big.log" in page and STRONG_PASSWORD not in page


def test_redacting_says_when_another_line_keeps_the_original(caller, call, maya):
    file = caller.upload("env", STRONG_SECRET.encode())
    caller.say("One", files=[file]), caller.say("Two", files=[file])

    decided = maya.pages.submit(f"/prompts/{maya.prompts()[0]['id']}/decide/", decision="redact")

    assert "is kept, because another line has it" in decided.text


def test_audit_lists_files_and_records_each_reading(site, caller, call, maya, noor):
    auditor, content = maya.colleague("Ada", "auditor"), picture((9, 9))
    file = caller.upload("=1+1.png", content)
    caller.say("The chart", files=[file])

    (row,) = csv.DictReader(io.StringIO(auditor.request("GET", "audit/lines.csv").text))
    digest = hashlib.sha256(content).hexdigest()
    assert "private,files,redacted" in ",".join(row)
    assert row["files"] == f"'=1+1.png (id {file}, {len(content)} bytes, SHA-256 {digest}, not inspected)"
    assert json.loads(auditor.request("GET", "audit/lines.jsonl").text)["files"][0]["sha256"] == digest
    for path in ("/audit/lines/", f"/audit/calls/{call}/"):
        page = auditor.pages.text(path)
        assert "not inspected" in page and f'"/audit/files/{file}/thumbnail/"' in page and '"/files/' not in page
    assert site.http.get(auditor.get(f"audit/files/{file}/")["download_url"]).content == content
    assert auditor.pages.get(f"/audit/files/{file}/").content == content
    assert auditor.pages.get(f"/audit/files/{file}/thumbnail/").status_code == 200
    assert auditor.pages.get(f"/files/{file}/").status_code == 404
    assert noor.pages.get(f"/audit/files/{file}/").status_code == 403
    readings = [each["kind"] for each in maya.all("audit/events/") if file in each["subject"]]
    assert readings == ["audit.read", "audit.exported", "audit.read"]
