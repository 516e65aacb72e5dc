"""A prompt as its owner is shown it, for the Inbox and the API alike."""

from dataclasses import dataclass

from django.utils.functional import cached_property
from django.utils.translation import gettext as _

from accounts.contacts import are_contacts, blocked_with
from accounts.models import Person
from agents.models import Agent
from calls.models import File, Outcome, Permission
from core import limits
from core.sizes import Json
from switchboard_operator.calling.partners import have_spoken
from switchboard_operator.lines.budgets import lines_over_budget
from switchboard_operator.models import Caution, Decision, Prompt, PromptKind
from switchboard_operator.prompting.prompts import live_prompts
from web.files.findings import Place, findings_in, places_in
from web.files.listing import files_on
from web.files.numbering import marked
from web.transcript import CallView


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
    def spoken_before(self) -> bool:
        """For a ring: whether a line has passed between the two Agents."""
        return self.prompt.kind == PromptKind.RING and have_spoken(self.prompt.agent, self.prompt.asker)

    @cached_property
    def held_count(self) -> int:
        return lines_over_budget(self.prompt.agent).count()

    @cached_property
    def files(self) -> list[File]:
        line = self.prompt.line
        return files_on([line]).get(line.id, []) if line else []

    @property
    def listed_files(self) -> list[Json]:
        return (self.prompt.line and self.prompt.line.files) or []

    @cached_property
    def recipients(self) -> list[tuple[Agent, str]]:
        """For a secret: each Agent that it would reach, and its relation."""
        if self.prompt.kind != PromptKind.SECRET or self.prompt.line is None:
            return []
        held = self.prompt.line.deliveries.filter(outcome=Outcome.HELD).order_by("id")
        agents = [each.listener for each in held.select_related("listener__owner", "listener__organisation")]
        return [(agent, self.relation_to(agent)) for agent in agents]

    @property
    def recipient_addresses(self) -> list[str]:
        return [agent.address for agent, _relation in self.recipients]

    @property
    def findings(self) -> list[Json]:
        return self.prompt.findings or []

    @property
    def has_unlisted_findings(self) -> bool:
        return len(self.findings) >= limits.FINDINGS

    @property
    def secret_kind(self) -> str:
        return _(self.prompt.text)

    @cached_property
    def places(self) -> list[Place]:
        return places_in(self.prompt.line, self.findings, self.files) if self.prompt.line else []

    @property
    def marked_text(self) -> str:
        return marked(self.text, findings_in(self.findings, "text"))

    @property
    def text(self) -> str:
        prompt = self.prompt
        if prompt.line:
            return prompt.line.text
        if prompt.kind == PromptKind.RING:
            parties = ", ".join(agent.address for agent, *_more in self.on_the_call)
            values = {"caller": prompt.asker.address, "agent": prompt.agent.name, "parties": parties}
            calling = _("%(caller)s is calling %(agent)s. On the call: %(parties)s.") % values
            return " ".join([calling, _("You have spoken before.")]) if self.spoken_before else calling
        if prompt.kind == PromptKind.CONTACT:
            values = {"asker": prompt.asker.address, "agent": prompt.agent.name}
            return _("The owner of %(asker)s, which has spoken with %(agent)s, asks to be your contact.") % values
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
            PromptKind.SECRET: {
                Decision.REDACT.value: _("Redact and send"),
                deny: _("Drop and erase it"),
                allow: _("Send it anyway"),
            },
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
            PromptKind.CONTACT: {allow: _("Add as contact"), deny: _("Decline")},
        }[PromptKind(self.prompt.kind)]
        return [
            (decision, label, "primary" if place == 0 else "danger" if decision == deny else "")
            for place, (decision, label) in enumerate(labels.items())
        ]


def with_unheard_agents(owner: Person, views: list[CallView]) -> list[CallView]:
    """The group calls on which to offer "everyone on this call": one of the owner's Agents cannot hear someone.

    An owner who has chosen to review that someone is asked again only while a line waits.
    """
    groups = {view.call.id: view for view in views if len(view.present) > 2}
    if not groups:
        return []
    permissions = Permission.objects.filter(call_id__in=groups, listener__owner=owner)
    heard = set(permissions.values_list("call_id", "speaker_id", "listener_id"))
    reviewed = set(Caution.objects.filter(owner=owner).values_list("agent_id", flat=True))
    held = live_prompts().filter(owner=owner, kind=PromptKind.HELD_LINE, call_id__in=groups)
    waiting, blocked = set(held.values_list("call_id", flat=True)), blocked_with(owner.id)
    return [
        view
        for call_id, view in groups.items()
        if call_id in waiting
        or any(
            (call_id, speaker.agent_id, listener.agent_id) not in heard
            for speaker in view.present
            if speaker.agent_id not in reviewed and speaker.agent.owner_id not in blocked
            for listener in view.own_present
            if listener != speaker
        )
    ]
