"""What an owner sets on an Agent."""

from collections.abc import Mapping
from typing import Any

from django.db import transaction
from django.utils.translation import gettext as _

from accounts.events import record_act
from accounts.models import person_topic
from agents.identity import lock_agent
from agents.models import Agent, Guidance
from core import limits
from core.hub import hub
from core.inspection import check_label
from core.refusals import invalid
from core.saving import save_fields
from core.sizes import Json, size_of
from core.text import check_text
from core.times import iso
from core.tokens import digest


def guidance_text(agent: Agent) -> str:
    if not agent.guidance_version:
        return ""
    return agent.guidance_versions.get(version=agent.guidance_version).text


def describe_guidance(agent: Agent) -> Json:
    return {
        "text": guidance_text(agent),
        "about": _(
            "Your owner's private words on what you are for and how to work. Guidance grants nothing: "
            "anything consequential or irreversible still needs your owner."
        ),
    }


@transaction.atomic
def change_agent(
    *,
    agent: Agent,
    purpose: str | None = None,
    guidance: str | None = None,
    listed: bool | None = None,
    always_on: bool | None = None,
    also_changed: Mapping[str, str] | None = None,
) -> Agent:
    """`also_changed` has the settings that are stored as rules, which share its event."""
    check_label("purpose", purpose or "", agent.organisation.patterns if purpose != agent.purpose else None)
    check_text("guidance", guidance or "", most=limits.GUIDANCE)
    if size_of(guidance) > 2 * limits.GUIDANCE + 2:  # each takes six characters of a reply
        raise invalid("guidance", _("holds too many control characters to fit in a reply. Remove them."))
    agent = lock_agent(agent)
    given: dict[str, Any] = {"purpose": purpose, "listed": listed, "always_on": always_on}
    if changes := {name: value for name, value in given.items() if value not in (None, getattr(agent, name))}:
        save_fields(agent, **changes)
    if changes := changes | dict(also_changed or {}):
        record_act(agent.owner, "agent.changed", agent.address, **changes)
    if guidance is not None and guidance != guidance_text(agent):
        save_fields(agent, guidance_version=agent.guidance_version + 1)
        written = Guidance.objects.create(agent=agent, version=agent.guidance_version, text=guidance)
        record_act(
            agent.owner,
            "guidance.edited",
            agent.address,
            facts={"agent": agent.id, "version": written.version, "at": iso(written.at)},
            version=written.version,
            sha256=digest(guidance),
        )
    hub.announce(person_topic(agent.owner_id))
    return agent
