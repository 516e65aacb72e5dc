"""Search by words. Most checks run twice: before the worker has indexed the lines, and after."""

import random

import pytest

from calls.models import Line, SearchBlock
from calls.search import indexing
from calls.search.index import spans_holding
from config.tasks import index_lines
from core import limits
from core.searching import Words, grams_needed, grams_of, normalise


def before_and_after_indexing():
    yield
    index_lines()
    assert SearchBlock.objects.exists()
    yield


def matched(results):
    return [match["id"] for result in results for match in result["matches"]]


def by_every_door(chat, query):
    """The ids that match for an Agent, for its owner, and in its organisation's audit."""
    owner = chat.owner
    found = chat.find_call(query=query)["calls"], owner.all(f"calls/?q={query}"), owner.all(f"audit/lines/?q={query}")
    return [matched(each) for each in found]


def is_in_index(word):
    return bool(spans_holding(grams_needed(word)))


def test_words_match_in_any_order_case_accent_or_script(caller, callee, call):
    said = {
        "Meet at the CAFÉ on Hauptstraße tomorrow": ["cafe", "tomorrow, meet?", "STRASSE", "orro", "ｃａｆｅ"],
        "我们决定删除支付数据库": ["支付", "库", "数据库、决定"],
        "데이터베이스를 삭제": ["베이스"],
        "Ёлка и ΟΔΟΣ": ["елка οδός"],
        "Run drop_table(x) 🎉 AND NOT *": ["drop_table(x", "🎉", "NOT AND *"],
    }
    ids = {text: caller.say(text)["id"] for text in said}
    file = caller.say("Attached", artifact={"name": "Résumé.md", "content": "unsearched"})["id"]

    for _ in before_and_after_indexing():
        for text, queries in said.items():
            for query in queries:
                assert by_every_door(callee, query) == [[ids[text]]] * 3, query
        assert by_every_door(callee, "resume attached") == [[file]] * 3
        for query in ("cafe zebra", "付支", "unsearched", "dropxtable"):
            assert by_every_door(callee, query) == [[]] * 3, query


def test_words_may_be_spread_over_a_call_and_pages_link_to_them(caller, callee, omar):
    call = caller.calls(callee, title="Budget")
    first = caller.say("ß " * 300 + "the <b>Zébra</b> " + "so " * 300)["id"]
    second = caller.say("Use Postgres", kind="decision")["id"]

    for _ in before_and_after_indexing():
        (found,) = callee.find_call(query="zebra postgres maya")["calls"]
        assert matched([found]) == [second, first, call]
        snippet = found["matches"][1]["snippet"]
        assert "the <b>Zébra</b> so" in snippet and len(snippet) < 170
        assert omar.all("calls/?q=budget")[0]["matches"] == [{"id": call, "snippet": "Budget"}]
        for path in ("/calls/", "/audit/calls/"):
            page = omar.pages.text(f"{path}?q=zebra+budget+lindqvist")
            assert f'href="{path}{call}/?at={first}#{first}"' in page and "&lt;b&gt;<mark>Zébra</mark>" in page
        assert f"/audit/calls/{call}/?at={first}#{first}" in omar.pages.text("/audit/lines/?q=zebra")


def test_nothing_unseen_is_matched(caller, callee, third, maya, omar, reviewed):
    caller.say("Dropped walrus")
    omar.decide("deny", kind="held_line")
    seen = callee.say("Shared otter")["id"]
    caller.say("Held narwhal")
    private = maya.speak(reviewed, "Private puffin", private=True)["id"]
    apart = maya.api("POST", "agents/planner/messages/", text="Private pelican")["id"]
    caller.calls(third, "allow", call_id=reviewed)

    for _ in before_and_after_indexing():
        for query in ("walrus", "narwhal", "otter narwhal"):
            assert callee.find_call(query=query)["calls"] == omar.all(f"audit/lines/?q={query}") == []
        assert by_every_door(callee, "private") == by_every_door(third, "otter") == [[]] * 3
        assert by_every_door(callee, "otter") == [[seen]] * 3
        assert by_every_door(caller, "private") == [[private], [private], [private, apart]]
        assert third.find_call(query="diallo")["calls"] == []  # a stranger whom it may not hear


