from drf_spectacular.utils import OpenApiParameter
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.models import Person
from calls.entry_states import ALL_STATES, CLOSED, KINDS
from calls.minutes import close_entry, describe
from calls.models import Minute, Side
from calls.usage import usage_of
from core.sizes import Json
from switchboard_operator.digest import LISTED, digest_for
from web.api.base import Route, Shape, documented, listing, page
from web.calls.api import Minute as CallMinute
from web.minutes.filters import MinutesFilter, filtered_minutes, start_of_digest


class OwnMinute(CallMinute):
    agent = serializers.CharField(help_text="The name of your own Agent.")
    at = serializers.DateTimeField()
    changed_at = serializers.DateTimeField()
    closed_by = serializers.CharField(required=False)
    closed_at = serializers.DateTimeField(required=False)


def _describe(minute: Minute, owner: Person) -> Json:
    closed = {"closed_by": owner.email, "closed_at": minute.changed_at} if minute.state == CLOSED else {}
    return describe(minute) | {
        "agent": minute.agent.name,
        "at": minute.line.at,
        "changed_at": minute.changed_at,
        **closed,
    }


class AllMinutes(Route):
    @listing(
        "List minutes",
        OwnMinute,
        OpenApiParameter("kind", enum=KINDS),
        OpenApiParameter("state", enum=ALL_STATES),
        OpenApiParameter("agent", description="The name of your own Agent."),
        OpenApiParameter("owed", enum=Side.values, description="Only tasks and questions that are still open."),
    )
    def get(self, request: Request) -> Response:
        minutes = filtered_minutes(self.person, MinutesFilter(request.query_params))
        return page(
            request,
            minutes,
            OwnMinute,
            order="-line_id",
            present=lambda rows: [_describe(row, self.person) for row in rows],
        )


class Close(Route):
    @documented("Close an entry in your own minutes", gives=OwnMinute)
    def post(self, request: Request, id: str) -> Response:
        return Response(OwnMinute(_describe(close_entry(owner=self.person, line_id=id), self.person)).data)


class MissedCall(Shape):
    id = serializers.CharField(source="public_id")
    call_id = serializers.CharField(source="call.public_id")
    agent = serializers.CharField(source="agent.name")
    caller = serializers.CharField(source="asker.address")
    at = serializers.DateTimeField(source="created_at")


class AgentDown(Shape):
    id = serializers.CharField(source="name")
    call_id = serializers.CharField(allow_null=True)
    agent = serializers.CharField(source="name")
    since = serializers.DateTimeField(source="down_since")


class Usage(Shape):
    agent = serializers.CharField()
    lines = serializers.IntegerField()
    input_tokens = serializers.IntegerField()
    output_tokens = serializers.IntegerField()


class Digest(Shape):
    after = serializers.DateTimeField()
    decided = OwnMinute(many=True)
    done = OwnMinute(many=True)
    owed_by_us = OwnMinute(many=True)
    owed_to_us = OwnMinute(many=True)
    unanswered = OwnMinute(many=True)
    missed = MissedCall(many=True)
    agents_down = AgentDown(many=True)
    usage = Usage(many=True)
    more = serializers.ListField(child=serializers.CharField(), help_text="The lists that have only their newest 100.")


class DigestRoute(Route):
    @documented(
        "Read the digest", gives=Digest, query=[OpenApiParameter("after", description="A week ago by default.")]
    )
    def get(self, request: Request) -> Response:
        found = digest_for(self.person, start_of_digest(request.query_params.get("after")))
        lists = {name: [_describe(row, self.person) for row in rows] for name, rows in found.minutes.items()}
        more = [name for name, count in found.counts.items() if count == LISTED]
        return Response(
            Digest({**vars(found), **lists, "usage": usage_of(self.person, found.after), "more": more}).data
        )
