"""Tokens for the owner API. No AI is ever given one."""

from django.db import transaction
from django.utils.translation import gettext as _

from accounts.events import record_act
from accounts.models import Person, PersonalToken
from accounts.people import clean_name
from core.refusals import Refusal
from core.tokens import Prefix, digest, new_token


@transaction.atomic
def create_personal_token(*, person: Person, name: str) -> tuple[PersonalToken, str]:
    token = new_token(Prefix.PERSONAL)
    row = PersonalToken.objects.create(person=person, name=clean_name("name", name), digest=digest(token))
    record_act(person, "personal_token.created", person.email, name=row.name)
    return row, token


@transaction.atomic
def revoke_personal_token(*, person: Person, token_id: str) -> None:
    row = person.personal_tokens.filter(public_id=token_id).first()
    if row is None:
        raise Refusal("not_found", _("No such personal token. Settings lists yours."))
    row.delete()
    record_act(person, "personal_token.revoked", person.email, name=row.name)


def person_with_token(token: str) -> Person | None:
    holders = Person.objects.filter(is_active=True, personal_tokens__digest=digest(token))
    return holders.select_related("organisation").first()
