from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from accounts.models import Organisation
from calls.verifying import verify_organisation
from core import timeouts
from core.keys import keyring


class Command(BaseCommand):
    help = "Checks lines, titles, owners, guidance and events against their seals. Exits with 1 if any was changed."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--organisation", metavar="CODE", help="check only this one")

    def handle(self, organisation: str | None, **options: Any) -> None:
        timeouts.lift()
        keyring.load()
        found = list(Organisation.objects.filter(code=organisation) if organisation else Organisation.objects.all())
        if organisation and not found:
            raise CommandError("No organisation has that code. Its members see it under Settings.")
        faults = dict.fromkeys(fault.text for each in found for fault in verify_organisation(each))
        for fault in faults:
            self.stdout.write(fault)
        if faults:
            raise CommandError(f"Places where the record has been changed: {len(faults)}. Compare them with a backup.")
        self.stdout.write(f"The record is intact. Organisations checked: {len(found)}.")
