"""The email domains that an organisation has proved to be its own."""

from django.db.models import QuerySet
from django.utils.encoding import punycode

from accounts.models import Domain


def in_ascii(domain: str) -> str:
    """The form that mail is sent to, in which a look-alike letter shows. It is left as it is if it has none."""
    try:
        return punycode(domain).lower()
    except UnicodeError:
        return domain


def proved_domains() -> QuerySet[Domain]:
    return Domain.objects.filter(proved_at__isnull=False)


def has_proved_domain_of(organisation_id: int, email: str) -> bool:
    """The very domain: proving example.com says nothing of mail.example.com."""
    return proved_domains().filter(organisation_id=organisation_id, name=email.rpartition("@")[2].lower()).exists()
