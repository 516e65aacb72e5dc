"""The hot paths' compiled queries and batched writes do what the ORM would."""

import gc
from functools import partial

import pytest
from django.db import IntegrityError, OperationalError, connection, transaction

from accounts.models import Organisation
from agents.models import Agent
from calls.models import Item, Line
from core import timeouts
from core.batches import batch, insert, insert_later, new, update
from core.rows import Prepared, prepared
from tests.support.doors import App, tool_call
from tests.support.oauth import Flow
from tests.support.peers import Peer, event, settle


@prepared
def agents_named(name: str):
    return Agent.objects.filter(name=name)


@pytest.fixture
def agent(caller):
    return Agent.objects.get()


def test_every_kind_of_read_sees_the_writes_before_it(agent):
    with batch():
        update(agent, purpose="Overwritten", listed=False)
        update(agent, purpose="First")
        compiled = agents_named(agent.name)[0]
        update(agent, purpose="Second")

        assert (compiled.purpose, compiled.listed, Agent.objects.get().purpose) == ("First", False, "Second")


def test_more_statements_than_a_connection_keeps_prepared(agent, monkeypatch):
    if connection.vendor == "postgresql":
        monkeypatch.setattr(connection.connection, "prepared_max", 2)

    for changes in [{"purpose": "First"}, {"listed": False}, {"purpose": "Last", "listed": True}] * 2:
        update(agent, **changes)
        assert changes.items() <= vars(agents_named(agent.name)[0]).items()


@pytest.mark.parametrize("wrong", [{"seq": None}, {"line_id": 10**9}], ids=["at once", "at the commit"])
def test_a_failure_in_the_last_batch_stores_nothing_and_runs_no_hook(agent, wrong):
    hooks = []

    with pytest.raises(IntegrityError), batch():
        insert(line := new(Line, kind="status"))
        update(agent, purpose="Changed")
        transaction.on_commit(lambda: hooks.append("ran"))
        insert_later(new(Item, **{"agent_id": agent.id, "seq": 2, "line_id": line.id} | wrong))

    assert (agents_named(agent.name)[0].purpose, Line.objects.count(), hooks) == ("Plans releases", 0, [])


@pytest.mark.parametrize("nested", [False, True])
def test_a_batch_commits_nothing_that_django_would_roll_back(agent, nested):
    with transaction.atomic() if nested else batch():
        if nested:
            with batch():
                update(agent, purpose="Changed")
        else:
            update(agent, purpose="Changed")
        transaction.set_rollback(True)

    assert Agent.objects.get().purpose == "Plans releases"


def loaded(instance):
    """Its columns, annotations and related rows."""
    cached = instance._state.fields_cache.items()
    related = {name: each and loaded(each) for name, each in cached if name != "+"}  # which leads back to its parent
    return {name: value for name, value in vars(instance).items() if name[0] != "_"} | related


def test_a_new_instance_equals_the_orms(agent):
    given = {"name": "Acme", "code": "abcd1234", "created_at": agent.created_at}

    assert loaded(new(Organisation, **given)) == loaded(Organisation(**given))


def test_every_prepared_query_gives_the_orms_answer(site, caller, callee, third, omar, clock, monkeypatch, settings):
    run, compared, differing = Prepared.__call__, set(), []

    def compare(query, *arguments):
        rows = run(query, *arguments)
        expected = query.query(*arguments)
        # PostgreSQL may plan the two apart, so rows come in the same order only if the query asks for one.
        in_order = list if expected.ordered else partial(sorted, key=lambda each: each.pk)
        if [loaded(each) for each in in_order(rows)] != [loaded(each) for each in in_order(expected)]:
            differing.append(query.query.__name__)
        if rows:
            compared.add(query)
        return rows

    monkeypatch.setattr(Prepared, "__call__", compare)
    call = caller.calls(callee)
    phone = callee.through(omar.add_app())
    phone.check(), callee.listen(wait_seconds=0)
    for _ in range(2):
        caller.say("Hello", key="k", to="builder"), callee.check(), callee.check(), phone.check()
    clock.skip(minutes=6)
    phone.check(), callee.check(since=0), callee.say("Reply", call_id=call), caller.say("Again")
    question = caller.ask("Well?", key="q")
    callee.check(), callee.say("A moment"), callee.answer(question, "Yes"), caller.ask("Well?", key="q")
    callee.in_new_chat().check()
    signed_in = f"Bearer {Flow(omar).tokens()['access_token']}"
    App(site, None, path="/mcp").post(tool_call("whoami", {"as": callee.token}), authorization=signed_in)
    program = f"Bearer {omar.api('POST', 'agents/', name='program')['token']}"
    App(site, None, path="/mcp").post(tool_call("whoami", {}), authorization=program)
    settings.PRIVATE_HOSTS = ["127.0.0.1"]
    with Peer(site, "zebra234") as zebra:
        afar = zebra.pair(omar).calls(callee)
        for text in ("One", "Two"):
            said = callee.say(text, call_id=afar)["id"]
            settle()
        zebra.ask(zebra.batch(afar, event("line", line=said, text="Under a used id")))

    gc.collect()  # what other tests have dropped does not count
    every = {each for each in gc.get_objects() if type(each) is Prepared} - {agents_named}
    assert (differing, [each.query.__name__ for each in every - compared]) == ([], [])


def test_a_statement_that_runs_too_long_is_stopped(site, monkeypatch):
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n"
    monkeypatch.setattr(timeouts, "STATEMENT", 1)
    connection.close()

    with pytest.raises(OperationalError), connection.cursor() as cursor:
        cursor.execute(endless)
    connection.close()
