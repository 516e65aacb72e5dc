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
    Reason.ERASED: gettext_noop("Your line %(line_id)s did not reach %(recipients)s: your organisation erased it."),
}


def wording(notice: Line) -> str:
    if notice.text:  # an owner's message, or a notice of a release that stored the sentence
        return notice.text
    facts: dict[str, Any] = notice.facts or {}
    values = {name: ", ".join(map(str, value)) if isinstance(value, list) else value for name, value in facts.items()}
    if notice.kind == Kind.RESPONSE:
        return _(_RESPONSES[facts["decision"]])
    if notice.kind == Kind.UNDELIVERED:
        return _undelivered(values)
    if facts.get("activity") == Activity.READ:
        receipt = ngettext(
            "Read receipt: %(name)s read a line", "Read receipt: %(name)s read %(count)d lines", facts["count"]
        )
        return receipt % values
    return _(_SENTENCES[facts.get("activity", notice.kind)]) % values


def _undelivered(facts: dict[str, Any]) -> str:
    sentences = [_(_UNDELIVERED[facts["reason"]]) % facts]
    if facts["reason"] != Reason.HANG_UP:
        sentences.append(_("You may say a corrected line, but do not pass the same thing on another way."))
    if facts.get("note"):
        sentences.append(_("`note` is from your owner."))
    return " ".join(sentences)
