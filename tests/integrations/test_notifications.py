"""Push and email, against receivers on loopback."""

import socket

import pytest

from config import settings as defaults
from config.tasks import send_messages, sweep
from tests.support.admin import invite
from tests.support.doors import kinds
from tests.support.in_process import eventually, in_own_connection


def test_a_push_is_retried_until_the_service_is_up_and_sent_once(caller, callee, omar, push, clock):
    push.subscribe(omar)
    caller.ring(callee, title="Zebra")
    send_messages()

    push.start()
    for _ in range(2):
        clock.skip(minutes=1)
        send_messages()

    link = f"http://127.0.0.1:8000/prompts/{omar.prompts()[0]['id']}/"
    assert push.shown == [{"title": "planner is calling builder", "body": "Open your Inbox to decide.", "url": link}]


def test_a_burst_is_one_push_without_line_text(caller, reviewed, omar, push):
    push.start(), push.subscribe(omar)
    for n in range(5):
        caller.say(f"Zebra {n}")

    send_messages()

    assert [each["title"] for each in push.shown] == ["planner has a line for builder"]


def test_a_subscription_that_is_gone_is_forgotten(caller, callee, omar, push):
    push.start(), push.subscribe(omar)
    assert "Turn off in 1 browser" in omar.pages.text("/settings/")
    push.answer = 410
    caller.ring(callee)

    send_messages()

    assert "Turn off" not in omar.pages.text("/settings/")


@pytest.mark.parametrize("endpoint", ["https://elsewhere.invalid/", "https://127.0.0.1@elsewhere.invalid/", "http://["])
def test_only_known_push_services_are_accepted(omar, push, endpoint):
    response = push.subscribe(omar, endpoint)

    assert response.status_code == 400 and "known push service" in response.text


def test_an_email_goes_after_two_minutes_and_is_retried(caller, callee, reviewed, omar, mail, clock):
    caller.say("Zebra"), callee.ask_user(question="Zebra?")
    clock.skip(minutes=2, seconds=1)
    send_messages()

    mail.start()
    caller.ask_user(question="Too recent")
    for _ in range(2):
        clock.skip(seconds=40)
        send_messages()

    (message,) = mail.received
    assert (message["to"], message["subject"]) == (omar.email, "Switchboard: 2 things need you")
    assert "builder has a question for you" in message.get_content() and "Zebra" not in str(message)
    assert all(f"/prompts/{each['id']}/" in message.get_content() for each in omar.prompts())


def test_no_email_for_a_decided_prompt_or_someone_who_wants_none(caller, callee, call, maya, mail, clock):
    mail.start()
    maya.set(notify_by_email=False)
    caller.ask_user(question="May I?")
    clock.skip(minutes=3)

    send_messages()

    assert mail.received == []


def test_a_silent_mail_server_delays_nothing_else(caller, callee, omar, mail, push, clock):
    push.start(), push.subscribe(omar)
    caller.ring(callee)
    clock.skip(minutes=3)

    with socket.create_server(("127.0.0.1", mail.port)) as silent:
        sending = in_own_connection(send_messages)
        with silent.accept()[0]:
            eventually(lambda: push.received)
            clock.skip(hours=24)
            sweep()
            assert (len(push.received), kinds(caller.items()), sending.done()) == (1, ["call.unanswered"], False)
    sending.result(15)


def test_a_password_reset_is_emailed_or_says_why_not(site, maya, mail, settings):
    visitor = type(maya.pages)(site)
    assert visitor.submit("/accounts/password/reset/", email=maya.email).status_code == 503

    mail.start()
    visitor.submit("/accounts/password/reset/", email=maya.email)
    assert "/accounts/password/reset/key/" in mail.received[0].get_content()

    settings.EMAIL_IS_SET_UP = False
    assert "changepassword" in visitor.text("/accounts/password/reset/")


def test_a_refused_push_is_not_retried_and_a_pause_is_honoured(caller, callee, omar, push, clock, caplog):
    push.start(), push.subscribe(omar)
    for status in (403, 413):
        push.script.append(status)
        callee.ask_user(question=f"May I {status}?")
        send_messages(), clock.skip(hours=1), send_messages()
        assert f"It answered with an error (HTTP {status})." in omar.pages.text("/settings/")
        assert f"HTTP {status}), and will not be retried" in caplog.text
    assert len(push.received) == 2

    push.script.append((429, {"Retry-After": "600"}, b""))
    caller.ring(callee), send_messages()
    callee.ask_user(question="A new one waits too")
    clock.skip(minutes=9), send_messages()
    assert len(push.received) == 3
    clock.skip(minutes=2), send_messages()
    assert push.shown[3:] == [
        {"title": "2 things need you", "body": "Open your Inbox to decide.", "url": "http://127.0.0.1:8000/"}
    ]


def test_an_invitation_says_why_its_email_did_not_go(maya, mail, clock):
    mail.refusals = {"gone@example.com": "550 No such user", "full@example.com": "452 Try later"}
    mail.start()
    invite(maya, "gone@example.com full@example.com")

    send_messages()
    page = maya.pages.text("/admin/accounts/invitation/")
    assert all(each in page for each in ("Email not delivered", "(SMTP 550)", "Email delayed", "(SMTP 452)"))

    mail.refusals = {}
    clock.skip(hours=1), send_messages()
    assert [each["to"] for each in mail.received] == ["full@example.com"] and mail.tried.count("gone@example.com") == 1
    assert "Email delayed" not in maya.pages.text("/admin/accounts/invitation/")


def test_a_push_names_a_real_domain_and_chromiums_own_service_is_known(callee, omar, push, settings):
    push.start(), push.subscribe(omar)
    for sender, contact in [
        ("Switchboard <switchboard@localhost>", "switchboard@example.com"),
        ("switchboard@192.168.1.20", "switchboard@example.com"),
        ("switchboard@nas.local", "switchboard@example.com"),
        ("Calls <calls@example.org>", "calls@example.org"),
    ]:
        settings.DEFAULT_FROM_EMAIL = sender
        callee.ask_user(question=f"May I write to {sender}?"), send_messages()
        assert (push.claims["sub"], push.claims["aud"]) == (f"mailto:{contact}", f"http://127.0.0.1:{push.port}")

    settings.PUSH_HOSTS = defaults.PUSH_HOSTS
    assert push.subscribe(omar, "https://jmt17.google.com/fcm/send/a").status_code == 200  # stored, and never sent to


def test_a_notifications_link_shows_its_prompt_and_then_what_became_of_it(caller, callee, maya, omar, clock):
    caller.ring(callee), callee.ask_user(question="Zebra?")
    ring, question = (f"/prompts/{each['id']}/" for each in omar.prompts())

    assert f"{ring}decide/" in omar.pages.text(ring) and "Zebra?" not in omar.pages.text(ring)
    assert maya.pages.get(ring).status_code == 404
    omar.decide("allow", kind="ring")
    assert "You said yes to this" in omar.pages.text(ring)
    clock.skip(days=2)
    assert "This has expired" in omar.pages.text(question)
