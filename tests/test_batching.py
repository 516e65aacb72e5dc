"""Statements that wait to share a round trip behave as if each had run at once."""

import pytest
from django.db import IntegrityError, transaction

from accounts.models import Organisation
from agents.models import Agent
from calls.models import Item, Line
from core.rows import insert, new, prepared, update
from core.statements import batching


@prepared
def agents_named(name: str):
    return Agent.objects.filter(name=name)


@pytest.fixture
def agent(caller):
    return Agent.objects.get()


def test_a_read_ahead_sees_the_writes_before_it_and_none_after(agent):
    with batching():
        update(agent, purpose="First")
        earlier = agents_named.ahead(agent.name)
        update(agent, purpose="Second")
        later = agents_named.ahead(agent.name)

        assert [rows()[0].purpose for rows in (later, earlier)] == ["Second", "First"]


@pytest.mark.parametrize("wrong", [{"seq": None}, {"line_id": 10**9}], ids=["at once", "at the commit"])
def test_a_failure_in_the_last_batch_stores_nothing_and_runs_no_hook(agent, wrong):
    hooks = []

    with pytest.raises(IntegrityError), batching():
        insert(line := new(Line, kind="status"))
        update(agent, purpose="Changed")
        transaction.on_commit(lambda: hooks.append("ran"))
        insert(new(Item, **{"agent_id": agent.id, "seq": 2, "line_id": line.id} | wrong), with_ids=False)

    assert (agents_named(agent.name)[0].purpose, Line.objects.count(), hooks) == ("Plans releases", 0, [])


@pytest.mark.parametrize("nested", [False, True])
def test_a_batch_commits_nothing_that_django_would_roll_back(agent, nested):
    with transaction.atomic() if nested else batching():
        if nested:
            with batching():
                update(agent, purpose="Changed")
        else:
            update(agent, purpose="Changed")
        transaction.set_rollback(True)

    assert Agent.objects.get().purpose == "Plans releases"


def test_compiled_rows_equal_the_orms(agent):
    def columns(instance):
        return {field.attname: getattr(instance, field.attname) for field in instance._meta.concrete_fields}

    given = {"name": "Acme", "code": "abcd1234", "created_at": agent.created_at}

    assert columns(agents_named(agent.name)[0]) == columns(agent)
    assert columns(new(Organisation, **given)) == columns(Organisation(**given))
