"""Checking the record from the audit page."""

import contextlib
import logging
from collections.abc import Iterator
from itertools import islice
from typing import Any
from urllib.parse import quote

from django.db import DataError
from django.urls import reverse
from django.utils.translation import gettext as _

from accounts.models import Organisation
from calls.verification import verify_organisation
from calls.verification.reading import Finding
from core.refusals import Refusal

_FINDINGS_SHOWN = 50
_log = logging.getLogger(__name__)


def check_record(organisation: Organisation) -> dict[str, Any]:
    """The first findings with their links, and how many there are in all."""
    findings = verify_organisation(organisation)
    shown = [(finding.text, _url_of(finding)) for finding in islice(findings, _FINDINGS_SHOWN)]
    return {"findings": shown, "found": len(shown) + sum(1 for _finding in findings)}


def _url_of(finding: Finding) -> str:
    name = quote(finding.name, safe="")  # not through `reverse`, which would fail on some edited names
    if finding.about == "event":
        return f"{reverse('audit_events')}?link={name}"
    if finding.about == "agent":
        return f"{reverse('audit_agents')}{name}/"
    line = quote(finding.line, safe="")
    return f"{reverse('audit_calls')}{name}/" + (f"?at={line}#{line}" if line else "")


@contextlib.contextmanager
def refusing_unreadable_rows() -> Iterator[None]:
    """For the pages that findings link to. An impossible date fails in the database's driver, or when it is shown."""
    try:
        yield
    except (DataError, OverflowError, ValueError):
        _log.exception("An audit page met a row that it cannot read.")
        message = _("A row on this page cannot be read, as when its date is impossible. Check the record, under Audit.")
        raise Refusal("conflict", message) from None
