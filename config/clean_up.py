from datetime import timedelta

from allauth.idp.oidc.models import Client, Token
from django.contrib.sessions.models import Session
from django.utils import timezone

from agents.models import FinishedAttempt
from calls.files.attachments import delete_unsent
from calls.files.interrupted import undo_interrupted_uploads
from integrations.slack.posts import delete_old_posts
from membership.emails.quotas import delete_old_counts
from membership.emails.verification import delete_expired_links
from outbox.queue import delete_old_attempts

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
