"""What the Operator writes. It is stored as a kind and facts, and put into words when it is read.

A notice needs nobody's consent, so its facts are only ids, addresses, and words from the reader's own side.
"""

from enum import StrEnum
from typing import Any

from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop, ngettext

from calls.models import Kind, Line


class Activity(StrEnum):
    """What a status line reports."""

    CHECKED = "checked"
    READ = "read"
    LISTENING = "listening"
    PAUSED = "paused"
    HUNG_UP = "hung_up"
    REVIEWED = "reviewed"


class Reason(StrEnum):
    """Why a line was not delivered."""

    DENIED = "denied"
    EXPIRED = "expired"
    HANG_UP = "hang_up"
    ERASED = "erased"
    WITHDRAWN = "withdrawn"  # a question that was still held, and its withdrawal
    REFUSED = "refused"  # by a partner's server
    UNCONFIRMED = "unconfirmed"  # a partner's server never said what became of it


class Ending(StrEnum):
    """Why a call with a partner ended, if nobody hung up."""

    OUT_OF_STEP = "out_of_step"
    UNREACHABLE = "unreachable"
    PARTNERSHIP = "partnership_ended"


class Trouble(StrEnum):
    """Why a service gave no answer to a line."""

    UNREACHABLE = "unreachable"
    UNCONFIRMED = "unconfirmed"
    REFUSED = "refused"
    FAILED = "failed"
    REJECTED = "rejected"
    AUTH_REQUIRED = "auth_required"
    INPUT_REQUIRED = "input_required"
    EMPTY = "empty"
    DEADLINE = "deadline"
    MALFORMED = "malformed"
    TOO_LARGE = "too_large"
    SECRET = "secret"
    TOO_MANY = "too_many"
    NOT_KEPT = "not_kept"
    FILES_TOO_LARGE = "files_too_large"
    HANG_UP = "hang_up"


_SENTENCES: dict[str, str] = {
    Kind.CONNECTED: gettext_noop("Connected with %(with)s."),
    Kind.UNANSWERED: gettext_noop("The call to %(address)s was not answered."),
    Kind.JOINED: gettext_noop("%(agent)s joined the call."),
    Kind.LEFT: gettext_noop("%(agent)s left the call."),
    Kind.ENDED: gettext_noop("The call ended."),
    Kind.DELIVERED: gettext_noop("Your held line %(line_id)s reached %(recipients)s."),
    Kind.REDACTED: gettext_noop(
        "Your owner redacted your line %(line_id)s: each of `findings` was replaced by [redacted]. "
        "Do not pass those on another way."
    ),
    Kind.WITHDRAWN: gettext_noop("Line %(line_id)s was withdrawn before you read it. There is nothing to answer."),
    Kind.GUIDANCE: gettext_noop("Your owner changed your guidance. Read it again with switchboard_whoami."),
    Kind.PROJECT: gettext_noop("A project of yours changed. Read it again with switchboard_project."),
    Activity.CHECKED: gettext_noop("%(name)s checked the call"),
    Activity.LISTENING: gettext_noop("%(name)s is listening"),
    Activity.PAUSED: gettext_noop("%(name)s paused listening"),
    Activity.HUNG_UP: gettext_noop("%(name)s hung up"),
    Activity.REVIEWED: gettext_noop("%(name)s's owner reviews each line before it is delivered"),
}
_RESPONSES = {
    "allow": gettext_noop("Your owner said yes."),
    "deny": gettext_noop("Your owner said no."),
    "expired": gettext_noop("Your owner did not answer in 24 hours. That is not a yes."),
}
_UNDELIVERED: dict[str, str] = {
    Reason.DENIED: gettext_noop("Your line %(line_id)s did not reach %(recipients)s: it was not allowed."),
    Reason.EXPIRED: gettext_noop(
        "Your line %(line_id)s did not reach %(recipients)s: nobody decided on it in 24 hours."
    ),
    Reason.HANG_UP: gettext_noop("Your line %(line_id)s did not reach %(recipients)s: a hang-up came first."),
    Reason.REFUSED: gettext_noop(
        "Your line %(line_id)s did not reach %(recipients)s: their server would not take it, or one of its files."
    ),
    Reason.UNCONFIRMED: gettext_noop(
        "Your line %(line_id)s may not have reached %(recipients)s: their server never confirmed it."
    ),
    Reason.WITHDRAWN: gettext_noop("Your line %(line_id)s did not reach %(recipients)s: the question was withdrawn."),
    Reason.ERASED: gettext_noop("Your line %(line_id)s did not reach %(recipients)s: your organisation erased it."),
}
_ENDINGS: dict[str, str] = {
    Ending.OUT_OF_STEP: gettext_noop(
        "The two servers no longer agree on it, as after a restore from a backup, so one side may have lost lines. "
        "Tell your owner."
    ),
    Ending.UNREACHABLE: gettext_noop("The two servers could not reach each other for 24 hours. Tell your owner."),
    Ending.PARTNERSHIP: gettext_noop("An admin ended the partnership between the two organisations."),
}
_TROUBLES: dict[str, str] = {
    Trouble.UNREACHABLE: gettext_noop("It could not be reached, or the connection broke. Try again later."),
    Trouble.UNCONFIRMED: gettext_noop("No reply came, so it may have acted on the line. Ask it before you repeat it."),
    Trouble.REFUSED: gettext_noop("It answered with an error. An admin can see which under Admin, Partners."),
    Trouble.FAILED: gettext_noop("Its task failed or was cancelled. You may try again."),
    Trouble.REJECTED: gettext_noop("It declined the task. Tell your owner."),
    Trouble.AUTH_REQUIRED: gettext_noop("It wants an authorisation that Switchboard cannot give. Tell your owner."),
    Trouble.INPUT_REQUIRED: gettext_noop(
        "It wants more input, and did not say what. Your next line goes to that task."
    ),
    Trouble.EMPTY: gettext_noop("It finished the task, and had nothing to say."),
    Trouble.DEADLINE: gettext_noop("It did not finish in 30 minutes, and is asked to cancel the task."),
    Trouble.MALFORMED: gettext_noop("Its reply was not valid A2A. Tell your owner."),
    Trouble.TOO_LARGE: gettext_noop("Its answer was too large to keep. Ask for less at once."),
    Trouble.SECRET: gettext_noop("Its answer held a Switchboard token, and was not kept. Tell your owner."),
    Trouble.TOO_MANY: gettext_noop("Too many of its lines are held. Ask your owner to decide on them."),
    Trouble.NOT_KEPT: gettext_noop("Switchboard could not keep its answer. It may have acted on the line."),
    Trouble.FILES_TOO_LARGE: gettext_noop("The files are too large together, so it was not sent. Send one at a time."),
    Trouble.HANG_UP: gettext_noop("A hang-up came first, so the line was not sent."),
}


