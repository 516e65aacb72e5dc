"""What an erased person is called, and how their name is taken out of texts, invitations and admin's history."""

import re
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from django.contrib.admin.models import LogEntry
from django.contrib.contenttypes.models import ContentType
from django.db.models import Model, QuerySet
from django.utils import timezone

from accounts.models import Invitation
from core import limits
from core.saving import save_fields
from core.tokens import keyed_hash
from membership.invitations.sending import invitee_of
from outbox.queue import forget

# An Agent's address is a sealed fact, even if someone's email was made to look like one.
_NOT_AN_AGENT = r"(?<!\.switchboard)"


class Pseudonym(NamedTuple):
    name: str
    email: str


def _tag(*about: object) -> str:
    """Keyed, so that nobody can work out a pseudonym and register its email first."""
    return keyed_hash("pseudonym", *about)[:12]


def pseudonym_of(person_id: int) -> Pseudonym:
    tag = _tag("person", person_id)
    return Pseudonym(f"Former member {tag[:6]}", f"{tag}@erased.invalid")


def name_for_deleted(organisation_id: int) -> str:
    return f"Former organisation {_tag('organisation', organisation_id)[:6]}"


def _any_of(texts: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(texts, key=len, reverse=True))) or "(?!)"


def without_emails(value: Any, emails: Collection[str], pseudonym: Pseudonym) -> Any:
    """In a text, or in every text of a JSON value. Never as a part of a longer address."""
    if isinstance(value, dict):
        return {key: without_emails(each, emails, pseudonym) for key, each in value.items()}
    if isinstance(value, list):
        return [without_emails(each, emails, pseudonym) for each in value]
    if not isinstance(value, str):
        return value
    whole = rf"(?<![\w.+-])(?:{_any_of(emails)}){_NOT_AN_AGENT}(?![\w-]|\.\w)"
    return re.sub(whole, pseudonym.email, value, flags=re.IGNORECASE)


def without_names(text: str, names: Collection[str], pseudonym: Pseudonym, most: int = limits.NAME) -> str:
    """Only Latin letters and digits continue a word, since some scripts leave no space after a name."""
    kept = re.escape(pseudonym.email)
    found = rf"({kept})|(?<![a-z0-9À-ž])(?:{_any_of(names)})(?![a-z0-9À-ž])"
    changed = re.sub(found, lambda match: match[1] or pseudonym.name, text, flags=re.IGNORECASE)
    return changed[: max(most, len(text))]


def with_their_parts(names: Collection[str]) -> set[str]:
    """For labels that the person wrote, such as "Noor's laptop"."""
    return {*names, *(part for name in names for part in name.split() if len(part) > 1)}


def entries_about(model: type[Model], ids: Collection[int]) -> QuerySet[LogEntry]:
    return LogEntry.objects.filter(content_type=ContentType.objects.get_for_model(model), object_id__in=map(str, ids))


def clear_invitations(invitations: QuerySet[Invitation], pseudonym: Pseudonym) -> None:
    found, now = list(invitations), timezone.now()
    for invitation in found:
        save_fields(invitation, email=pseudonym.email, name="", expires_at=min(invitation.expires_at, now))
    entries_about(Invitation, [each.id for each in found]).update(object_repr=pseudonym.email)
    forget(*map(invitee_of, found))
