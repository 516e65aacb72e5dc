"""Agents that an owner makes on a page or by the API, with no connect exchange."""

from dataclasses import dataclass

from django.db import transaction
from django.utils.translation import gettext as _

from accounts.models import Person
from agents.identity import add_agent, add_url_app, bind
from agents.installations import mcp_url
from agents.models import Agent
from agents.profiles import change_agent
from core import limits
from core.refusals import Refusal
from core.tokens import Prefix, new_token


@dataclass(frozen=True, repr=False)
class MadeAgent:
    agent: Agent
    token: str
    url: str


@transaction.atomic
def make_agent(
    *, owner: Person, name: str, purpose: str = "", guidance: str = "", always_on: bool = False, token: str = ""
) -> MadeAgent:
    """It comes with an App of its own, so that it is revoked, limited and audited as a chat is."""
    token = token or new_token(Prefix.AGENT)
    try:
        agent = add_agent(owner=owner, name=name, purpose=purpose, token=token)
    except Refusal as refusal:
        if refusal.code != "too_many":
            raise
        message = _("You have %(most)d Agents, the limit. Retire one under Agents.")
        raise Refusal("too_many", message % {"most": limits.AGENTS_PER_OWNER}) from None
    app, app_token = add_url_app(agent, takes_agent_token=True)
    bind(agent, app, "agent.created", actor=owner.email)
    # With no notice: an Agent that has read no guidance yet needs none.
    return MadeAgent(
        change_agent(agent=agent, guidance=guidance, always_on=always_on), token, mcp_url(app_token, token)
    )
