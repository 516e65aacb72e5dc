from itertools import islice
from typing import Any

from django.http import HttpResponseBase
from drf_spectacular.utils import OpenApiParameter
from rest_framework import serializers
from rest_framework.negotiation import BaseContentNegotiation
from rest_framework.request import Request
from rest_framework.response import Response

from calls.files.access import file_for_auditor
from calls.models import Line
from core.sizes import Json
from web.agents.api import GuidanceText
from web.api.base import Route, Shape, documented, exporting, listing, page
from web.audit.events import EventFilters, event_rows, export_events
from web.audit.filters import LineFilters
from web.audit.names import Names
from web.audit.reads import access_audited_agent, access_audited_artifact, admit_auditor, audited_agents
from web.audit.rows import audit_rows, export_lines, with_row_details
from web.audit.titles import export_titles, title_rows, titled_calls
from web.calls.api import Artifact, Match
from web.files.api import File, FileToFetch, describe_file
from web.views import View

_FILTERS = [OpenApiParameter(name) for name in LineFilters.base_fields]
_EVENT_FILTERS = [OpenApiParameter(name) for name in EventFilters.base_fields]


class AuditedAgent(Shape):
    name = serializers.CharField()
    address = serializers.CharField()
    owner = serializers.CharField(source="owner.name")
    purpose = serializers.CharField()
    guidance = GuidanceText()
    guidance_version = serializers.IntegerField()
    suspended_at = serializers.DateTimeField(allow_null=True)
    retired_at = serializers.DateTimeField(allow_null=True)


class GuidanceVersion(Shape):
    version = serializers.IntegerField()
    text = serializers.CharField()
    at = serializers.DateTimeField()


class AuditedAgentInFull(AuditedAgent):
    guidance_versions = GuidanceVersion(many=True)


class Agents(Route):
    @listing("Audit Agents", AuditedAgent)
    def get(self, request: Request) -> Response:
        admit_auditor(self.person, request)
        return page(request, audited_agents(self.person), AuditedAgent, order="name")


class OneAgent(Route):
    @documented("Audit an Agent", gives=AuditedAgentInFull)
    def get(self, request: Request, name: str) -> Response:
        admit_auditor(self.person, request)
        return Response(AuditedAgentInFull(access_audited_agent(self.person, name)).data)


class AuditedName(Shape):
    address = serializers.CharField(help_text="An Agent's address, or the email of one of our people.")
    name = serializers.CharField(help_text="The person's, or the Agent's owner's.")
    organisation = serializers.CharField()


class Particular(Shape):
    label = serializers.CharField()  # type: ignore[assignment]
    value = serializers.CharField()


class Event(Shape):
    id = serializers.CharField()
    at = serializers.DateTimeField()
    actor = serializers.CharField()
    kind = serializers.CharField()
    subject = serializers.CharField()
    details = serializers.DictField()
    link = serializers.IntegerField()
    seal = serializers.CharField()
    text = serializers.CharField(help_text="A sentence for people. Its wording may change.")
    particulars = Particular(many=True, help_text="Details that the sentence leaves out, for people.")
    names = AuditedName(many=True)


class Events(Route):
    @listing("Audit events", Event, *_EVENT_FILTERS)
    def get(self, request: Request) -> Response:
        admit_auditor(self.person, request)
        events = EventFilters(request.GET).checked().events(self.person.organisation)
        names = Names(self.person.organisation)

        def present(rows: Any) -> list[Any]:
            # Released with microseconds in `at`, where the exports have milliseconds.
            return [row | {"at": event.at} for row, event in zip(event_rows(rows, names), rows, strict=True)]

        return page(request, events, Event, order="-link", present=present)


class AuditedRecipient(Shape):
    address = serializers.CharField()
    status = serializers.CharField()
    released_by = serializers.CharField(allow_null=True)
    shown_to_owner = serializers.BooleanField(help_text="It was delivered, or put to the owner for review.")
    owner = serializers.CharField(allow_null=True)
    organisation = serializers.CharField(allow_null=True)


