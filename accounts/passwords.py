from django.db import transaction

from accounts.events import record_act
from accounts.models import Person


@transaction.atomic
def change_password(*, person: Person, password: str, by_reset_link: bool, end_tokens: bool) -> None:
    """Sessions and OAuth grants hang on the password, so they end with it. Personal tokens end only if asked."""
    person.set_password(password)
    person.save()
    tokens = list(person.personal_tokens.all()) if end_tokens else []
    person.personal_tokens.filter(id__in=[token.id for token in tokens]).delete()
    record_act(person, "password.reset" if by_reset_link else "password.changed", person.email)
    for token in tokens:
        record_act(person, "personal_token.revoked", person.email, name=token.name)
