"""Which member an email meant at each point of an event log. Events store emails, and one can pass to someone else."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from accounts.models import Event

_GIVING_UP = ("person.address_released", "person.readdressed", "email.changed", "email.freed")

Span = tuple[str, int, int | None]  # an email, the link after which it was theirs, and the last at which it was


class EmailHistory:
    def __init__(self, organisation_id: int) -> None:
        self._given_up: dict[str, list[tuple[int, int]]] = defaultdict(list)  # at which link, and by whose id
        events = Event.objects.filter(organisation_id=organisation_id, kind__in=_GIVING_UP)
        columns = ("link", "subject", "details__old_email", "facts__member", "facts__person")
        for link, subject, old_email, member, person in sorted(events.values_list(*columns), key=lambda row: row[0]):
            if isinstance(holder := member or person, int):  # an edited event may hold anything
                self._given_up[str(old_email or subject)].append((link, holder))

    def former_holder(self, email: str, link: int) -> int | None:
        """The id of whoever had it at that link, if they have given it up since."""
        return next((holder for until, holder in self._given_up.get(email, []) if link <= until), None)

    def former_holders(self, email: str) -> list[int]:
        return [holder for _until, holder in self._given_up.get(email, [])]

    def spans_of(self, people: Collection[tuple[int, str]]) -> Iterator[Span]:
        """Takes each one's id and present email."""
        ids = {person_id for person_id, _email in people}
        for email, given_up in self._given_up.items():
            since = 0
            for until, holder in given_up:
                if holder in ids:
                    yield email, since, until
                since = until
        for _id, email in people:
            yield email, self._given_up[email][-1][0] if email in self._given_up else 0, None
