"""Dates and times, as pages show them and as filters read them."""

from datetime import UTC, date, datetime
from typing import Any

from django import forms
from django.utils import formats, timezone
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext

from core.times import iso


class Moment(forms.CharField):
    """ISO 8601 only: 01/02/2026 could be either of two days. A bare date is its first instant."""

    def to_python(self, value: Any) -> Any:
        text = super().to_python(value)
        if not text:
            return None
        try:
            # An unescaped + in a URL arrives as a space.
            moment = datetime.fromisoformat(text.replace(" ", "+") if "T" in text else text)
            return (moment if moment.tzinfo else timezone.make_aware(moment)).astimezone(UTC)
        except (ValueError, OverflowError):
            raise forms.ValidationError(_("Write a date as 2026-01-31, or a time as 2026-01-31T09:00:00Z.")) from None


def _day_pattern() -> str:
    # Translators: a day and a short month, in the letters of Django's date filter.
    return pgettext("date format", "j M")


def day_and_month(day: date) -> str:
    return formats.date_format(day, _day_pattern())


def when(moment: datetime | None) -> str:
    """As short as is unambiguous, in the reader's time zone."""
    if moment is None:
        return ""
    local, today = timezone.localtime(moment), timezone.localdate()
    day = _day_pattern() if local.year == today.year else f"{_day_pattern()} Y"
    pattern = "H:i" if local.date() == today else f"{day}, H:i"
    in_full = formats.date_format(local, "j F Y, H:i:s T")
    return format_html(
        '<time datetime="{}" title="{}">{}</time>', iso(moment), in_full, formats.date_format(local, pattern)
    )


def day_or_time(due: str) -> str:
    """A task's `due`, which is a date or a time."""
    return when(datetime.fromisoformat(due)) if "T" in due else formats.date_format(date.fromisoformat(due), "j F Y")


def is_past(due: str) -> bool:
    return (
        datetime.fromisoformat(due) < timezone.now() if "T" in due else date.fromisoformat(due) < timezone.localdate()
    )
