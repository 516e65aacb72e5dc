"""OAuth's device flow, by which `swb login` gets one Agent's token and nothing more."""

import re
import secrets

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.models import Person
from agents.identity import reconnect
from agents.models import Agent, DeviceRequest
from agents.names import slug_of
from agents.programs import make_agent
from core import limits
from core.rate_limits import count_against
from core.refusals import Refusal
from core.saving import save_fields
from core.text import quotable
from core.tokens import Prefix, derive_token, digest, keyed_hash, new_token

_LETTERS = "BCDFGHJKLMNPQRSTVWXZ"  # they spell no word, and none looks like another


def _digest_of(user_code: str) -> str:
    return keyed_hash("device", re.sub("[^A-Z]", "", user_code.upper()))


def begin_request(*, machine: str, network: str, agent_name: str) -> tuple[str, str]:
    """Gives the device's code and the person's."""
    count_against(f"device:{network}", most=limits.DEVICE_CODES_A_MINUTE, what="That is too many sign-ins.")
    DeviceRequest.objects.filter(expires_at__lt=timezone.now() - limits.ATTEMPT_LIFE).delete()
    device_code = new_token(Prefix.ATTEMPT)
    user_code = "-".join("".join(secrets.choice(_LETTERS) for _letter in range(4)) for _half in range(2))
    DeviceRequest.objects.create(
        device_digest=digest(device_code),
        user_digest=_digest_of(user_code),
        machine=quotable(machine, limits.NAME),
        network=quotable(network),
        agent_name=slug_of(agent_name[: limits.LABEL]),
        expires_at=timezone.now() + limits.ATTEMPT_LIFE,
    )
    return device_code, user_code


def _unusable() -> Refusal:
    return Refusal(
        "not_found", _("That code is wrong, has been used or has expired. Run swb login again."), argument="code"
    )


def access_request(person: Person, user_code: str) -> DeviceRequest:
    what = _("That is too many codes.")
    count_against(f"device-codes:{person.id}", most=limits.DEVICE_CODES_A_MINUTE, what=what)
    found = DeviceRequest.objects.filter(user_digest=_digest_of(user_code), expires_at__gt=timezone.now()).first()
    if found is None:
        raise _unusable()
    return found


def _token_for(request: DeviceRequest) -> str:
    return derive_token(Prefix.AGENT, request.device_digest)


def use_code(request: DeviceRequest) -> None:
    """By itself this refuses the machine."""
    if not DeviceRequest.objects.filter(id=request.id).exclude(user_digest=None).update(user_digest=None):
        raise _unusable()


@transaction.atomic
def give_agent(*, request: DeviceRequest, owner: Person, existing: Agent | None, name: str, purpose: str) -> Agent:
    """An existing Agent is reconnected, which ends its token everywhere else."""
    use_code(request)
    if existing:
        reconnect(agent=existing, bearer_token=_token_for(request))
    agent = existing or make_agent(owner=owner, name=name, purpose=purpose, token=_token_for(request)).agent
    save_fields(request, agent=agent)
    return agent


def collect_token(device_code: str) -> tuple[Agent, str]:
    """Once. A refusal's code is RFC 8628's."""
    request = DeviceRequest.objects.filter(device_digest=digest(device_code)).select_related("agent").first()
    if request and request.expires_at <= timezone.now():
        raise Refusal("expired_token", "The code has expired. Sign in again.")
    if request and request.user_digest:
        raise Refusal("authorization_pending", "Nobody has entered the code yet. Ask again.")
    if request is None or not DeviceRequest.objects.filter(id=request.id).delete()[0]:
        raise Refusal("invalid_grant", "The code is unknown, or has been used. Sign in again.")
    if request.agent is None:
        raise Refusal("access_denied", "The owner refused this machine.")
    return request.agent, _token_for(request)
