"""What people leave in a release's database, and expect to go on with.

A story runs on that release up to its `yield`, and on this one after it. It may be told twice on one database, with
Agents of its own: one telling ends after the upgrade, and the other after `rotate_key`. To cover more, add a story.
"""

import re
import time

from allauth.mfa.totp.internal.auth import format_hotp_value, hotp_value

from tests.support.a2a_services import TOKEN, ScriptedService, reply
from tests.support.admin import invite
from tests.support.doors import PASSWORD, App, Pages, kinds, texts
from tests.support.guests import Guest
from tests.support.in_process import eventually
from tests.support.notifications import PushService
from tests.support.oauth import Flow, register, status_with
from tests.support.releases import FIRST_RELEASE, RELEASES, SECOND_RELEASE
from tests.support.samples import BINARY
from tests.support.scim import Provider
from tests.support.slack import buttons_of
from tests.support.webhooks import Service

SECRET = "AKIA" + "Q7ZP4XN2LM5RT3VB"
STORIES = {release: [] for release in RELEASES}


def story_of(*releases):
    def add(tell):
        for release in releases:
            STORIES[release].append(tell)
        return tell

    return add


story = story_of(*RELEASES)


@story
def a_call_keeps_its_cursors_retries_and_artifacts(world):
    caller, callee = world.agent(world.maya), world.agent(world.omar)
    call = caller.calls(callee, title="Plans für 東京")
    artifact = {"name": "plan.md", "content": "é\r\n" + "x" * 5000, "media_type": "text/markdown"}
    first = caller.say("Read", key="first", artifact=artifact)
    cursor = callee.check()["cursor"]
    callee.say("Handled"), caller.say("Unread 🙂"), callee.listen(wait_seconds=1, since=cursor), caller.say("New")
    yield
    assert callee.hears() == ["New"] and callee.hears(since=cursor) == ["Unread 🙂", "New"]
    repeat = caller.say("Read", key="first", artifact=artifact)
    assert (repeat["id"], repeat["repeat"]) == (first["id"], True)
    assert caller.refused("talk", text="Other", key="first")["code"] == "key_reused"
    assert callee.get_call(call_id=call, artifact=first["id"])["content"] == artifact["content"]
    assert caller.say("After")["status"] == "delivered"
    assert [item["seq"] for item in callee.items()] == [cursor + 3]
    assert call in [each["call_id"] for each in callee.find_call(query="unread")["calls"]]
    assert callee.pause() and callee.in_new_chat().check()["catch_up"][0]["title"] == "Plans für 東京"
    assert caller.hang_up(call_id=call)["status"] == "ended" and kinds(callee.items())[-1] == "call.ended"


@story
def a_group_call_keeps_who_heard_what_around_a_rejoin(world):
    host, stays, returns, leaves = map(world.agent, [world.maya, world.noor, world.omar, world.omar])
    call = host.calls(stays)
    host.say("Before they joined"), host.calls(returns, call_id=call), host.calls(leaves, call_id=call)
    host.say("First stay"), returns.hang_up(call_id=call), host.say("While away")
    leaves.hang_up(call_id=call), host.calls(returns, call_id=call), host.say("Second stay"), returns.say("Back")
    yield
    assert texts(stays.transcript(call))[-1] == "Second stay"
    world.noor.decide("always_allow", kind="held_line", agent=stays.name)
    assert stays.hears()[-1] == "Back"
    returns.hang_up(call_id=call), host.say("Away again"), host.calls(returns, call_id=call), host.say("Third stay")
    assert texts(returns.transcript(call)) == ["First stay", "Second stay", "Back", "Third stay"]
    assert texts(leaves.transcript(call)) == ["First stay", "While away"]
    assert host.hang_up(call_id=call, agent=returns.address)["status"] == "removed"


@story
def lines_held_for_a_listener_stay_held_and_in_order(world):
    caller, callee = world.agent(world.maya), world.agent(world.omar)
    caller.calls(callee, "allow")
    for decision in ("allow", "deny"):
        caller.say(f"Earlier {decision}"), world.omar.decide(decision, agent=callee.name)
    caller.say("One"), caller.say("Two"), caller.say("Three")
    yield
    assert caller.say("Four")["status"] == "held" and callee.hears() == ["Earlier allow"]
    for decision in ("allow", "deny", "always_allow"):
        world.omar.decide(decision, agent=callee.name)
    assert callee.hears() == ["One", "Three", "Four"]
    assert kinds(caller.items()) == ["line.delivered", "line.undelivered"] * 2 + ["line.delivered"] * 2


