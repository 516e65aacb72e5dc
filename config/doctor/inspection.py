"""Says when inspection has fewer rules than usual."""

from collections.abc import Iterator

from django.utils.translation import gettext as _

from config.doctor.findings import Finding, warning
from core.inspection import kingfisher


def check_inspection() -> Iterator[Finding]:
    if not kingfisher.is_installed():
        yield warning(
            _("Inspection"),
            _("Kingfisher is not installed, so inspection runs on Switchboard's own rules and knows fewer keys."),
            _("For all of them, run on Linux (x86-64 or ARM64) or on macOS with Apple silicon."),
        )
