from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from accounts.models import Organisation
from calls.verification import verify_organisation
from core import timeouts
from core.keys import keyring
from core.refusals import Refusal


class Command(BaseCommand):
    help = "Checks lines, files, titles, owners, guidance and events against their seals. Exits 1 if any was changed."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--organisation", metavar="CODE", help="check only this one")

    def handle(self, organisation: str | None, **options: Any) -> None:
        timeouts.lift()
        keyring.load()
        local = Organisation.objects.filter(home=None)
        found = list(local.filter(code=organisation) if organisation else local)
        if organisation and not found:
            raise CommandError("No organisation has that code. Its members see it under Settings.")
        faults: set[str] = set()
        unchecked = ""
        for each in found:
            try:
                for fault in verify_organisation(each, every_byte=True):
                    if fault.text not in faults:
                        faults.add(fault.text)
                        self.stdout.write(fault.text)
            except Refusal as refusal:
                unchecked = f"The check is incomplete. {refusal.message}"
        if unchecked:
            raise CommandError(unchecked)
        if faults:
            raise CommandError(f"Places where the record has been changed: {len(faults)}. Compare them with a backup.")
        self.stdout.write(f"The record is intact. Organisations checked: {len(found)}.")
