"""The email domains that an organisation has proved to be its own."""

from django.db.models import QuerySet

from accounts.models import Domain


def proved_domains() -> QuerySet[Domain]:
    return Domain.objects.filter(proved_at__isnull=False)


def has_proved_domain_of(organisation_id: int, email: str) -> bool:
    """The very domain: proving example.com says nothing of mail.example.com."""
    return proved_domains().filter(organisation_id=organisation_id, name=email.rpartition("@")[2].lower()).exists()
