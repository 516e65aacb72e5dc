"""Checks the record against its seals, and names each place where they disagree."""

from collections.abc import Iterator

from accounts.models import Organisation
from calls.verifying.agents import verify_agents
from calls.verifying.calls import verify_calls
from calls.verifying.events import verify_events
from calls.verifying.findings import Finding
from calls.verifying.messages import verify_messages


def verify_organisation(organisation: Organisation) -> Iterator[Finding]:
    """Its event log, its Agents with their guidance, and every call that they were on. They may grow meanwhile."""
    yield from verify_events(organisation)
    yield from verify_agents(organisation)
    yield from verify_messages(organisation)
    yield from verify_calls(organisation)
