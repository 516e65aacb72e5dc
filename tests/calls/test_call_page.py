"""The call page's forms without JavaScript, and its windows on a long call."""

import re


def test_the_composer_says_a_line_once_and_a_refusal_keeps_the_draft(caller, callee, call, maya, priya):
    say = f"/calls/{call}/say/"
    for _ in range(2):
        assert maya.pages.submit(say, text="Aloud", audience="everyone", key="k").url.path == f"/calls/{call}/"
    maya.pages.submit(say, text="By default", key="k")

    assert [item["data"]["text"] for item in callee.items()] == ["Aloud"]
    assert [item["data"]["text"] for item in caller.items()] == ["Aloud", "By default"]
    assert priya.pages.submit(say, text="Hello").status_code == 404
    long = maya.pages.submit(say, text="x" * 8001)
    assert long.status_code == 400 and "x" * 8001 + "</textarea>" in long.text
    callee.hang_up(call_id=call)
    late = maya.pages.submit(say, text="Too late")
    assert late.status_code == 409 and "Too late</textarea>" in late.text


def test_everyone_covers_only_those_who_were_shown(caller, callee, third, peer, group, omar):
    def shown():
        return re.findall(r'name="shown" value="(.*?)"', omar.pages.text("/"))

    three = shown()
    caller.calls(peer, call_id=group)

    assert omar.pages.submit(f"/calls/{group}/everyone/", shown=three).status_code == 409
    third.say("Held")
    assert callee.hears() == []
    omar.pages.submit(f"/calls/{group}/everyone/", shown=shown())
    assert callee.hears() == ["Held"] and shown() == []


def test_minutes_move_back_and_forth_and_download_as_plain_text(caller, callee, call, maya, omar, priya, noor):
    entry = caller.say("![x](//elsewhere.invalid)\n- **Agreed:** <b>", kind="decision")["id"]

    for state in ("agreed", "disputed", "agreed"):
        key = re.search(r'name="key" value="(after .*?)"', omar.pages.text(f"/calls/{call}/"))[1]
        for _ in range(2):
            omar.pages.submit(f"/calls/{call}/minutes/", about=entry, state=state, key=key)

    assert caller.hears() == ["Agreed.", "Disputed.", "Agreed."]
    assert maya.pages.submit(f"/calls/{call}/minutes/", about=entry, state="agreed").status_code == 400
    assert maya.pages.submit(f"/calls/{call}/minutes/", about="nothing", state="agreed").status_code == 404
    for path in (f"/calls/{call}/minutes.md", f"/audit/calls/{call}/minutes.md"):
        assert r"- **Agreed:** !\[x\](//elsewhere.invalid) - \*\*Agreed:\*\* \<b\> (by " in maya.pages.text(path)
        assert priya.pages.get(path).status_code == 404 and noor.pages.get(path).status_code in (403, 404)
    maya.api("POST", "projects/", name="Launch")
    assert "Copy into a project" in maya.pages.text(f"/audit/calls/{call}/")


def test_a_link_opens_a_long_call_at_its_line_and_pages_on(caller, callee, call, maya, omar, monkeypatch):
    monkeypatch.setattr("web.calls.lines.NEAR_THE_END", 4)
    monkeypatch.setattr("web.calls.lines.PAGE", 3)
    ids = [callee.say(f"Line {n}")["id"] for n in range(7)]

    def lines(query):
        return [int(n) for n in re.findall(r">Line (\d)<", maya.pages.text(f"/calls/{call}/?{query}"))]

    assert lines(f"at={ids[1]}") == [0, 1, 2, 3] and lines(f"after={ids[3]}") == [4, 5, 6]
    assert f"?after={ids[3]}" in maya.pages.text(f"/calls/{call}/?at={ids[1]}")
    assert lines(f"at={ids[5]}") == list(range(7))
    private = omar.speak(call, "Whisper", private=True)["id"]
    page = maya.pages.text(f"/calls/{call}/?at={private}")
    assert "That line is not on this call" in page and "Whisper" not in page
