"""Tokens for the owner API. No AI is ever given one."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.events import lock_log, record_act
from accounts.models import Person, PersonalToken, TokenScope
from accounts.people import check_still_signed_in, clean_name
from core.refusals import Refusal
from core.times import iso
from core.tokens import Prefix, digest, new_token


@transaction.atomic
def create_personal_token(
    *, person: Person, name: str, scope: TokenScope = TokenScope.ALL, days: int | None = None
) -> tuple[PersonalToken, str]:
    token, expires_at = new_token(Prefix.PERSONAL), timezone.now() + timedelta(days=days) if days else None
    row = person.personal_tokens.create(
        name=clean_name("name", name), digest=digest(token), scope=scope, expires_at=expires_at
    )
    record_act(
        person, "personal_token.created", person.email, name=row.name, scope=scope.value, expires_at=iso(expires_at)
    )
    check_still_signed_in(person)
    return row, token


@transaction.atomic
def revoke_personal_token(*, person: Person, token_id: str) -> None:
    lock_log(person.organisation_id)  # before the token's row, as a reset has it
    row = person.personal_tokens.filter(public_id=token_id).first()
    if row is None:
        raise Refusal("not_found", _("No such personal token. Settings lists yours."))
    row.delete()
    record_act(person, "personal_token.revoked", person.email, name=row.name)


def find_personal_token(token: str) -> PersonalToken | None:
    """An expired one too, so that its holder can be told why it stopped working."""
    tokens = PersonalToken.objects.filter(digest=digest(token), person__is_active=True)
    return tokens.select_related("person__organisation").first()
