from datetime import timedelta

from allauth.idp.oidc.models import Client, Token
from django.contrib.sessions.models import Session
from django.utils import timezone

from agents.models import FinishedAttempt

_UNUSED_CLIENT_LIFE = timedelta(days=30)


def delete_expired() -> None:
    """Only rows that can no longer open anything. Nothing on the record is ever deleted."""
    now = timezone.now()
    FinishedAttempt.objects.filter(expires_at__lt=now).delete()
    Session.objects.filter(expire_date__lt=now).delete()
    Token.objects.expired().delete()
    Client.objects.filter(token=None, created_at__lt=now - _UNUSED_CLIENT_LIFE).delete()  # anyone may register one
