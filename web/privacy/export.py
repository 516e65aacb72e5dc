from django.http import StreamingHttpResponse
from django.template.loader import render_to_string
from django.utils import timezone, translation

from accounts.events import record_act
from accounts.models import Person
from accounts.people import check_admin
from core.times import iso
from web.privacy.archive import stream_archive
from privacy.export.contents import entries_for


def export_organisation(*, by: Person) -> StreamingHttpResponse:
    check_admin(by)
    organisation, now = by.organisation, timezone.now()
    record_act(by, "organisation.exported", organisation.code)
    readme = render_to_string("exports/readme.txt", {"organisation": organisation, "at": iso(now)})
    entries = entries_for(by, readme, translation.get_language())
    return stream_archive(entries, f"switchboard-{organisation.code}-{now:%Y-%m-%d}")
