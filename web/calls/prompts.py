"""A prompt as its owner is shown it, for the Inbox and the API alike."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from django.db.models import Count
from django.utils.functional import cached_property
from django.utils.translation import gettext as _

from accounts.contacts import blocked_with
from accounts.models import Person
from accounts.partners import partner_ids
from accounts.people import public_id_of
from agents.models import Agent, AgentKind
from calls.models import Delivery, File, Gate, Outcome, Party, Permission
from calls.past_parties import pairs_that_have_spoken
from calls.shapes import shown_text
from core import limits
from core.inspection import kind_in_words
from core.sizes import Json
from switchboard_operator.decisions import takes_a_reason
from switchboard_operator.lines.redaction import can_redact
from switchboard_operator.models import Action, Caution, Decision, Effect, Prompt, PromptKind
from switchboard_operator.prompts import live_prompts
from switchboard_operator.rules.parties import GROUPS, PartyNames
from switchboard_operator.rules.sentences import attributed, opening
from web.calls.shown_domains import ShownDomain, ShownDomains
from web.calls.transcript import CallView
from web.files.captions import files_on
from web.files.findings import Place, findings_in, places_in
from web.files.numbered_text import marked


class _Facts:
    """What one owner's prompts are shown with. Each kind of fact is fetched once for them all, if any needs it."""

    def __init__(self, prompts: Sequence[Prompt]) -> None:
        self.prompts = prompts

    def _of(self, kind: PromptKind) -> list[Prompt]:
        return [prompt for prompt in self.prompts if prompt.kind == kind]

    @cached_property
    def contact_ids(self) -> set[int]:
        return set(self.prompts[0].owner.contacts.values_list("other_id", flat=True))

    @cached_property
    def party_names(self) -> PartyNames:
        return PartyNames(prompt.rule for prompt in self.prompts if prompt.rule)

    @cached_property
    def cautious_of(self) -> set[int]:
        return set(Caution.objects.filter(owner=self.prompts[0].owner).values_list("agent_id", flat=True))

    @cached_property
    def partner_ids(self) -> set[int]:
        return partner_ids(self.prompts[0].owner.organisation_id)

    @cached_property
    def on_calls(self) -> dict[int | None, list[Agent]]:
        present = Party.objects.filter(call__in=[each.call_id for each in self._of(PromptKind.RING)], left_at=None)
        agents: dict[int | None, list[Agent]] = defaultdict(list)
        for party in present.select_related("agent__owner", "agent__organisation").order_by("id"):
            agents[party.call_id].append(party.agent)
        return agents

    @cached_property
    def domains(self) -> ShownDomains:
        return ShownDomains(prompt.asker.owner for prompt in self.prompts)

    @cached_property
    def domains_on_calls(self) -> ShownDomains:
        return ShownDomains(agent.owner for agents in self.on_calls.values() for agent in agents)

    @cached_property
    def spoken(self) -> set[tuple[int, int]]:
        rings = self._of(PromptKind.RING)
        return pairs_that_have_spoken({each.agent_id for each in rings}, {each.asker_id for each in rings})

    @cached_property
    def over_budget(self) -> dict[int, int]:
        speaker_ids = [each.agent_id for each in self._of(PromptKind.BUDGET)]
        held = Delivery.objects.filter(speaker__in=speaker_ids, held_until__isnull=False, line__gate=Gate.BUDGET)
        return dict(held.values_list("speaker_id").annotate(Count("line_id", distinct=True)))

    @cached_property
    def files(self) -> dict[int, list[File]]:
        return files_on(prompt.line for prompt in self.prompts if prompt.line)

    @cached_property
    def entry_texts(self) -> dict[int | None, str]:
        entry_ids = [each.line.entry_id for each in self.prompts if each.line and each.line.entry_id]
        heard = self.prompts[0].owner.minutes.filter(line_id__in=entry_ids).select_related("line")
        return {minute.line_id: shown_text(minute.line) for minute in heard}

    @cached_property
    def listeners(self) -> dict[int, list[Agent]]:
        line_ids = [each.line_id for each in self._of(PromptKind.SECRET)]
        held = Delivery.objects.filter(line__in=line_ids, outcome=Outcome.HELD).order_by("id")
        agents = defaultdict(list)
        for delivery in held.select_related("listener__owner", "listener__organisation"):
            agents[delivery.line_id].append(delivery.listener)
        return agents


def views_of(prompts: Iterable[Prompt]) -> list["PromptView"]:
    """They are all one owner's."""
    facts = _Facts(list(prompts))
    for prompt in facts.prompts:
        if prompt.line:
            prompt.line.as_kept_by(prompt.owner.organisation_id)
    return [PromptView(prompt, facts) for prompt in facts.prompts]


