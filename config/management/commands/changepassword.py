import getpass
from typing import Any

from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.core.management.base import BaseCommand, CommandError, CommandParser

from accounts.events import ServerAdmin
from accounts.models import Person
from membership.resets import reset_two_factor_on_server, set_password


class Command(BaseCommand):
    """Django's command minds the case of an email, leaves no event, and ends only sessions."""

    help = "Resets the password of the person with this email, which ends their sessions, Apps, tokens and links."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("email")
        parser.add_argument(
            "--two-factor-off", action="store_true", help="For someone who has lost their phone and recovery codes."
        )

    def handle(self, *args: Any, **options: Any) -> None:
        email = options["email"].strip().lower()
        person = Person.objects.filter(email=email).first()
        if person is None:
            raise CommandError(f"No account has the email '{email}'. Run: switchboard changepassword EMAIL")
        is_first = person.last_login is None and not person.has_usable_password()  # so `add_person`'s token stays
        ended = set_password(
            person=person,
            password=_ask_for_password(person),
            event="password.set_on_server",
            by=ServerAdmin(person.organisation_id),
            is_reset=not is_first,
        )
        self.stdout.write(f"{email} has a new password.")
        if not is_first:
            self.stdout.write(f"That ended: {', '.join(ended)}.")
        if options["two_factor_off"] and reset_two_factor_on_server(person=person):
            self.stdout.write("Two-factor is off.")


def _ask_for_password(person: Person) -> str:
    password = getpass.getpass("Password: ")
    if password != getpass.getpass("Password (again): "):
        raise CommandError("The two passwords differ, so nothing was changed. Run it again.")
    try:
        validate_password(password, person)
    except ValidationError as error:
        raise CommandError(f"{' '.join(error.messages)} Nothing was changed. Run it again with another.") from None
    return password