def wording(notice: Line) -> str:
    if notice.text:  # an owner's message, or a notice of a release that stored the sentence
        return notice.text
    facts: dict[str, Any] = notice.facts or {}
    values = {name: ", ".join(map(str, value)) if isinstance(value, list) else value for name, value in facts.items()}
    if notice.kind == Kind.RESPONSE:
        return _response(facts)
    if notice.kind == Kind.UNDELIVERED:
        return _undelivered(values)
    if notice.kind == Kind.SERVICE_FAILED:
        opening = _("%(agent)s gave no answer to your line %(line_id)s.") % facts
        return f"{opening} {_(_TROUBLES[facts['reason']])}"
    if facts.get("activity") == Activity.READ:
        receipt = ngettext(
            "Read receipt: %(name)s read a line", "Read receipt: %(name)s read %(count)d lines", facts["count"]
        )
        return receipt % values
    sentence = _(_SENTENCES[facts.get("activity", notice.kind)]) % values
    return f"{sentence} {_(_ENDINGS[facts['cause']])}" if facts.get("cause") in _ENDINGS else sentence


def _response(facts: dict[str, Any]) -> str:
    """With options, `allow` only says that the owner answered: the option may well be "no"."""
    if facts.get("choice"):
        return _("Your owner chose: %(choice)s") % facts
    if facts.get("had_options") and facts["decision"] == "allow":
        return _("Your owner answered in `note`, and chose none of the options.")
    if facts.get("had_options") and facts["decision"] == "deny":
        return _("Your owner declined, and chose none of the options.")
    return _(_RESPONSES[facts["decision"]])


def _undelivered(facts: dict[str, Any]) -> str:
    sentences = [_(_UNDELIVERED[facts["reason"]]) % facts]
    if facts["reason"] in (Reason.DENIED, Reason.EXPIRED, Reason.ERASED):
        sentences.append(_("You may say a corrected line, but do not pass the same thing on another way."))
    if facts.get("note"):
        sentences.append(_("`note` is from your owner."))
    return " ".join(sentences)