@dataclass
class PromptView:
    prompt: Prompt
    _facts: _Facts

    @cached_property
    def relation(self) -> str:
        return self.relation_to(self.prompt.asker)

    @property
    def domains_on_the_call(self) -> ShownDomains:
        return self._facts.domains_on_calls

    @property
    def domain(self) -> ShownDomain:
        return self._facts.domains.of(self.prompt.asker.owner)

    def relation_to(self, agent: Agent) -> str:
        owner = self.prompt.owner
        if agent.owner_id == owner.id:
            return "you"
        if agent.organisation_id == owner.organisation_id:
            return "colleague"
        if agent.kind in (AgentKind.GUEST, AgentKind.SERVICE):
            return agent.kind
        if agent.owner_id in self._facts.contact_ids:
            return "contact"
        return "partner" if agent.organisation_id in self._facts.partner_ids else "stranger"

    @cached_property
    def on_the_call(self) -> list[tuple[Agent, str, bool]]:
        """For a ring: each Agent on the call now, its relation, and whether it was there when it rang."""
        ring = self.prompt.ring
        if ring is None:
            return []
        agents = self._facts.on_calls[ring.call_id]
        return [(agent, self.relation_to(agent), agent.id in ring.parties_when_rung) for agent in agents]

    @property
    def spoken_before(self) -> bool:
        """For a ring: whether a line has passed between the two Agents."""
        prompt = self.prompt
        return prompt.kind == PromptKind.RING and (prompt.agent_id, prompt.asker_id) in self._facts.spoken

    @property
    def held_count(self) -> int:
        return self._facts.over_budget.get(self.prompt.agent_id, 0)

    @property
    def takes_a_reason(self) -> bool:
        return takes_a_reason(self.prompt)

    @property
    def files(self) -> list[File]:
        return self._facts.files.get(self.prompt.line_id, []) if self.prompt.line_id else []

    @property
    def listed_files(self) -> list[Json]:
        return (self.prompt.line and self.prompt.line.files) or []

    @cached_property
    def recipients(self) -> list[tuple[Agent, str]]:
        """For a secret: each Agent that it would reach, and its relation."""
        if self.prompt.kind != PromptKind.SECRET or self.prompt.line is None:
            return []
        return [(agent, self.relation_to(agent)) for agent in self._facts.listeners[self.prompt.line.id]]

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
    def has_findings_in_archives(self) -> bool:
        return any("member" in each for each in self.findings)

    @property
    def secret_kind(self) -> str:
        return kind_in_words(self.prompt.text)

    @cached_property
    def places(self) -> list[Place]:
        return places_in(self.prompt.line, self.findings, self.files) if self.prompt.line else []

    @property
    def entry_text(self) -> str:
        """Of the entry that its line moves or replaces, without which a bare "agreed" could not be judged."""
        return self._facts.entry_texts.get(self.prompt.line.entry_id, "") if self.prompt.line else ""

    @property
    def marked_text(self) -> str:
        return marked(self.text, findings_in(self.findings, "text"))

    @property
    def text(self) -> str:
        prompt = self.prompt
        if prompt.line:
            return shown_text(prompt.line) if prompt.line.is_erased else prompt.line.text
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
        return prompt.text or _("[Erased from your organisation's record.]")

    @property
    def can_redact(self) -> bool:
        return can_redact(self.prompt)

    @property
    def _barred_decision(self) -> str:
        """One that policy would not carry out, and so is not offered."""
        prompt, organisation = self.prompt, self.prompt.owner.organisation
        if prompt.kind == PromptKind.SECRET and not self.can_redact:
            return Decision.REDACT.value
        if prompt.kind == PromptKind.BUDGET and organisation.max_hourly_line_budget:
            return Decision.ALWAYS_ALLOW.value
        if prompt.kind == PromptKind.OUTGOING and prompt.rule and prompt.rule.owner_id is None:
            return Decision.ALWAYS_ALLOW.value
        return ""

    @property
    def rule_text(self) -> str:
        return attributed(self.prompt.rule, self._facts.party_names) if self.prompt.rule else ""

    @cached_property
    def offer(self) -> tuple[str, str] | None:
        """The `who` and words of the narrowest rule that would have decided it. None for a stranger."""
        prompt, asker = self.prompt, self.prompt.asker
        relations = {self.relation, *(relation for _agent, relation, _was_there in self.on_the_call)}
        is_open_to_one = prompt.kind in (PromptKind.RING, PromptKind.HELD_LINE) and not prompt.rule
        if not is_open_to_one or (prompt.kind == PromptKind.HELD_LINE and asker.id in self._facts.cautious_of):
            return None
        if relations <= {"you", "colleague"}:
            who = "my_organisation" if "colleague" in relations else "my_agents"
            return who, opening(Action.RING, Effect.ALLOW, GROUPS[who])
        if self.relation != "stranger" and all(each.owner_id == asker.owner_id for each, *_more in self.on_the_call):
            words = _("any Agent of %(name)s") % {"name": asker.owner.name}
            return f"person:{public_id_of(asker.owner_id)}", opening(Action.RING, Effect.ALLOW, words)
        return None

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
                always: (
                    _("Send this and others like it on this call")
                    if self.prompt.rule and self.prompt.rule.action != Action.LINE
                    else _("Send it and stop reviewing this call")
                ),
                deny: _("Drop it"),
            },
            PromptKind.BUDGET: {
                allow: _("Give it one more budget"),
                always: _("Lift it for 24 hours"),
                deny: _("Drop the held lines"),
            },
            PromptKind.QUESTION: (
                {allow: _("Send my choice"), deny: _("Decline")}
                if self.prompt.options
                else {allow: _("Yes"), deny: _("No")}
            ),
            PromptKind.CONTACT: {allow: _("Add as contact"), deny: _("Decline")},
        }[PromptKind(self.prompt.kind)]
        labels.pop(self._barred_decision, None)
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
