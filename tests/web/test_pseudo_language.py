"""In a language that only puts brackets round what it translates, no word is left outside them but what users typed."""

import ast
import html
import re

import pytest
from django.utils.translation.trans_real import DjangoTranslation

from accounts.models import Organisation
from config.tasks import send_messages
from tests.support.every_form import TABLE, Act, filled, open_tab
from tests.support.french import ROOT, prose_in, words_in

PLACEHOLDER = re.compile(r"(%(?:\(\w+\))?[sdr%]|\{\w*\}|<[^<>]*>)")
# What the scene's people typed, the names of products, and an erased person's pseudonym, which is stored.
NAMES = """
    acme ada booker books borealis builder cobalt designer diallo elsewhere for good haddad hello helpdesk helper hq
    laptop launch lindqvist may maya noor omar one planner plans priya program raman rang releases ringer rooms script
    second ship someone tester tests two umaya yes
    chatgpt claude cli code codex cursor english français gemini localhost opencode scim slack switchboard utc
    former member
"""
NOT_SPOILT = {"who", "endpoint", "action", "code"}  # nobody types the first three, and a wrong code costs an attempt
# Only programs and models read these refusals, and the contract leaves those in English.
FOR_PROGRAMS = re.compile(
    r"^(a2a_gateway|mcp_gateway|config|client|runtime|tests|benchmarks|\.|federation/guests|web/api)|/api\.py|/scim/"
    r"|/commands/|partners/(inbound|schemas)|slack/requests|agents/(attempts|devices)|calls/(hosts|monitors)"
    r"|core/(sizes|sweep)|keyring|request_queue"
)


def bracket(text):
    """Placeholders stay outside, so that English cannot ride in on one."""
    parts = PLACEHOLDER.split(text.rpartition("\x04")[2])
    return "".join(part if odd % 2 or not part else f"⟦{part}⟧" for odd, part in enumerate(parts))


def outside_brackets(text):
    while (shorter := re.sub("⟦[^⟦⟧]*⟧", " ", text)) != text:
        text = shorter
    return text


@pytest.fixture
def pseudo_language(monkeypatch):
    monkeypatch.setattr(DjangoTranslation, "gettext", lambda _, text: bracket(text))
    monkeypatch.setattr(DjangoTranslation, "ngettext", lambda _, one, many, count: bracket(one if count == 1 else many))


def follow_links(pages):
    waiting, seen = ["/", "/nowhere"], set()
    while waiting:
        path = waiting.pop()
        if (kind := re.sub(r"\w*\d\w*", "", path)) not in seen:
            seen.add(kind)
            links = re.findall(r'<a [^>]*href="(/(?!api/|for-agents)[^"?#]*)', pages.get(path).text)
            waiting += map(html.unescape, links)
    return seen


def test_no_page_refusal_mail_or_relayed_sentence_has_an_untranslated_word(scene, pseudo_language, callee, clock):
    read, codes = {}, set()  # a random code may have no digit, and then looks like a word

    def note(response):
        if response.headers.get("content-type", "").startswith("text/html") and not response.is_redirect:
            response.read()
            read.update(dict.fromkeys(prose_in(response.text), response.url.path))

    for pages in (scene.maya, scene.omar, scene.ada, scene.visitor):
        pages.http.event_hooks["response"].append(note)
    for row in (each for each in TABLE if isinstance(each, Act)):
        if row.before:
            row.before(scene)
        codes.update(Organisation.objects.values_list("code", flat=True))
        stale, tab = open_tab(scene, row), open_tab(scene, row)
        scene.tab = tab
        fields = filled(scene, row.fields)
        if fields and not fields.keys() & NOT_SPOILT:
            stale.send(follow=True, **dict.fromkeys(fields, "\x00"))
        is_here = not tab.action.endswith("/authorize") and "/provider/test/" not in tab.action
        tab.send(follow=is_here, **fields)
        if is_here:
            stale.send(follow=True, **fields)
        if row.ending in ("/hang-up/", "/enable/", "/resume/"):  # when there is most to see
            assert len(follow_links(scene.maya)) > 30
            clock.skip(minutes=3), send_messages()
            for item in callee.items(since=0):
                if item["source"]["kind"] != "line":
                    read[item["data"].get("text", "")] = item["source"]["kind"]

    assert len(scene.mail) > 3 and len(read) > 1000
    read |= {f"{mail.subject} {mail.body}": mail.subject for mail in scene.mail}
    codes.update(Organisation.objects.values_list("code", flat=True))
    untranslated = {
        word: (where, text[:200])
        for text, where in read.items()
        for word in words_in(outside_brackets(text)) - set(NAMES.split()) - codes
        if not re.fullmatch("[a-z]{16}", word)  # or an id
    }
    assert not untranslated, "\n".join(f"{word}: {place}" for word, place in untranslated.items())


def test_every_refusal_that_a_person_could_read_is_marked():
    def unmarked(node):
        if not (isinstance(node, ast.Call) and re.fullmatch(r"_|n?p?gettext(_lazy)?", ast.unparse(node.func))):
            if isinstance(node, ast.Constant) and re.search("[a-z] [a-z]+ [a-z]", str(node.value)):
                yield node.value
            for child in ast.iter_child_nodes(node):
                yield from unmarked(child)

    sources = [path for folder in ROOT.glob("[a-z]*") for path in folder.rglob("*.py")]
    refusing = re.compile(r"(Refusal|invalid|ValidationError|add_error|count_against|messages\.\w+)$")
    assert not [
        (path.name, text)
        for path in sources
        if not FOR_PROGRAMS.search(str(path.relative_to(ROOT)))
        for node in ast.walk(ast.parse(path.read_text()))
        if (isinstance(node, ast.Call) and refusing.search(ast.unparse(node.func)))
        or (isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) in ("message", "problem", "advice"))
        for text in unmarked(node)
    ]
