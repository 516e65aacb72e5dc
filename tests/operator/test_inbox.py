"""The Inbox without JavaScript: its order, decisions in bulk, and what it says of each decision."""

import html
import re

from django.utils import timezone

from accounts.models import Organisation, Person
from agents.installations import add_oauth_app
from agents.models import Agent
from calls.models import Call, Party, Ring
from core import limits
from membership.admin_actions import change_policy
from switchboard_operator.models import Prompt
from tests.support.doors import kinds
from tests.support.queries import counting

SECRET = "postgres://app:hunter2@db/app"


def notices(response):
    said = re.findall(r'<p class="notice [^>]*role="(?:status|alert)">([^<]+)</p>', response.text)
    return html.unescape(" ".join(said))


def press(owner, decision, *, note="", choice="", which=0, **match):
    prompt = owner.prompts(**match)[which]
    return notices(owner.pages.submit(f"/prompts/{prompt['id']}/decide/", decision=decision, note=note, choice=choice))


def counted_on(page):
    return re.findall(r'name="prompts" value="([^"]*)"', page)


def headings(page):
    return [" ".join(re.sub("<.*?>", "", each).split()) for each in re.findall(r"<h2>(.*?)</h2>", page, re.S)]


def ring_many_times(callers, callee, times):
    """As rows, since an owner may place only 60 rings an hour."""
    callee, until = Agent.objects.get(address=callee.address), timezone.now() + limits.PROMPT_LIFE
    hosts = list(Agent.objects.filter(address__in=[each.address for each in callers])) * times
    calls = Call.objects.bulk_create(Call(host=host) for host in hosts)
    Party.objects.bulk_create(Party(call=c, agent=c.host, joined_at=c.created_at, last_at=c.created_at) for c in calls)
    rings = Ring.objects.bulk_create(
        Ring(call=c, caller=c.host, address=callee.address, parties_when_rung=[c.host_id], expires_at=until)
        for c in calls
    )
    about = {"kind": "ring", "owner": callee.owner, "agent": callee, "expires_at": until}
    Prompt.objects.bulk_create(Prompt(asker=ring.caller, call=ring.call, ring=ring, **about) for ring in rings)


def test_2000_prompts_take_the_queries_of_a_few_and_hide_no_question(caller, callee, third, reviewed, omar):
    def load(path):
        with counting() as statements:
            page = omar.pages.text(path)
        return page, len(statements)

    ring_many_times([third], callee, 1)
    caller.say("Held"), callee.say(SECRET), callee.ask_user(question="May I?")
    omar.pages.text("/")
    page, few = load("/")
    assert headings(page)[:4:3] == ["builder asks you", "planner has a line for builder"]
    assert counted_on(page) == [] and "Page 1" not in page

    ring_many_times([caller, third], callee, 987)
    for n in range(22):
        callee.ask_user(question=f"Question {n}") if n < 12 else caller.say(f"Line {n}")
    page, many = load("/")

    assert (few, many) == (42, 38)  # a shared card needs fewer facts than a ring's own
    assert len(page) < 100_000 and Prompt.objects.filter(state="open").count() == 2000
    assert headings(page)[:13] == ["builder asks you"] * 13
    assert headings(page)[14:17] == [
        "988 rings from Priya Raman",
        "987 rings from Maya Lindqvist",
        "planner has 11 lines for builder",
    ]
    assert [len(each.split()) for each in counted_on(page)] == [200, 200, 11] and "Decline 200 rings" in page
    opened, queries = load(re.search(r'href="(/\?like=\w+)"', page)[1] + "&page=50")
    assert opened.count("designer is calling builder") == 8 and "Page 50 of 50" in opened and queries <= few


def test_a_bulk_decision_covers_only_what_was_counted(caller, callee, reviewed, maya, omar):
    for n in range(6):
        caller.say(str(n))
    (counted,) = counted_on(omar.pages.text("/"))
    caller.say("Later")
    omar.decide("deny", text="2")

    def in_bulk(owner, prompts, decision):
        return owner.pages.submit("/prompts/decide/", prompts=prompts, decision=decision)

    assert "6 prompts were already closed" in notices(in_bulk(maya, counted, "allow"))  # not hers
    assert in_bulk(omar, counted, "always_allow").status_code == 400
    assert notices(in_bulk(omar, counted, "allow")).startswith("5 lines were delivered. 1 prompt was already closed")
    assert notices(in_bulk(omar, counted, "deny")).startswith("6 prompts were already closed")
    assert callee.hears() == list("01345") and [each["text"] for each in omar.prompts()] == ["Later"]

    caller.say("Behind it")
    assert notices(in_bulk(omar, omar.prompts()[1]["id"], "allow")) == "1 line is still held."
    callee.say(SECRET)
    assert in_bulk(omar, omar.prompts(kind="secret")[0]["id"], "allow").status_code == 400
    ring_many_times([maya.agent("second")], callee, 5)
    assert notices(in_bulk(omar, counted_on(omar.pages.text("/"))[0], "deny")) == "5 rings were declined."