class AuditedLine(Shape):
    id = serializers.CharField()
    at = serializers.DateTimeField()
    call_id = serializers.CharField(allow_null=True, help_text="Null for a private message on no call.")
    person = serializers.CharField(allow_null=True, help_text="The owner's name, if the words are theirs.")
    private = serializers.BooleanField(help_text="An owner's message to their own Agent.")
    sender = serializers.CharField()
    sender_owner = serializers.CharField(allow_null=True)
    sender_organisation = serializers.CharField(allow_null=True)
    text = serializers.CharField()
    recipients = AuditedRecipient(many=True)
    external = serializers.BooleanField()
    artifact = serializers.DictField(allow_null=True)
    files = File(many=True)
    redacted = serializers.BooleanField(help_text="Its owner had the secrets in it replaced.")
    erased = serializers.BooleanField(help_text="Its text, artifact and files have left this record.")
    guidance_version = serializers.IntegerField(allow_null=True)
    guidance = serializers.CharField(
        allow_null=True, help_text="As it stood then. Null for an outsider's line, or a person's."
    )
    released_by = serializers.CharField(allow_null=True)
    call_title = serializers.CharField()
    matches = Match(many=True, required=False, help_text="With `q`.")


class Lines(Route):
    @listing("Audit lines", AuditedLine, *_FILTERS)
    def get(self, request: Request) -> Response:
        admit_auditor(self.person, request)
        lines, search = LineFilters(request.GET).checked().lines(self.person)
        matches: dict[int, list[Json]] = {}

        def find(last: int | None, most: int) -> list[int]:
            assert search
            for match in islice(search.matching_lines(newest_first=False, beyond=last), most):
                matches[match.line_id] = [match.as_json(search.words)]
            return list(matches)

        def present(found: list[Line]) -> list[Json]:
            rows = zip(found, audit_rows(found, Names(self.person.organisation)), strict=True)
            return [row | {"matches": matches[line.id]} if search else row for line, row in rows]

        lines = with_row_details(lines)
        return page(request, lines, AuditedLine, order="id", present=present, search=find if search else None)


class OneArtifact(Route):
    @documented("Audit an artifact", gives=Artifact)
    def get(self, request: Request, id: str) -> Response:
        admit_auditor(self.person, request)
        return Response(Artifact(access_audited_artifact(self.person, id)).data)


class OneFile(Route):
    @documented("Audit a file", gives=FileToFetch)
    def get(self, request: Request, id: str) -> Response:
        admit_auditor(self.person, request)
        return Response(describe_file(file_for_auditor(self.person, id), self.person))


class AnyAccept(BaseContentNegotiation):
    """An export's type is in its name, so `Accept: text/csv` must not be refused for lack of a renderer."""

    def select_renderer(self, request: Request, renderers: Any, format_suffix: str | None = None) -> tuple[Any, str]:
        return renderers[0], renderers[0].media_type


def _export_route(export: View, summary: str, *filters: OpenApiParameter) -> View:
    class Export(Route):
        content_negotiation_class = AnyAccept

        @exporting(summary, *filters)
        def get(self, request: Request, extension: str) -> HttpResponseBase:
            return export(request, self.person, extension)

    return Export.as_view()


lines_export = _export_route(export_lines, "Export audited lines", *_FILTERS)
events_export = _export_route(export_events, "Export audit events", *_EVENT_FILTERS)
titles_export = _export_route(export_titles, "Export audited call titles")


class AuditedTitle(Shape):
    call_id = serializers.CharField()
    at = serializers.DateTimeField()
    title = serializers.CharField()
    given_by = serializers.CharField(allow_null=True, help_text="Our Agent's address. Null for an outsider's title.")
    rung = serializers.ListField(child=serializers.CharField(), help_text="Addresses that our Agents rang.")
    shown_to = serializers.ListField(child=serializers.CharField(), help_text="Our people, by email.")
    rung_by = serializers.ListField(child=serializers.CharField(), help_text="Whose rings our people were shown.")
    names = AuditedName(many=True)


class Titles(Route):
    @listing("Audit call titles", AuditedTitle)
    def get(self, request: Request) -> Response:
        admit_auditor(self.person, request)
        calls, names = titled_calls(self.person), Names(self.person.organisation)
        return page(request, calls, AuditedTitle, order="id", present=lambda rows: title_rows(rows, names))