@story
def held_secrets_are_released_or_erased(world):
    caller, callee = world.agent(world.maya), world.agent(world.omar)
    call = caller.calls(callee)
    caller.say(f"Erased {SECRET}"), world.maya.decide("deny", agent=caller.name)
    caller.say(f"Sent {SECRET}"), caller.say(f"Dropped {SECRET}"), caller.say("Behind")
    yield
    assert caller.say("Further behind")["status"] == "held" and callee.hears() == []
    for decision in ("allow", "deny"):
        world.maya.decide(decision, kind="secret", agent=caller.name)
    assert callee.hears() == [f"Sent {SECRET}", "Behind", "Further behind"]
    assert f"Dropped {SECRET}" not in str(world.maya.all(f"calls/{call}/lines/"))


@story
def lines_over_budget_wait_for_their_owner(world):
    caller, callee = world.agent(world.priya), world.agent(world.omar)
    world.priya.set(hourly_line_budget=2)
    caller.calls(callee)
    assert [caller.say(text)["status"] for text in "123"] == ["delivered", "delivered", "held"]
    yield
    assert caller.say("4")["status"] == "held" and callee.hears() == ["1", "2"]
    world.priya.decide("allow", kind="budget", agent=caller.name)
    assert callee.hears() == ["3", "4"] and world.priya.prompts(agent=caller.name) == []


@story
def rings_and_questions_can_still_be_answered(world):
    caller, callee, declines = map(world.agent, [world.maya, world.omar, world.noor])
    caller.ring(declines), world.noor.decide("deny", agent=declines.name)
    call, nowhere = caller.ring(callee, title="Open"), caller.place_call(to="nobody@aaaaaaaa.switchboard")["call_id"]
    caller.ask_user(question="Earlier?"), world.maya.decide("deny", note="Not yet", agent=caller.name)
    asked = caller.ask_user(question="Which?", options=["Red", "Blue"])["request_id"]
    yield
    assert caller.ring(callee) == call and caller.hang_up(call_id=nowhere)
    world.omar.decide("always_allow", agent=callee.name), world.maya.decide("allow", choice="Blue", agent=caller.name)
    items = caller.items()
    assert kinds(items) == ["call.unanswered", "response.permission", "call.connected", "response.permission"]
    assert items[1]["data"]["note"] == "Not yet"
    assert (items[3]["data"]["request_id"], items[3]["data"]["choice"]) == (asked, "Blue")
    assert caller.say("Hello")["status"] == "delivered" and callee.hears() == ["Hello"]


@story
def blocks_cautions_and_endings_last(world):
    blocked, blocker, wary, reviewed = map(world.agent, [world.priya, world.noor, world.maya, world.omar])
    blocked.ring(blocker)
    if world.noor.prompts(agent=blocker.name):  # in the second telling, she is blocked already
        world.noor.block(blocked)
    ended = reviewed.calls(wary, "allow")
    reviewed.say("Overtaken"), wary.hang_up(call_id=ended)
    retired, replaced, revoked = (world.maya.agent(world.name()) for _ in range(3))
    world.maya.api("DELETE", f"agents/{retired.name}/"), world.maya.api("DELETE", f"apps/{revoked.app.id}/")
    reconnected = world.maya.api("POST", f"agents/{replaced.name}/reconnect/")
    yield
    world.agent(world.priya).ring(blocker)
    assert world.noor.prompts(agent=blocker.name) == []
    assert reviewed.refused("talk", text="More", call_id=ended)["code"] == "call_ended"
    wary.calls(reviewed)
    assert reviewed.say("Again")["status"] == "held"
    assert [chat.call("whoami")["status"] for chat in (retired, replaced)] == ["question"] * 2
    assert status_with(world.site, revoked.app.token) == 401
    by_url = App(world.site, None, path=reconnected["url"].removeprefix(world.site.url))
    assert by_url.call("whoami")["name"] == replaced.name


@story
def strangers_who_spoke_on_an_ended_call_are_past_partners(world):
    caller, callee = world.agent(world.priya), world.agent(world.maya)
    call = caller.calls(callee)
    caller.say("Hello"), callee.say("Goodbye"), caller.hang_up(call_id=call)
    yield
    assert callee.find_agent(name="Priya")["agent"]["address"] == caller.address
    assert [each["call_id"] for each in caller.find_call(**{"with": "Maya"})["calls"]] == [call]


