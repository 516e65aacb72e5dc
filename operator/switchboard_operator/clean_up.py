from datetime import timedelta

from allauth.idp.oidc.models import Client, Token
from django.contrib.sessions.models import Session
from django.utils import timezone

from agents.models import FinishedAttempt
from calls.files.attaching import delete_unsent
from calls.files.interrupted import undo_interrupted_uploads
from outbox.queue import delete_old_attempts
from switchboard_operator.emails.quotas import delete_old_counts
from switchboard_operator.emails.verifying import delete_expired_links
from switchboard_operator.notifications.slack.posting import delete_old_posts

# An app keeps its client id for good, even after a cancelled sign-in. But anyone may register one, so those that
# nobody ever allowed do go in the end.
_UNUSED_CLIENT_LIFE = timedelta(days=365)


def delete_expired() -> None:
    """Only rows that can no longer open anything. Nothing on the record is deleted here."""
    now = timezone.now()
    undo_interrupted_uploads()
    delete_unsent()
    delete_old_attempts()
    delete_old_posts()
    delete_old_counts()
    delete_expired_links()
    FinishedAttempt.objects.filter(expires_at__lt=now).delete()
    Session.objects.filter(expire_date__lt=now).delete()
    Token.objects.expired().delete()
    Client.objects.filter(token=None, grants=None, created_at__lt=now - _UNUSED_CLIENT_LIFE).delete()
