"""The Operator's notices in an owner's words. An Agent's have ids and instructions, and are in `calls.notices`."""

from django.utils.translation import gettext_lazy as _

from calls.models import Kind, Line
from calls.notices import Ending, Reason, Trouble

_SENTENCES = {
    Kind.DELIVERED: _("A held line reached %(recipients)s."),
    Kind.REDACTED: _("A line was redacted before it was sent."),
    Kind.WITHDRAWN: _("A line was withdrawn before it was read."),
}
_UNDELIVERED = {
    Reason.DENIED: _("A line was not allowed to reach %(recipients)s."),
    Reason.EXPIRED: _("A line did not reach %(recipients)s: nobody decided on it in 24 hours."),
    Reason.HANG_UP: _("A line did not reach %(recipients)s: a hang-up came first."),
    Reason.WITHDRAWN: _("A line did not reach %(recipients)s: the question was withdrawn."),
    Reason.ERASED: _("A line was erased before it reached %(recipients)s."),
    Reason.REFUSED: _("A line did not reach %(recipients)s: their server would not take it."),
    Reason.UNCONFIRMED: _("A line may not have reached %(recipients)s: their server never confirmed it."),
}
_TROUBLES = {
    Trouble.UNREACHABLE: _("%(agent)s could not be reached."),
    Trouble.REJECTED: _("%(agent)s declined."),
    Trouble.INPUT_REQUIRED: _("%(agent)s wants to be told more."),
    Trouble.EMPTY: _("%(agent)s finished, and had nothing to say."),
    Trouble.HANG_UP: _("A line was not sent to %(agent)s: a hang-up came first."),
    Trouble.FILES_TOO_LARGE: _("A line was not sent to %(agent)s: its files are too large together."),
    Trouble.TOO_MANY: _("An answer from %(agent)s was lost, since too many of its lines are held."),
}
_ENDINGS = {
    Ending.OUT_OF_STEP: _(
        "The call ended, since the two servers no longer agreed on it. One side may have lost lines."
    ),
    Ending.UNREACHABLE: _("The call ended, since the two servers could not reach each other for 24 hours."),
}


def for_owner(notice: Line) -> str:
    """Empty if the Agent's wording suits a person too."""
    facts = notice.facts or {}
    names = {"recipients": ", ".join(facts.get("recipients", [])), "agent": facts.get("agent")}
    match notice.kind:
        case _ if notice.is_erased:
            return ""
        case Kind.UNDELIVERED if facts.get("rule"):
            return _("A rule kept a line from reaching %(recipients)s.") % names
        case Kind.UNDELIVERED:
            return _UNDELIVERED.get(facts.get("reason", ""), "") % names
        case Kind.SERVICE_FAILED:
            return (
                _TROUBLES.get(facts["reason"], _("%(agent)s gave no answer. An admin's Inbox has the cause.")) % names
            )
        case Kind.RESPONSE if facts.get("decision") == "expired":
            return str(_("You did not answer in 24 hours."))
        case Kind.RESPONSE if facts.get("choice"):
            return _("You chose: %(option)s") % {"option": facts["choice"]}
        case Kind.RESPONSE if facts.get("had_options"):
            return str(_("You declined.") if facts["decision"] == "deny" else _("Answered."))
        case Kind.RESPONSE:
            return str(_("You said no.") if facts.get("decision") == "deny" else _("You said yes."))
    return str(_ENDINGS.get(facts.get("cause", ""), _SENTENCES.get(Kind(notice.kind), ""))) % names
