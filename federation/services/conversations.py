"""The state of a service's stay on a call: what waits to be sent, and whom to tell when it fails."""

from dataclasses import dataclass

from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from agents.models import Agent, AgentKind
from calls.entry_states import UNANSWERED, end_questions
from calls.items import notify
from calls.locks import LockedCall, lock_calls
from calls.models import Item, Kind, Line, Minute, Party
from calls.notices import Trouble
from calls.transports import Transport
from core.saving import save_fields
from federation.services.models import Conversation, Service, Stage


class ServiceTransport(Transport):
    has_owner_here = False
    answers_every_ring = True

    def hand_over(self, agent: Agent, line: Line) -> None:
        """It only marks the conversation as due, and the worker does the rest."""
        if line.call_id is None:
            return
        stay = Conversation.objects.filter(service__agent=agent, call_id=line.call_id, left_at_seq=None)
        if line.is_spoken:
            # A deleted organisation's services go a moment before their Agents leave their calls.
            if not stay.exists() and (service := Service.objects.filter(agent=agent).first()):
                Conversation.objects.create(service=service, call_id=line.call_id, seq=agent.last_seq - 1)
            stay.filter(due_at=None).update(due_at=timezone.now())
        elif line.kind == Kind.ENDED or (line.kind == Kind.LEFT and (line.facts or {}).get("agent") == agent.address):
            stay.update(left_at_seq=agent.last_seq, due_at=timezone.now())


def forget_if_deleted(service_id: int) -> None:
    """Its Agent must be locked."""
    is_needed = Exists(Conversation.objects.filter(service=OuterRef("pk")))
    Service.objects.filter(~is_needed, id=service_id, agent__retired_at__isnull=False).delete()


@dataclass
class LockedConversation:
    """A conversation whose call is locked, with every Agent that has been on the call."""

    conversation: Conversation
    locked: LockedCall
    agents: dict[int, Agent]

    @property
    def agent(self) -> Agent:
        return self.agents[self.conversation.service.agent_id]

    @property
    def is_over(self) -> bool:
        return self.conversation.left_at_seq is not None

    def waiting(self) -> QuerySet[Item]:
        """Erasing a line turns its item into a notice. Two services would answer each other for ever."""
        conversation = self.conversation
        items = self.agent.items.filter(seq__gt=conversation.seq, line__call=self.locked.call, line__kind=Kind.LINE)
        items = items.filter(seq__lte=conversation.left_at_seq or self.agent.last_seq)
        return items.exclude(line__speaker__kind=AgentKind.SERVICE).select_related("line").order_by("seq")

    def take(self, item: Item) -> None:
        """A question begins a task of its own, or its answer could be taken for an earlier question's."""
        if item.line.is_question and item.line.attention == [self.agent.address]:
            self.end_question()
            save_fields(self.conversation, question_id=item.line.public_id, task_id="", told=[])
        save_fields(self.conversation, seq=item.seq, line_id=item.line.public_id, speaker_id=item.line.speaker_id)

    def end_question(self, state: str = UNANSWERED) -> None:
        if self.conversation.question_id:
            end_questions(Minute.objects.filter(line__public_id=self.conversation.question_id), state)
            save_fields(self.conversation, question_id="")

    def tell(self, trouble: Trouble) -> None:
        """The speaker of the line that was last taken."""
        if trouble != Trouble.INPUT_REQUIRED:
            self.end_question("declined" if trouble == Trouble.REJECTED else UNANSWERED)
        speaker = self.agents.get(self.conversation.speaker_id)
        if speaker and not speaker.retired_at:
            facts = {"agent": self.agent.address, "line_id": self.conversation.line_id, "reason": trouble.value}
            notify(speaker, self.locked.call.id, Kind.SERVICE_FAILED, **facts)

    def go_on(self, *, open_task: str = "", told: list[str] | None = None, to_cancel: str = "") -> None:
        """To the next line, which continues `open_task` if there is one."""
        task = {"task_id": open_task, "told": told or [], "task_to_cancel": to_cancel}
        save_fields(self.conversation, stage=Stage.READY, due_at=timezone.now(), **task)

    def give_up(self, trouble: Trouble) -> None:
        self.tell(trouble)
        self.go_on(to_cancel=self.conversation.task_id)


def lock_conversation(conversation_id: int) -> LockedConversation | None:
    """None if it has ended. Call it once in a transaction."""
    its = Conversation.objects.filter(id=conversation_id)
    if (call_id := its.values_list("call_id", flat=True).first()) is None:
        return None
    locks = lock_calls(lambda: [call_id], also=Party.objects.filter(call_id=call_id).values_list("agent_id", flat=True))
    conversation = its.select_related("service").first()
    return LockedConversation(conversation, locks.calls[call_id], locks.agents) if conversation else None
