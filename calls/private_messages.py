"""An owner's private words to their own Agent, which pass no gate."""

from dataclasses import dataclass

from django.db import transaction
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from accounts.events import record_act
from accounts.models import Person
from agents.identity import lock_agent
from agents.models import Agent
from calls.content import Content, check_key_not_reused
from calls.files.attachments import attach, listing, lock_own_files
from calls.items import OPERATOR, give_item
from calls.models import Call, Delivery, Kind, Line
from calls.seals import seal_message
from core.refusals import Refusal
from core.tokens import digest


@dataclass(frozen=True)
class Spoken:
    line: Line
    deliveries: list[Delivery]  # none for a private message
    repeat: bool = False


def owner_key_digest(owner: Person, key: str | None, *where: object) -> str | None:
    # Apart from the Agent's own keys, which cannot hold a NUL.
    return digest(f"\x00{owner.id} {where} {key}") if key else None


def repeated(earlier: Line, content: Content) -> Spoken:
    check_key_not_reused(earlier, content)
    return Spoken(earlier, list(earlier.deliveries.select_related("listener").order_by("id")), repeat=True)


def send_message(*, owner: Person, agent: Agent, text: str, key: str | None = None) -> Spoken:
    """On no call. `agent` comes from the owner's own Agents."""
    content, key_digest = Content(text), owner_key_digest(owner, key)
    content.check()
    with transaction.atomic():
        agent = lock_agent(agent)
        if earlier := key_digest and messages_to(agent).filter(key_digest=key_digest).first():
            return repeated(earlier, content)
        return write_message(owner, agent, None, content, key_digest)


def messages_to(agent: Agent) -> QuerySet[Line]:
    return Line.objects.filter(kind=Kind.MESSAGE, written_for=agent)


def write_message(owner: Person, agent: Agent, call: Call | None, content: Content, key_digest: str | None) -> Spoken:
    if agent.owner_id != owner.id or agent.retired_at:
        raise Refusal("not_found", _("You have no Agent of that name. Agents lists yours."))
    files = lock_own_files(content.files, owner)
    line = Line.objects.create(
        kind=Kind.MESSAGE,
        call=call,
        sender=OPERATOR,
        written_for=agent,
        person=owner,
        guidance_version=agent.guidance_version,
        key_digest=key_digest,
        fingerprint=content.fingerprint,
        text=content.text,
        files=listing(files),
    )
    attach(line, files)
    seal_message(line)
    give_item(agent, line)
    record_act(owner, "message.sent", agent.address, facts={"line": line.public_id})
    return Spoken(line, [])
