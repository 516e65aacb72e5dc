"""What is known of who someone is, beyond the names that they chose."""

from collections.abc import Iterable
from dataclasses import dataclass

from accounts.domains import in_ascii, proved_domains
from accounts.models import Person
from agents.outsiders import OUTSIDE_DOMAIN


@dataclass(frozen=True)
class ShownDomain:
    name: str | None  # of their email, and only if that is verified
    is_proved: bool = False  # by their own organisation
    is_outsider: bool = False  # they have no account here, so no email to verify


class ShownDomains:
    """For some people, in one statement at most."""

    def __init__(self, people: Iterable[Person]) -> None:
        organisation_ids = {person.organisation_id for person in people if person.email_is_verified}
        proved = proved_domains().filter(organisation_id__in=organisation_ids)
        self._proved = set(proved.values_list("organisation_id", "name"))

    def of(self, person: Person) -> ShownDomain:
        if person.email.endswith(OUTSIDE_DOMAIN) and not person.has_usable_password():
            return ShownDomain(None, is_outsider=True)
        if not person.email_is_verified or person.is_erased:
            return ShownDomain(None)
        name = in_ascii(person.email.rpartition("@")[2])
        if not name.isascii():
            return ShownDomain(None)
        return ShownDomain(name, (person.organisation_id, name) in self._proved)
