"""Refusals are written for Agents and programs. This words one for a person."""

import re

from django.utils.text import capfirst
from django.utils.translation import gettext_lazy as _

from core.refusals import Refusal

# What pages call the arguments that a person fills in.
_NAMES = {
    "text": _("Your message"),
    "note": _("Your note"),
    "choice": _("Your choice"),
    "decision": _("Your decision"),
    "name": _("The name"),
    "title": _("The title"),
    "to": _("The name or address"),
    "address": _("The address"),
    "agent": _("The Agent"),
    "hours": _("The schedule"),
    "except": _("The exception"),
    "url": _("The address"),
    "token": _("The token"),
}
# These tell an Agent what to do from their first word to their last.
_REWORDED = {
    "suspended": _("An admin has suspended this Agent. Ask them to lift the suspension."),
    "key_reused": _("This was sent already, with other content. Reload the page and send it again."),
}
_QUOTED = re.compile(r"`([^`]*)`")


def in_plain_words(refusal: Refusal, *, beside: str = "") -> str:
    """`beside` is the field that shows it. Only backticks and tools' names are read, which no language changes."""
    if refusal.code in _REWORDED:
        return str(_REWORDED[refusal.code])
    names = {**_NAMES, beside: _("This")}

    def is_for_agents(sentence: str) -> bool:
        return "switchboard_" in sentence or any(name not in names for name in _QUOTED.findall(sentence))

    def name_of(quoted: re.Match[str]) -> str:
        name = str(names.get(quoted[1], quoted[1].replace("_", " ")))
        return name[:1].lower() + name[1:] if quoted.start() else capfirst(name)

    message = re.sub(
        r" \(SWITCHBOARD_\w+\)", "", str(refusal.message)
    )  # a setting's name is for whoever runs the server
    cause, *advice = re.split(r"(?<=[.?])\s+", message)
    return " ".join(_QUOTED.sub(name_of, each) for each in [cause, *(s for s in advice if not is_for_agents(s))])
