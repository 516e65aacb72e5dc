import json
import sys
from argparse import ArgumentParser
from typing import Any

from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.core.management.base import BaseCommand, CommandError
from django.db import transaction

from accounts.models import Organisation, Person, Role
from accounts.people import add_member, found_organisation
from accounts.personal_tokens import create_personal_token
from core.migrating import migrate
from core.refusals import Refusal


class Command(BaseCommand):
    help = "Adds a person, to a new organisation or to an existing one."
    requires_system_checks = []  # they load every page's code, which takes a third of this command's time

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--email", required=True)
        parser.add_argument("--name", required=True)
        where = parser.add_mutually_exclusive_group(required=True)
        where.add_argument("--organisation", metavar="NAME", help="found this organisation, as its admin")
        where.add_argument("--join", metavar="CODE", help="join the organisation with this code")
        parser.add_argument("--role", choices=Role.values, default=Role.MEMBER, help="with --join; default: member")
        parser.add_argument("--password-stdin", action="store_true", help="read a password from standard input")
        parser.add_argument("--superuser", action="store_true", help="also let them manage this server's organisations")
        parser.add_argument("--json", action="store_true", help="print the email, the code and a personal API token")

    def handle(self, **options: Any) -> None:
        person = Person(email=options["email"], name=options["name"], is_superuser=options["superuser"])
        person.email_is_verified = True  # whoever runs the server vouches for it
        person.set_password(self._read_password() if options["password_stdin"] else None)
        migrate()
        try:
            with transaction.atomic():
                self._add(person, options)
                token = create_personal_token(person=person, name="add_person")[1] if options["json"] else None
        except Refusal as refusal:
            raise CommandError(refusal.message) from None

        organisation = person.organisation
        if token:
            self.stdout.write(json.dumps({"email": person.email, "code": organisation.code, "api_token": token}))
            return
        self.stdout.write(f"Added {person.email} to {organisation.name} (code {organisation.code}) as {person.role}.")
        if not person.has_usable_password():
            self.stdout.write(f"Set a password with: switchboard changepassword {person.email}")

    def _read_password(self) -> str:
        password = sys.stdin.readline().rstrip("\r\n")
        try:
            validate_password(password)
        except ValidationError as error:
            raise CommandError(" ".join([*error.messages, "Give another on standard input."])) from None
        return password

    def _add(self, person: Person, options: dict[str, Any]) -> None:
        if options["organisation"] is not None:
            found_organisation(name=options["organisation"], founder=person)
            return
        organisation = Organisation.objects.filter(code=options["join"].strip().lower(), home=None).first()
        if organisation is None:
            raise Refusal("not_found", "No organisation has that code. Its members see it under Settings.")
        add_member(organisation=organisation, person=person, role=options["role"])