def test_a_secret_is_indexed_only_once_released_and_a_line_can_be_taken_out(caller, callee, maya, call):
    callee.say("Before")
    caller.say("dropped postgres://app:hunter2xyzzy@db/app")
    kept = caller.say("released postgres://app:plughquux9@db/app")["id"]
    last = callee.say("Afterwards")["id"]

    for _ in before_and_after_indexing():
        assert by_every_door(caller, "plughquux") == [[], [kept], []]
    assert is_in_index("afterwards") and not is_in_index("xyzzy") and not is_in_index("plughquux")
    maya.decide("deny", kind="secret"), maya.decide("allow", kind="secret")
    for _ in before_and_after_indexing():
        assert by_every_door(callee, "plughquux") == [[kept]] * 3
    assert is_in_index("plughquux") and not is_in_index("xyzzy")

    Line.objects.filter(public_id=last).update(text="")
    indexing.reindex_lines(dict(Line.objects.filter(public_id=last).values_list("id", "call_id")))
    assert is_in_index("before") and not is_in_index("afterwards")


def test_results_are_whole_and_in_order_across_blocks_and_pages(caller, callee, third, maya, monkeypatch):
    monkeypatch.setattr(indexing, "BLOCK_LINES", 4)
    monkeypatch.setattr("web.api.base.PAGE", 1)
    calls, chance, said = [caller.calls(callee), caller.calls(third)], random.Random(1), []
    for n in range(40):
        text, call = " ".join([f"n{n:02}x", *chance.sample(["ant", "bee", "cow", "doe"], 3)]), chance.choice(calls)
        said.append((caller.say(text, call_id=call)["id"], text, call))
        if n < 35 and chance.random() < 0.3:
            index_lines()

    wanted = [id for id, text, _ in said if "bee" in text and "cow" in text]
    assert len(wanted) > 3 and [row["id"] for row in maya.all("audit/lines/?q=cow+bee")] == wanted
    assert maya.request("GET", "audit/lines.jsonl?q=cow+bee").text.count("\n") == len(wanted)
    page = maya.pages.text("/audit/lines/?q=cow+bee")
    assert sorted(wanted, key=page.index) == wanted[::-1]
    assert [each["id"] for each in maya.all("calls/?q=bee")] == calls[::-1]
    assert [each["call_id"] for each in caller.find_call(query="bee", after=calls[1])["calls"]] == calls[:1]
    for id, text, call in said[::3]:
        found = matched(caller.find_call(query=f"{text[:4]} n39x")["calls"])
        assert set(found) == ({id, said[-1][0]} if call == said[-1][2] else set())


def test_a_search_that_reads_too_much_says_so(caller, maya, call, monkeypatch):
    caller.say("Hello")
    monkeypatch.setattr(limits, "SEARCH_CPU_SECONDS", -1)

    assert "rarer words" in caller.refused("find_call", query="hello")["message"]
    assert "rarer words" in maya.pages.get("/calls/?q=hello").text
    assert "Hello" in maya.request("GET", "audit/lines.csv?q=hello").text


@pytest.mark.parametrize("seed", range(3))
def test_any_part_of_a_text_is_among_its_grams(seed):
    chance = random.Random(seed)
    for _ in range(300):
        text = "".join(chance.choices("aÉß1_-. 数据한ｶﾞパΣﬁि\u0301🎉", k=20))
        start = chance.randrange(20)
        words = Words(text[start : start + chance.randint(1, 9)])
        for word in words.found_in(text):
            assert grams_needed(word) <= grams_of(text), (word, normalise(text))
            assert "".join(piece for piece, _ in words.marked(text)) == text
