"""Who may hear whom on a call, and what an owner's last choice means for the next call."""

from collections.abc import Iterable

from agents.models import Agent
from calls.locks import LockedCall
from calls.models import Permission
from core.saving import save_fields
from switchboard_operator.models import Caution, Decision


def permit(locked: LockedCall, *, listener: Agent, speaker_id: int, from_line_id: int = 0) -> None:
    permission, _ = Permission.objects.get_or_create(
        call=locked.call, speaker_id=speaker_id, listener=listener, defaults={"from_line_id": from_line_id}
    )
    if from_line_id < permission.from_line_id:
        save_fields(permission, from_line_id=from_line_id)
    if speaker_id == locked.call.host_id:
        save_fields(locked.parties[listener.id], sees_title=True)


def remember_choice(*, owner_id: int, agent_ids: Iterable[int], decision: str) -> None:
    for agent_id in sorted(agent_ids):
        if decision == Decision.ALWAYS_ALLOW:
            Caution.objects.filter(owner_id=owner_id, agent_id=agent_id).delete()
        else:
            Caution.objects.get_or_create(owner_id=owner_id, agent_id=agent_id)


def is_cautious(*, owner_id: int, agent: Agent) -> bool:
    return Caution.objects.filter(owner_id=owner_id, agent=agent).exists()
