"""Checks the record against its seals, and names each place where they disagree."""

import math
from collections.abc import Iterator

from accounts.leaving.models import was_deleted
from accounts.models import Organisation
from calls.verification.agents import verify_agents, verify_messages
from calls.verification.calls import verify_calls
from calls.verification.erased import verify_erasures
from calls.verification.events import verify_events
from calls.verification.files import verify_files
from calls.verification.reading import Finding

FILE_SECONDS = 6  # what a page can spare for reading files' bytes


def verify_organisation(organisation: Organisation, *, every_byte: bool = False) -> Iterator[Finding]:
    """Its event log, its Agents with their guidance, every call that they were on, and their files.

    They may grow meanwhile. It ends with a refusal if the files' storage is down.
    """
    if was_deleted(organisation.id):  # what is left of it is checked as part of the records that hold it
        return
    yield from verify_events(organisation)
    yield from verify_agents(organisation)
    yield from verify_messages(organisation)
    yield from verify_calls(organisation)
    yield from verify_erasures(organisation)
    yield from verify_files(organisation, math.inf if every_byte else FILE_SECONDS)
