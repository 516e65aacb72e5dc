import os
import sys
from getpass import getpass
from typing import Any

from django.contrib.auth.management.commands import createsuperuser
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.core.management.base import CommandError

from accounts.models import Person
from accounts.people import found_organisation
from core.refusals import Refusal


class Command(createsuperuser.Command):
    """Takes the flags and environment variables of Django's command, which knows nothing of organisations."""

    help = "Adds a superuser, as the admin of a new organisation named Server operators."

    def handle(self, *args: Any, **options: Any) -> None:
        password: str | None
        if options["interactive"] and sys.stdin.isatty():
            email, password = options["email"] or input("Email: "), _ask_for_password()
        elif options["interactive"]:
            raise CommandError("There is no terminal to ask in. Pass --noinput and --email.")
        else:
            email = options["email"] or os.environ.get("DJANGO_SUPERUSER_EMAIL", "")
            password = os.environ.get("DJANGO_SUPERUSER_PASSWORD")
        if "@" not in email:
            raise CommandError("An email address is needed. Pass one as --email.")
        person = Person(email=email, name=email.partition("@")[0], is_superuser=True, email_is_verified=True)
        person.set_password(password)
        try:
            found_organisation(name="Server operators", founder=person)
        except Refusal as refusal:
            raise CommandError(refusal.message) from None
        if options["verbosity"]:
            self.stdout.write("Superuser created successfully.")


def _ask_for_password() -> str:
    password = getpass()
    if password != getpass("Password (again): "):
        raise CommandError("The passwords differ. Run the command again.")
    try:
        validate_password(password)
    except ValidationError as error:
        raise CommandError(" ".join([*error.messages, "Run the command again with another."])) from None
    return password
