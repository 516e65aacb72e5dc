"""The connect exchange: a question first, and an Agent only once the owner has answered it."""

import hmac
import re
import secrets
from collections.abc import Callable
from datetime import UTC, datetime

from django.db import transaction
from django.utils import timezone

from agents.identity import check_not_suspended, create_agent, find_agent_by_token, find_binding, lock_agent, make_fresh
from agents.models import Agent, App, FinishedAttempt
from core import limits
from core.locks import Lock, lock_until_commit
from core.refusals import Refusal
from core.sizes import Json
from core.tokens import Prefix, derive_token, digest, keyed_hash

_ATTEMPT = re.compile(f"{Prefix.ATTEMPT}([0-9a-f]{{32}})([0-9a-f]{{9}})([0-9a-f]{{20}})")
_START_AGAIN = "Call switchboard_connect without `attempt` and ask your owner again."


def new_attempt(app: App) -> str:
    nonce, expiry = secrets.token_hex(16), f"{int((timezone.now() + limits.ATTEMPT_LIFE).timestamp()):09x}"
    return f"{Prefix.ATTEMPT}{nonce}{expiry}{_signature(app, nonce, expiry)}"


def _signature(app: App, nonce: str, expiry: str) -> str:
    return keyed_hash("attempt", app.public_id, nonce, expiry)[:20]


def check_attempt(app: App, attempt: str) -> datetime:
    """When the attempt expires, if it is this App's and has not."""
    parts = _ATTEMPT.fullmatch(attempt)
    if not parts or not hmac.compare_digest(parts[3], _signature(app, parts[1], parts[2])):
        raise Refusal("not_found", f"This App has no such `attempt`. {_START_AGAIN}")
    expires_at = datetime.fromtimestamp(int(parts[2], 16), UTC)
    if expires_at <= timezone.now():
        raise Refusal("attempt_expired", f"That attempt is over 15 minutes old. {_START_AGAIN}")
    return expires_at


def connect_new(*, app: App, attempt: str, name: str, purpose: str, welcome: Callable[[Agent], Json]) -> Json:
    token = derive_token(Prefix.AGENT, attempt)
    reply = _finish(
        app,
        attempt,
        answer=["new", name, purpose],
        connect=lambda: create_agent(app=app, name=name, purpose=purpose, token=token),
        welcome=welcome,
    )
    assert reply is not None
    return {**reply, "token": token}


def connect_existing(*, app: App, attempt: str, token: str, welcome: Callable[[Agent], Json]) -> Json | None:
    """None if the token does not work, which leaves the attempt open."""

    def connect() -> Agent | None:
        agent = find_agent_by_token(app, token)
        if agent is None:
            return None
        check_not_suspended(lock_agent(agent))
        find_binding(app, token)
        make_fresh(agent.bindings.filter(app=app))
        return agent

    return _finish(app, attempt, answer=["existing", token], connect=connect, welcome=welcome)


@transaction.atomic
def _finish(
    app: App, attempt: str, *, answer: list[str], connect: Callable[[], Agent | None], welcome: Callable[[Agent], Json]
) -> Json | None:
    expires_at = check_attempt(app, attempt)
    fingerprint = keyed_hash("answer", answer)
    lock_until_commit(Lock.ATTEMPT, digest(attempt))  # parallel repeats take turns
    if finished := FinishedAttempt.objects.filter(digest=digest(attempt)).select_related("agent").first():
        if finished.fingerprint != fingerprint or finished.token_digest != finished.agent.token_digest:
            raise Refusal("attempt_used", f"That attempt has already been answered. {_START_AGAIN}")
        return dict(finished.reply)
    agent = connect()
    if agent is None:
        return None
    reply = welcome(agent)
    FinishedAttempt.objects.create(
        digest=digest(attempt),
        fingerprint=fingerprint,
        agent=agent,
        token_digest=agent.token_digest or "",
        reply=reply,
        expires_at=expires_at,
    )
    return reply