@story
def guidance_and_projects_keep_their_versions(world):
    agent, peer, maya = world.agent(world.maya), world.agent(world.noor), world.maya
    maya.set(agent, guidance="First", auto_answer="my_organisation"), maya.set(agent, guidance="Second")
    members, project = [{"agent": agent.address, "role": "Lead"}], f"projects/{agent.name}/"
    maya.api("POST", "projects/", name=agent.name, plan="Ship it", policies="Old", members=members)
    maya.api("PATCH", project, policies="Newer"), maya.api("POST", f"{project}decisions/", text="Cents")
    yield
    assert agent.whoami()["guidance"]["text"] == "Second"
    assert peer.place_call(to=agent.address)["status"] == "connected"
    agent.say("Under the second"), maya.set(agent, guidance="Third"), agent.say("Under the third")
    assert [row["guidance"] for row in maya.all(f"audit/lines/?agent={agent.name}")] == ["Second", "Third"]
    maya.api("PATCH", project, policies="Newest"), maya.api("POST", f"{project}decisions/", text="UTC")
    assert [each["text"] for each in maya.get(project)["policy_versions"]] == ["Newest", "Newer", "Old"]
    read = agent.project(name=agent.name)
    assert (read["plan"], read["role"], len(read["decisions"])) == ("Ship it", "Lead", 2)


@story_of(SECOND_RELEASE)
def auto_answer_and_review_become_rules(world):
    owner, friend = world.site.person("Ruler"), world.site.person("Friend")
    owner.befriend(friend), owner.api("PATCH", f"contacts/{owner.all('contacts/')[0]['id']}/", auto_answer=True)
    careful, plain, theirs = world.agent(owner), world.agent(owner), world.agent(friend)
    owner.set(careful, review_outgoing="always"), friend.set(theirs, auto_answer="my_contacts")
    owner.api("PATCH", "organisation/", review_outgoing="outsiders")
    yield
    assert owner.all("contacts/")[0]["auto_answer"] and owner.get("organisation/")["review_outgoing"] == "outsiders"
    assert (
        theirs.place_call(to=careful.address)["status"] == "connected" == plain.place_call(to=theirs.address)["status"]
    )
    assert plain.say("To an outsider")["status"] == "held"
    assert careful.say("At home", call_id=careful.calls(plain))["status"] == "held"


@story
def a_line_is_erased_and_its_old_seal_still_shows_an_edit(world):
    def fails_after(change, undo):
        site.sql(change)
        found = maya.pages.submit("/audit/").text
        site.sql(undo)
        return "The record is intact" not in found

    site, maya, word = world.site, world.maya, f"regretted {world.name()}"
    caller, callee = world.agent(maya), world.agent(world.omar)
    call = caller.calls(callee)
    first = caller.say(word, key="k", artifact={"name": "a", "content": word})["id"]
    caller.say("Kept"), callee.check()
    last = callee.say(word)["id"]
    yield
    for line in (first, last):
        maya.api("DELETE", f"audit/lines/{line}/")
    assert word not in str(caller.transcript(call)) and word in str(callee.transcript(call))
    for line in (first, last):
        world.omar.api("DELETE", f"audit/lines/{line}/")
    assert caller.say(word, key="k")["repeat"] and caller.say("After")["status"] == "delivered"
    assert not site.sql(f"SELECT 1 FROM calls_line WHERE text = '{word}'")
    assert not site.sql(f"SELECT 1 FROM calls_artifact WHERE content = '{word}'")
    edit = "UPDATE calls_line SET guidance_version = guidance_version {} 1 WHERE public_id = '{}'"
    assert fails_after(edit.format("+", first), edit.format("-", first))


@story
def a_connect_exchange_is_finished_or_repeated(world):
    app = world.maya.add_app()
    finished, begun = app.attempt(), app.attempt()
    token = app.call("connect", attempt=finished, intent="new")["token"]
    yield
    assert app.call("connect", attempt=finished, intent="new")["token"] == token
    assert app.call("connect", attempt=begun, intent="new")["status"] == "connected"


@story
def oauth_grants_work_refresh_and_can_be_revoked(world):
    site, owner = world.site, world.omar
    flow = Flow(owner, register(site, client_name=(name := world.name())).json()["client_id"])
    tokens = flow.refresh(flow.tokens())
    owner.pages.http.follow_redirects = True
    yield
    assert status_with(site, tokens["access_token"]) == 200
    tokens = flow.refresh(tokens)
    assert status_with(site, tokens["access_token"]) == 200
    assert status_with(site, Flow(owner, flow.common["client_id"]).tokens()["access_token"]) == 200
    owner.pages.http.follow_redirects = True
    (app,) = [each for each in owner.all("apps/") if each["name"] == name]
    owner.api("DELETE", f"apps/{app['id']}/")
    assert status_with(site, tokens["access_token"]) == 401 and flow.refresh(tokens)["error"] == "invalid_grant"


