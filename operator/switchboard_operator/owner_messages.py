"""An owner's own words, on a call or in private to their Agent, and the notice that they changed its guidance."""

from typing import Any

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.models import Person
from accounts.people import lock_person
from agents import profiles
from agents.identity import lock_agent
from agents.models import Agent
from calls.content import Content
from calls.files.inspection import inspect_before_sending
from calls.items import notify
from calls.locks import LockedCall, lock_call
from calls.models import Call, Kind, Line, Monitor, Party
from calls.monitors import deadline_for
from calls.private_messages import Spoken, owner_key_digest, repeated, write_message
from calls.routing import own_parties
from core.refusals import Refusal, invalid
from switchboard_operator.consent_rules import change_agent_settings
from switchboard_operator.lines.talk import say_on


def _the_party(locked: LockedCall, owner: Person, agent_name: str | None) -> Party:
    party, *others = own_parties(locked, owner, agent_name)
    if others:
        raise Refusal("ambiguous", _("Several of your Agents are on this call. Name one in `agent`."), argument="agent")
    return party


def speak(
    *,
    owner: Person,
    call: Call,
    content: Content,
    agent_name: str | None = None,
    private: bool = False,
    key: str | None = None,
) -> Spoken:
    """`call` comes from the owner's own calls."""
    content.check()
    if private and content.facts:
        raise invalid("private", _("is for your Agent alone, so it cannot ask attention or touch the minutes."))
    findings = content.find_secrets(owner.organisation.patterns)
    inspect_before_sending(content.files, owner.id)
    key_digest = owner_key_digest(owner, key, call.id, private)
    with transaction.atomic():
        locked = lock_call(call.id)
        if key_digest:
            own = owner.agents.filter(parties__call=call).values("id")
            said = Line.objects.filter(**{"written_for__in" if private else "speaker__in": own}, key_digest=key_digest)
            if earlier := (said.filter(kind=Kind.MESSAGE) if private else said).first():
                return repeated(earlier, content)
        party = _the_party(locked, owner, agent_name)
        if private:
            return write_message(owner, party.agent, call, content, key_digest)
        if len(locked.parties) < 2:
            raise Refusal("still_ringing", _("This call is still ringing. Speak once it has been answered."))
        return Spoken(*say_on(locked, party, content, findings=findings, key_digest=key_digest, person=owner))


@transaction.atomic
def change_agent(
    *, agent: Agent, auto_answer: str | None = None, review_outgoing: str | None = None, **changes: Any
) -> Agent:
    """Takes what `profiles.change_agent` does too, and tells the Agent if its guidance changed."""
    if auto_answer or review_outgoing:
        lock_person(agent.owner)
    before = lock_agent(agent)
    as_rules = change_agent_settings(before, auto_answer, review_outgoing)
    agent = profiles.change_agent(agent=agent, also_changed=as_rules, **changes)
    if agent.always_on != before.always_on:
        Monitor.objects.filter(agent=agent, deadline__gt=timezone.now()).update(deadline=deadline_for(agent))
    if agent.guidance_version != before.guidance_version:
        notify(agent, None, Kind.GUIDANCE, version=agent.guidance_version)
    return agent
