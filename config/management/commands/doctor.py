import sys
from argparse import ArgumentParser
from collections import Counter
from collections.abc import Iterator
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.management.base import BaseCommand, CommandError
from django.core.validators import validate_email
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from config.doctor.findings import Finding, bounded, warning
from config.doctor.mail import check_mail
from config.doctor.proxy import check_proxy, check_sign_in
from config.doctor.site import Site, check_site
from config.doctor.storage import check_database, check_files, check_inspection, check_key, check_redis
from config.doctor.worker import check_server_health, check_worker
from config.management.commands.serve import local_url


class Command(BaseCommand):
    help = "Checks this installation and says what to change. Changes nothing, and exits 1 on a failure."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1", help="as given to serve, if SWITCHBOARD_SITE_URL is not set")
        parser.add_argument("--port", type=int, default=8000, help="likewise")
        parser.add_argument("--send-to", metavar="ADDRESS", help="also send a test message to this email address")

    def handle(self, host: str, port: int, send_to: str | None, **options: Any) -> None:
        if not 0 < port < 65_536:
            raise CommandError(_("--port must be from 1 to 65535."))
        if send_to is not None:
            try:
                validate_email(send_to)
            except ValidationError:
                raise CommandError(_("--send-to must be an email address.")) from None
        site = Site(settings.SITE_URL if settings.SITE_URL_IS_SET else local_url(host, port))
        levels: Counter[str] = Counter()
        for finding in _findings(site, send_to):
            levels[finding.level] += 1
            self.stdout.write(str(finding))
            self.stdout.flush()
        self.stdout.write(f"\n{_summary(levels['failure'], levels['warning'])}")
        if levels["failure"]:
            sys.exit(1)


def _findings(site: Site, send_to: str | None) -> Iterator[Finding]:
    yield from bounded(_("Secret key"), "SWITCHBOARD_DATA_DIR", check_key())
    yield from bounded(_("Database"), "DATABASE_URL", check_database())
    yield from (of_redis := list(bounded("Redis", "REDIS_URL", check_redis())))
    yield from bounded(_("Files"), "SWITCHBOARD_FILES_URL", check_files())
    yield from bounded(_("Server"), "SWITCHBOARD_SITE_URL", check_site(site))
    if site.seen:
        yield from bounded(_("Server"), "SWITCHBOARD_SITE_URL", check_server_health(site))
        yield from bounded(_("Proxy"), "SWITCHBOARD_SITE_URL", check_proxy(site))
        yield from bounded(_("Sign-in"), "SWITCHBOARD_SITE_URL", check_sign_in(site))
    else:
        text = _("Proxy headers and sign-in.") if settings.REDIS_URL else _("Proxy headers, sign-in and the worker.")
        yield warning(_("Not checked"), text, _("Run this again once the Server check says ok."))
    if of_redis[0].level == "failure":
        yield warning(_("Not checked"), _("The worker."), _("Run this again once the Redis check says ok."))
    elif settings.REDIS_URL or site.seen:
        yield from bounded(_("Worker"), "REDIS_URL", check_worker(site))
    yield from check_inspection()
    yield from bounded(_("Mail"), "EMAIL_URL", check_mail(send_to))


def _summary(failures: int, warnings: int) -> str:
    if not failures and not warnings:
        return _("No problems found.")
    failed = ngettext("{count} failure", "{count} failures", failures).format(count=failures)
    warned = ngettext("{count} warning", "{count} warnings", warnings).format(count=warnings)
    return f"{failed}, {warned}."
