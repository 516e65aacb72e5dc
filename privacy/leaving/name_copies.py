"""Copies of a name or an email in invitations and in admin's history."""

from collections.abc import Collection

from django.contrib.admin.models import LogEntry
from django.contrib.contenttypes.models import ContentType
from django.db.models import Model, QuerySet
from django.utils import timezone

from accounts.models import Invitation
from core.saving import save_fields
from membership.invitations.sending import invitee_of
from outbox.queue import forget
from privacy.leaving.pseudonyms import Pseudonym


def entries_about(model: type[Model], ids: Collection[int]) -> QuerySet[LogEntry]:
    return LogEntry.objects.filter(content_type=ContentType.objects.get_for_model(model), object_id__in=map(str, ids))


def clear_invitations(invitations: QuerySet[Invitation], pseudonym: Pseudonym) -> None:
    found, now = list(invitations), timezone.now()
    for invitation in found:
        save_fields(invitation, email=pseudonym.email, name="", expires_at=min(invitation.expires_at, now))
    entries_about(Invitation, [each.id for each in found]).update(object_repr=pseudonym.email)
    forget(*map(invitee_of, found))