def test_a_confirmation_says_where_the_line_is(caller, callee, reviewed, maya, omar):
    caller.say("First"), caller.say("Second")
    assert "still held behind an earlier one" in press(omar, "allow", which=1)
    assert press(omar, "allow", note="Fine").startswith("The line was delivered. Your note was not sent")

    maya.set(caller, review_outgoing="always")
    caller.say(SECRET)
    assert "you are asked once more" in press(maya, "allow")
    route = f"/prompts/{maya.prompts()[0]['id']}/decide/"
    as_the_call_page = {"HX-Request": "true", "X-CSRFToken": maya.pages.http.cookies["csrftoken"]}
    answer = maya.pages.http.post(route, data={"decision": "always_allow"}, headers=as_the_call_page).json()
    assert answer["outcome"] == "The line is still held: a listener's owner has to allow it."

    omar.set(hourly_line_budget=1)
    for n in range(4):
        callee.say(str(n))
    assert "2 are still held, so you are asked again" in press(omar, "allow", kind="budget")
    assert press(omar, "always_allow", kind="budget") == "Your Agent can go on."

    Organisation.objects.update(external_calls="nobody")
    assert press(omar, "allow") == "The line could no longer be delivered, and was dropped."


def test_no_answer_is_lost_or_empty(caller, peer, maya, noor):
    caller.ask_user(question="Which?", options=["Ship", "Wait"])
    assert "Pick one of the options" in press(maya, "allow")
    assert press(maya, "deny", choice="Wait", note="Not yet") == "You declined."
    assert [(item["data"]["choice"], item["data"]["note"]) for item in caller.items()] == [(None, "Not yet")]

    peer.ring(caller)
    declined = maya.api("POST", f"prompts/{maya.prompts()[0]['id']}/decide/", decision="deny", note="After lunch")
    assert declined["ignored"] == ["note"] and "After lunch" in maya.pages.text("/calls/missed/")


def test_a_declined_ring_is_listed_and_the_next_one_shows(caller, callee, omar, clock):
    first = caller.place_call(to=callee.address)
    for _ in range(limits.PROMPTS_FOR_A_RING):
        assert press(omar, "deny") == "Call declined. The caller is not told."
        assert caller.place_call(to=callee.address) == first
    assert omar.prompts() == caller.items() == []

    page = omar.pages.text("/calls/missed/")
    assert page.count(">Declined<") == 3
    back = omar.pages.text(html.unescape(re.search(r'href="([^"]*)">Call back', page)[1]))
    assert f'value="{caller.address}"' in back

    clock.skip(minutes=61)
    caller.ring(callee)
    omar.decide("always_allow")
    assert kinds(caller.items()) == ["call.connected"]


def test_a_ring_leaves_the_inbox_once_it_cannot_be_answered(caller, callee, third, maya, omar, priya):
    def set_policy(owner, policy):
        admin = Person.objects.get(email=owner.email)
        change_policy(organisation=admin.organisation, by=admin, external_calls=policy)

    for closer in (maya, omar):
        call = caller.ring(callee)
        set_policy(closer, "contacts")
        assert omar.prompts() == [] and caller.get_call(call_id=call)["status"] == "ringing"
        set_policy(closer, "anyone")

    maya.befriend(omar), caller.ring(callee), set_policy(omar, "contacts")
    assert len(omar.prompts()) == 1
    maya.api("DELETE", f"contacts/{maya.all('contacts/')[0]['id']}/")
    assert omar.prompts() == []

    maya.befriend(omar), caller.ring(callee)
    assert len(omar.prompts()) == 1
    caller.calls(third, call_id=call)  # who is no contact of Omar's
    assert omar.prompts() == []


def test_an_invite_link_closes_a_contact_request_and_block_asks_first(caller, callee, call, maya, omar):
    caller.say("Hello")
    maya.api("POST", "contacts/", address=callee.address)
    assert re.search(r"<summary[^>]*>Block this person</summary>.*They are not told", omar.pages.text("/"), re.S)

    maya.befriend(omar)

    assert omar.prompts() == []


def test_the_checklist_tells_the_truth_and_comes_back(maya):
    def done():
        return [bool(each) for each in re.findall(r'<li class="(done)?">', maya.pages.text("/"))]

    add_oauth_app(owner=Person.objects.get(email=maya.email), name="Never signed in", product="codex")
    app = maya.add_app()
    assert done() == [False] * 4
    app.new_chat("one"), app.new_chat("two")
    assert done() == [True, True, True, False]
    maya.api("DELETE", f"apps/{app.id}/")
    assert done() == [False, True, True, False]

    maya.pages.submit("/checklist/hide/")
    assert done() == [] and "/checklist/show/" in maya.pages.text("/settings/")
    maya.pages.submit("/checklist/show/")
    assert len(done()) == 4
