from typing import Any

from allauth.mfa.models import Authenticator
from django.contrib.auth.management.commands import changepassword
from django.core.management.base import CommandError, CommandParser

from accounts.events import OPERATOR, record_event
from accounts.models import Person


class Command(changepassword.Command):
    """Django's command minds the case of an email, and leaves no event."""

    help = "Sets a new password for the person with this email. Their browsers and signed-in AI apps are signed out."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            "--two-factor-off", action="store_true", help="For someone who has lost their phone and recovery codes."
        )

    def handle(self, *args: Any, **options: Any) -> str:
        email = (options["username"] or "").strip().lower()
        person = Person.objects.filter(email=email).first()
        if person is None:
            raise CommandError(f"No account has the email '{email}'. Run: switchboard changepassword EMAIL")
        done = str(super().handle(*args, **options | {"username": email}))
        about: dict[str, Any] = {"organisation_id": person.organisation_id, "actor": OPERATOR, "subject": email}
        record_event(kind="password.set_on_server", **about)
        if options["two_factor_off"] and Authenticator.objects.filter(user=person).delete()[0]:
            record_event(kind="two_factor.removed_on_server", **about)
            done += "\nTwo-factor is off."
        return done
