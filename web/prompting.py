"""A prompt as its owner is shown it, for the Inbox and the API alike."""

from dataclasses import dataclass
from functools import cached_property

from django.utils.translation import gettext as _

from accounts.contacts import are_contacts
from agents.models import Agent
from switchboard_operator.lines.budgets import lines_over_budget
from switchboard_operator.models import Decision, Prompt, PromptKind


@dataclass
class PromptView:
    prompt: Prompt

    @cached_property
    def relation(self) -> str:
        return self.relation_to(self.prompt.asker)

    def relation_to(self, agent: Agent) -> str:
        owner = self.prompt.owner
        if agent.owner_id == owner.id:
            return "you"
        if agent.organisation_id == owner.organisation_id:
            return "colleague"
        return "contact" if are_contacts(owner, agent.owner) else "stranger"

    @cached_property
    def on_the_call(self) -> list[tuple[Agent, str, bool]]:
        """For a ring: each Agent on the call now, its relation, and whether it was there when it rang."""
        ring = self.prompt.ring
        if ring is None:
            return []
        present = ring.call.parties.filter(left_at=None).select_related("agent__owner", "agent__organisation")
        agents = [party.agent for party in present.order_by("id")]
        return [(agent, self.relation_to(agent), agent.id in ring.parties_when_rung) for agent in agents]

    @cached_property
    def held_count(self) -> int:
        return lines_over_budget(self.prompt.agent).count()

    @property
    def text(self) -> str:
        prompt = self.prompt
        if prompt.line:
            return prompt.line.text
        if prompt.kind == PromptKind.RING:
            parties = ", ".join(agent.address for agent, *_more in self.on_the_call)
            values = {"caller": prompt.asker.address, "agent": prompt.agent.name, "parties": parties}
            return _("%(caller)s is calling %(agent)s. On the call: %(parties)s.") % values
        if prompt.kind == PromptKind.BUDGET:
            values = {"agent": prompt.agent.name, "count": str(self.held_count)}
            return _("%(agent)s has used its hourly line budget. Lines held: %(count)s.") % values
        return prompt.text

    @property
    def buttons(self) -> list[tuple[str, str, str]]:
        """Each decision with its words and its tone, the likeliest first."""
        allow, always, deny = Decision.ALLOW.value, Decision.ALWAYS_ALLOW.value, Decision.DENY.value
        labels = {
            PromptKind.RING: {always: _("Answer"), allow: _("Answer and review each line"), deny: _("Decline")},
            PromptKind.HELD_LINE: {
                allow: _("Allow this line"),
                always: _("Allow this and later lines"),
                deny: _("Drop it"),
            },
            PromptKind.SECRET: {deny: _("Drop and erase it"), allow: _("Send it anyway")},
            PromptKind.OUTGOING: {
                allow: _("Send it"),
                always: _("Send it and stop reviewing this call"),
                deny: _("Drop it"),
            },
            PromptKind.BUDGET: {
                allow: _("Give it one more budget"),
                always: _("Lift it for 24 hours"),
                deny: _("Drop the held lines"),
            },
            PromptKind.QUESTION: {allow: _("Yes"), deny: _("No")},
        }[PromptKind(self.prompt.kind)]
        return [
            (decision, label, "primary" if place == 0 else "danger" if decision == deny else "")
            for place, (decision, label) in enumerate(labels.items())
        ]