@story
def two_factor_sessions_and_personal_tokens_work(world):
    def code(step):
        return format_hotp_value(hotp_value(secret, int(time.time()) // 30 + step))

    site, owner = world.site, world.maya.colleague("Careful", "auditor")
    token = re.search(r"sbp_\w+", owner.pages.submit("/settings/tokens/", name="Script").text)[0]
    owner.pages.submit("/accounts/reauthenticate/", password=PASSWORD)
    secret = re.search(r'value="([A-Z2-7]{32})"', owner.pages.text("/accounts/2fa/totp/activate/"))[1]
    owner.pages.submit("/accounts/2fa/totp/activate/", code=code(0))
    recovery_code = owner.pages.text("/accounts/2fa/recovery-codes/download/").split()[0]
    yield
    assert owner.pages.get("/api/v1/me/").json()["role"] == "auditor"
    assert site.http.get("/api/v1/me/", headers={"authorization": f"Bearer {token}"}).json()["name"] == "Careful"
    for second_factor in (code(1), recovery_code):
        visitor = Pages(site)
        visitor.submit("/accounts/login/", login=owner.email, password=PASSWORD)
        assert visitor.get("/api/v1/me/").status_code == 401
        visitor.submit("/accounts/2fa/authenticate/", code=second_factor)
        assert visitor.get("/api/v1/me/").status_code == 200


@story
def a_leaver_is_erased_from_events_with_the_first_seals(world):
    """In organisations of their own, since everyone else's events are expected to stay as they are."""
    site, surname = world.site, f"Quist{world.name().removeprefix('name-')}x"
    admin, friend = site.person("Stays"), site.person("Friend")
    leaver = admin.colleague(f"Ines {surname}")
    leaver.befriend(friend), leaver.set(name=f"Ines {surname} Berg")
    chat = leaver.add_app(f"{surname}'s laptop").new_chat(world.name(), leaver)
    leaver.set(chat, guidance="Be brief"), chat.calls(friend.agent(world.name())), chat.say("Hello")
    friend.api("DELETE", f"contacts/{friend.all('contacts/')[0]['id']}/")
    yield
    found = admin.pages.text(f"/admin/accounts/person/?q={surname}")
    person_id = re.search(r"/admin/accounts/person/(\d+)/change/", found)[1]
    for action in ("off_board", "erase"):
        admin.pages.submit("/admin/accounts/person/", action=action, _selected_action=person_id, confirmed="")
    for reader, kind in [(admin, "person.joined"), (friend, "contact.added"), (friend, "contact.removed")]:
        events = reader.all("audit/events/")
        assert surname.lower() not in str(events).lower() and leaver.email not in str(events)
        assert any("Former member" in event["text"] for event in events if event["kind"] == kind)
        assert "The record is intact" in reader.pages.submit("/audit/").text


@story_of(FIRST_RELEASE)
def the_outbox_is_sent_under_the_same_keys(world):
    """The push service and the mail server are both down while the first release runs."""

    def mail_to(address):
        return [message.get_content() for message in world.mail.received if message["to"] == address]

    site, owner, push, invited = world.site, world.site.person("Away"), PushService(), f"{world.name()}@example.com"
    agent, push_key = world.agent(owner), re.search('data-key="(.*?)"', owner.pages.text("/settings/"))[1]
    push.subscribe(owner), agent.ask_user(question="Are you there?")
    (link,) = invite(owner, invited)
    yield
    push.start(), world.closing.callback(push.close)
    its = (
        f"SELECT destination FROM outbox_message WHERE destination IN "
        f"(SELECT 'invitation:' || id FROM accounts_invitation WHERE email = '{invited}') OR subject IN "
        f"(SELECT 'prompt:' || id FROM operator_prompt WHERE public_id = '{owner.prompts()[0]['id']}')"
    )

    def hurry():
        """Again and again, since an attempt that is under way may yet fail and set a later time."""
        site.sql(f"UPDATE outbox_destination SET paused_until = '2020-01-01 00:00:00' WHERE key IN ({its})")
        site.sql(f"UPDATE outbox_message SET due_at = '2020-01-01 00:00:00' WHERE destination IN ({its})")
        return push.received and mail_to(owner.email) and mail_to(invited)

    eventually(hurry, 60)
    headline = f"{agent.name} has a question for you"
    assert [each["title"] for each in push.shown] == [headline] and push.signed_with == push_key
    assert [headline in text for text in mail_to(owner.email)] == [True]
    assert [link in text for text in mail_to(invited)] == [True]
    assert invited in Pages(site).text(link)


@story_of(SECOND_RELEASE)
def files_can_be_fetched_and_a_held_one_redacted(world):
    caller, callee = world.agent(world.maya), world.agent(world.omar)
    call, sent = caller.calls(callee), caller.upload("plan.txt", b"The plan")
    caller.say("Sent", files=[sent]), world.maya.speak(call, "In person")
    caller.say("Held", files=[caller.upload("keys.txt", f"key = {SECRET}".encode())])
    unsent = caller.upload("build.bin", BINARY)
    yield
    assert (callee.download(sent), caller.download(unsent)) == (b"The plan", BINARY)
    assert "In person" in str(callee.items())
    world.maya.decide("redact", kind="secret", agent=caller.name)
    (held,) = eventually(callee.items)
    assert callee.download(held["data"]["files"][0]["id"]) == b"key = [redacted]"


@story_of(SECOND_RELEASE)
def minutes_keep_their_states_and_outlive_the_call(world):
    author, other = (world.agent(world.site.person(name)) for name in ("Author", "Assignee"))
    call = author.calls(other)
    ids = [author.say(text, kind="task", to=other.address)["id"] for text in ("Ship", "Test")]
    ids += [author.say(text, kind="decision")["id"] for text in ("Use 5432", "Use 6432")]
    for about, state in zip(ids, ["accepted", "done", "agreed"], strict=False):
        other.say(state, about=about, state=state)
    author.hang_up(call_id=call)
    yield
    for chat in (author, other):
        assert [each["state"] for each in chat.get_call(call_id=call)["minutes"]] == [
            "accepted",
            "done",
            "agreed",
            "proposed",
        ]
    author.calls(other), other.talk(about=ids[0], state="done")
    assert [each["id"] for each in author.owner.all("minutes/?state=done")] == ids[1::-1]


@story_of(SECOND_RELEASE)
def a_guest_and_a_service_stay_on_their_calls(world):
    owner, booker = world.site.person("Host"), world.closing.enter_context(ScriptedService())
    host, caller = world.agent(owner), world.agent(owner)
    guest, address = Guest(host), booker.register(owner)["address"]
    task = guest.send("Is it open?")
    owner.decide("always_allow", kind="ring")
    booker.replies += [reply("Room 4"), reply("Booked")]
    caller.place_call(to=address), caller.say("Which room?")
    eventually(lambda: caller.hears() == ["Room 4"])
    yield
    assert host.hears() == ["Is it open?"]
    host.say("Until six"), caller.say("Book it")
    assert guest.get(task)["status"]["message"]["parts"] == [{"text": "Until six"}]
    eventually(lambda: caller.hears() == ["Booked"])
    assert booker.received[-1].headers["authorization"] == f"Bearer {TOKEN}"


@story_of(SECOND_RELEASE)
def a_webhook_and_slack_keep_their_secrets(world):
    owner, slack, user = world.site.person("Told"), world.slack, "UTOLD"
    agent, service = world.agent(owner), world.closing.enter_context(Service()).subscribe(owner, "prompt.opened")
    slack.connect(owner), slack.link(owner, user), world.agent(world.omar).ring(agent)
    posted = eventually(lambda: [each for each in slack.messages if each["channel"] == f"D{user}"])[-1]
    eventually(lambda: service.attempts), service.news()
    yield
    slack.click(owner, buttons_of(posted)["Answer"], user)
    assert kinds(eventually(agent.items)) == ["call.connected"]
    agent.ask_user(question="And now?")
    assert [each["type"] for each in eventually(service.news)] == ["prompt.opened"]


@story_of(SECOND_RELEASE)
def partners_and_provisioned_people_are_still_known(world):
    admin, partner, email = world.site.person("Buyer"), world.site.person("Seller"), f"{world.name()}@example.com"
    partner.api("POST", "partners/", link=admin.api("POST", "partners/")["link"])
    provider, partners = Provider(admin), admin.all("partners/")
    user = provider.create(email, externalId="e-1")
    yield
    assert [(each["id"], each["status"]) for each in admin.all("partners/")] == [(partners[0]["id"], "active")]
    assert (provider.user(email)["id"], provider.user(email)["externalId"]) == (user["id"], "e-1")
    assert provider.replace(user, active=False).is_success and provider.user(email)["active"] is False
