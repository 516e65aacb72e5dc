"""Finishes the redactions that were too large for their request."""

from collections.abc import Callable
from datetime import timedelta

from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.models import person_topic
from core.hub import hub
from core.languages import speaking
from core.refusals import Refusal
from core.sweep import report
from switchboard_operator.decisions import redact_and_send
from switchboard_operator.models import Prompt
from switchboard_operator.prompts import live_prompts

_CLAIM = timedelta(minutes=3)  # then another worker takes it, in case this one died. Only the first to finish counts.


def finish_redactions(*, should_stop: Callable[[], bool]) -> None:
    """One of each organisation's in turn."""
    due = live_prompts().filter(redact_at__lte=timezone.now()).select_related("owner__organisation")
    for prompt in {each.owner.organisation_id: each for each in due.order_by("-id")}.values():
        if not should_stop() and due.filter(id=prompt.id).update(redact_at=timezone.now() + _CLAIM):
            with speaking(prompt.owner.language):
                _finish(prompt)


def _finish(prompt: Prompt) -> None:
    try:
        redact_and_send(prompt, prompt.note)
    except Exception as error:
        if not isinstance(error, Refusal):
            report("finish_redactions", error)
        problem = (
            error.message if isinstance(error, Refusal) else _("Redacting failed, and nothing was sent. Try again.")
        )
        live_prompts().filter(id=prompt.id).update(redact_at=None, redaction_error=problem)
        hub.announce(person_topic(prompt.owner_id))
