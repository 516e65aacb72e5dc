"""Choosing a time zone by its city, without the database's aliases and abbreviations."""

import functools
from pathlib import Path
from typing import Any
from zoneinfo import TZPATH, ZoneInfo

from django import forms
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from accounts.people import time_zones

_REGIONS = {
    "Africa": _("Africa"),
    "America": _("Americas"),
    "Asia": _("Asia"),
    "Atlantic": _("Atlantic Ocean"),
    "Australia": _("Australia"),
    "Europe": _("Europe"),
    "Indian": _("Indian Ocean"),
    "Pacific": _("Pacific Ocean"),
}


@functools.cache
def _cities() -> list[str]:
    """Those in the system's `zone.tab`, which leaves out old names. Without that file, every zone."""
    tables = [table for folder in TZPATH if (table := Path(folder, "zone.tab")).is_file()]
    names = tables[0].read_text("utf-8").split() if tables else time_zones()
    return sorted(set(names).intersection(time_zones()), key=lambda zone: zone.rpartition("/")[2])


def _label(zone: str) -> str:
    offset = timezone.now().astimezone(ZoneInfo(zone)).strftime("%z")
    return f"{zone.rpartition('/')[2].replace('_', ' ')} (UTC{offset[:3]}:{offset[3:]})"


class TimeZoneField(forms.ChoiceField):
    """Takes any zone that the API does."""

    widget = forms.Select({"data-use-device": _("Use this device's time zone")})

    def valid_value(self, value: Any) -> bool:
        return value in time_zones()

    @staticmethod
    def offer(bound: forms.BoundField) -> None:
        """Lists the cities by region, after UTC and any chosen zone that is not among them."""
        regions = {region: [zone for zone in _cities() if zone.startswith(f"{region}/")] for region in _REGIONS}
        chosen = {bound.initial, bound.value()}.intersection(time_zones()).difference(["UTC"], *regions.values())
        bound.field.choices = [  # type: ignore[attr-defined]
            ("UTC", "UTC"),
            *((zone, _label(zone)) for zone in sorted(chosen)),
            *((_REGIONS[region], [(zone, _label(zone)) for zone in zones]) for region, zones in regions.items()),
        ]
