"""One row, lock, tenant or slow receiver makes no other's deadline late."""

import asyncio
import importlib
import threading
from datetime import timedelta
from unittest import mock

import pytest
from django.db import connection, transaction
from django.utils import timezone

from calls import listen_windows
from calls.locks import lock_call
from calls.models import Call
from config.tasks import send_messages, sweep
from core import logs
from core import sweep as sweeping
from integrations import prompts
from outbox import dispatcher
from outbox.models import Destination, Message
from switchboard_operator import expiry
from switchboard_operator.models import Prompt, PromptState
from tests.support.doors import kinds
from tests.support.in_process import eventually, in_own_connection


@pytest.fixture(autouse=True)
def _nothing_logged_yet():
    importlib.reload(logs)


def failing_for(function, is_broken):
    def run(*arguments, **options):
        if is_broken(*arguments):
            raise ValueError("a row that always fails")
        return function(*arguments, **options)

    return mock.Mock(side_effect=run)


def test_a_ring_that_always_fails_stops_no_later_row_or_step(caller, callee, third, clock, monkeypatch, caplog):
    broken, other = caller.ring(callee), caller.ring(third)
    callee.ask_user(question="May I?")
    end_ring = failing_for(expiry.end_ring, lambda locked, *_: locked.call.public_id == broken)
    monkeypatch.setattr(expiry, "end_ring", end_ring)
    monkeypatch.setattr(sweeping, "time", ticks := mock.Mock(**{"monotonic.return_value": 0}))

    clock.pass_(hours=25)

    assert [item["call_id"] for item in caller.items()] == [other]
    assert kinds(callee.items()) == ["response.permission"]

    for second in range(1, 20):
        ticks.monotonic.return_value = second
        sweep()
    assert end_ring.call_count == 2 + len([1, 3, 7, 15])
    assert ["expire_ring failed for id" in each.message for each in caplog.records] == [True]

    monkeypatch.undo()
    sweep()
    assert [item["call_id"] for item in caller.items()] == [broken]


def test_a_window_that_fails_does_not_undo_those_ended_with_it(caller, callee, third, clock, monkeypatch):
    for chat in (caller, callee, third):
        chat.listen(wait_seconds=0)
    failing = failing_for(listen_windows.update, lambda agent: agent.name == "builder")
    monkeypatch.setattr(listen_windows, "update", failing)

    clock.pass_(hours=25)

    still_open = listen_windows.Agent.objects.filter(cap_ends_at__isnull=False)
    assert [agent.name for agent in still_open] == ["builder"]


def test_a_step_that_cannot_run_stops_no_other_and_leaves_the_sweep_late(site, caplog):
    ended, rounds = [], []
    steps = [sweeping.Step(lambda: 1 / 0, ended.append), sweeping.Step(lambda: [(7, 1)], ended.append)]

    sweeping.run_steps(steps, on_round=lambda: rounds.append(1))

    assert (ended, rounds) == ([7], []) and "ZeroDivisionError" in caplog.text


def test_a_deadline_that_passes_during_another_tenants_backlog_waits_one_turn(caller, callee, clock, monkeypatch):
    caller.ask_user(question="May I?"), callee.ask_user(question="May I?")
    template, waiting = Prompt.objects.order_by("id")
    for number in range(5 * sweeping.ROWS_PER_TURN):
        template.pk, template.public_id = None, f"copy{number}"
        template.save()
    Prompt.objects.exclude(id=waiting.id).update(expires_at=timezone.now())
    order, respond = [], expiry.respond

    def respond_and_let_time_pass(agent, question):
        order.append(agent.name)
        Prompt.objects.filter(id=waiting.id).update(expires_at=timezone.now())
        respond(agent, question)

    monkeypatch.setattr(expiry, "respond", respond_and_let_time_pass)

    sweep()

    assert order.index("builder") <= sweeping.ROWS_PER_TURN + 1
    assert not Prompt.objects.filter(state=PromptState.OPEN).exists()


def test_a_locked_call_is_passed_over_until_it_is_free(caller, callee, third, peer, clock, caplog):
    locked = caller.ring(callee)
    third.ring(peer)
    clock.skip(hours=25)
    if connection.vendor == "postgresql":  # on SQLite, whoever holds a call holds the whole database
        with transaction.atomic():
            lock_call(Call.objects.get(public_id=locked).id)
            in_own_connection(sweep).result(30)
            assert kinds(third.items()) == ["call.unanswered"]

    sweep()

    assert kinds(caller.items()) == ["call.unanswered"] and not caplog.records


def test_mail_that_outlasts_its_claim_goes_once(caller, callee, third, mail, clock, monkeypatch):
    monkeypatch.setattr(dispatcher, "RENEW_SECONDS", 0.02)
    arrived, let_go, accept = threading.Event(), threading.Event(), mail.handle_DATA

    async def accept_the_first_slowly(*arguments):
        if not arrived.is_set():
            arrived.set()
            await asyncio.to_thread(let_go.wait, 30)
        return await accept(*arguments)

    mail.handle_DATA = accept_the_first_slowly
    mail.start()
    for chat in (caller, callee, third):
        chat.ask_user(question="May I?")
    clock.skip(minutes=3)
    first_worker = in_own_connection(send_messages)
    assert arrived.wait(30)

    eventually(lambda: Message.objects.count() == 1)
    for _ in range(4):
        clock.skip(seconds=10)
        eventually(Destination.objects.filter(claimed_until__gt=timezone.now() + timedelta(seconds=15)).exists)
        send_messages()  # a second worker
    let_go.set()
    first_worker.result(30)

    assert sorted(each["to"] for each in mail.received) == sorted(c.owner.email for c in (caller, callee, third))
    assert not Message.objects.exists()


def test_a_message_that_cannot_be_written_holds_up_no_other(caller, callee, mail, clock, monkeypatch):
    mail.start()
    caller.ask_user(question="May I?"), callee.ask_user(question="May I?")
    monkeypatch.setattr(prompts, "headline", failing_for(prompts.headline, lambda each: each.agent.name == "planner"))
    clock.skip(minutes=3)

    send_messages()

    assert [each["to"] for each in mail.received] == [callee.owner.email]
    assert Message.objects.get().attempts == 1
