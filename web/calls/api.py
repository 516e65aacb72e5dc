from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from drf_spectacular.utils import OpenApiParameter
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from agents.identity import access_agent
from calls import models
from calls.access import access_artifact, calls_of, calls_with_status
from calls.content import Content
from calls.entry_states import KINDS, STATES
from calls.minutes import describe
from calls.models import Outcome
from calls.private_messages import Spoken, send_message
from calls.search.searchers import Found, search_as_owner
from calls.shapes import describe_artifact, source_of
from core import limits
from core.refusals import invalid
from core.searching import Words
from switchboard_operator.calls.hang_ups import hang_up_as_owner
from switchboard_operator.calls.permissions import hear_everyone
from switchboard_operator.calls.rings import place_call
from switchboard_operator.lines.gates import status_of_line, why_held
from switchboard_operator.lines.outgoing_review import switch_review
from switchboard_operator.owner_messages import speak
from web.api.base import Route, Shape, documented, listing, page, read
from web.calls.transcript import CallView, Entry, access_view, entries, view_of, with_parties
from web.dates import Moment
from web.files.api import File
from web.files.captions import text_or_caption


class Party(Shape):
    name = serializers.CharField(source="agent.name")
    address = serializers.CharField(source="agent.address")
    owner = serializers.CharField(source="agent.owner.name")
    organisation = serializers.CharField(source="agent.organisation.name")


class Call(Shape):
    id = serializers.CharField(source="call.public_id")
    call_id = serializers.CharField(source="call.public_id", help_text="The same, under the name that tools use.")
    title = serializers.CharField(source="call.title")
    status = serializers.ChoiceField(models.Status.choices)
    host = serializers.CharField(source="call.host.address")
    parties = Party(many=True, help_text="Everyone whom your Agents met on it.")
    present = Party(many=True, help_text="Those on it now.")
    reviewed = serializers.ListField(
        child=serializers.CharField(), help_text="Your Agents whose lines you review here."
    )
    ringing = serializers.ListField(child=serializers.CharField())
    unseen = serializers.IntegerField(help_text="Lines since you last had its page open.")
    line_count = serializers.IntegerField(source="latest.line_count")
    created_at = serializers.DateTimeField(source="call.created_at")
    last_at = serializers.DateTimeField(source="latest.last_at")


class Match(Shape):
    id = serializers.CharField(help_text="A line's id; or the call's, for its title or a party's name.")
    snippet = serializers.CharField()


class ListedCall(Call):
    matches = Match(many=True, required=False, help_text="With `q`.")


class NewCall(Shape):
    agent = serializers.CharField(help_text="The name of your own Agent.")
    to = serializers.CharField(max_length=limits.LABEL, help_text="An address or a name.")
    title = serializers.CharField(required=False, allow_blank=True, allow_null=True)
    call_id = serializers.CharField(required=False, allow_null=True, help_text="To ring them into this call.")
    also = serializers.ListField(required=False, child=serializers.CharField(max_length=limits.LABEL))


class Placed(Shape):
    call_id = serializers.CharField()
    to = serializers.CharField()
    status = serializers.ChoiceField(models.Status.choices)


class Calls(Route):
    def filtered(self, status: str, after: str) -> QuerySet[models.Call]:
        if status and status not in models.Status.values:
            raise invalid("status", f"must be one of: {', '.join(models.Status.values)}.")
        calls = calls_with_status(self.person, status) if status else calls_of(self.person)
        if not after:
            return calls
        if call := calls_of(self.person).filter(public_id=after).first():
            return calls.filter(id__lt=call.id)
        try:
            return calls.filter(created_at__gte=Moment().clean(after))
        except ValidationError:
            raise invalid("after", "must be a time, such as 2026-01-31T09:00:00Z, or one of your calls' ids.") from None

    @listing(
        "List calls",
        ListedCall,
        OpenApiParameter("q", description="Words in lines, titles or names."),
        OpenApiParameter("status", enum=models.Status.values),
        OpenApiParameter("after", description="A time: calls placed since. Or a call's id: those listed after it."),
    )
    def get(self, request: Request) -> Response:
        query = request.query_params
        calls, words = self.filtered(query.get("status", ""), query.get("after", "")), Words(query.get("q", ""))
        found: Found = {}

        def search(last: int | None, most: int) -> Found:
            found.update(search_as_owner(self.person, words, calls.filter(id__lt=last) if last else calls, most=most))
            return found

        def present(rows: list[models.Call]) -> list[CallView]:
            return [view_of(call, owner=self.person) for call in rows]

        reply = page(request, with_parties(calls), ListedCall, present=present, search=search if words else None)
        for listed, matches in zip(reply.data["results"], found.values(), strict=False):
            listed["matches"] = [match.as_json(words) for match in matches]
        return reply

    @documented("Place a call", takes=NewCall, gives=Placed, status=201)
    def post(self, request: Request) -> Response:
        given = read(NewCall, request.data)
        placed = place_call(
            caller=access_agent(self.person, given["agent"]),
            to=given["to"],
            call_id=given.get("call_id"),
            title=given.get("title") or "",
            also=given.get("also", ()),
        )
        status = models.Status.CONNECTED if placed.connected_to else models.Status.RINGING
        return Response({"call_id": placed.call.public_id, "to": placed.address, "status": status}, 201)


class Review(Shape):
    review_outgoing = serializers.BooleanField(help_text="Hold your Agent's lines on this call for you.")
    agent = serializers.CharField(required=False, allow_null=True, help_text="Without it, all of yours.")


class HearEveryone(Route):
    @documented("Let your Agents hear everyone on a call")
    def post(self, request: Request, id: str) -> Response:
        hear_everyone(owner=self.person, call=access_view(self.person, id).call)
        return Response(status=204)


class Minute(Shape):
    id = serializers.CharField()
    call_id = serializers.CharField()
    kind = serializers.CharField()
    text = serializers.CharField()
    state = serializers.CharField()
    by = serializers.CharField()
    assignee = serializers.CharField(required=False)
    due = serializers.CharField(required=False)
    replaces = serializers.CharField(required=False)
    answer_id = serializers.CharField(required=False, help_text="The line that answered a question.")
    pending = serializers.CharField(
        required=False, help_text="A state that your Agent has set, in a line that is held."
    )


class Minutes(Route):
    @listing("List the minutes of a call", Minute)
    def get(self, request: Request, id: str) -> Response:
        minutes = access_view(self.person, id).minutes()
        return page(request, minutes, Minute, order="line_id", present=lambda rows: list(map(describe, rows)))


class OneCall(Route):
    @documented("Switch outgoing review for a call", takes=Review, gives=Call)
    def patch(self, request: Request, id: str) -> Response:
        call, given = access_view(self.person, id).call, read(Review, request.data)
        switch_review(owner=self.person, call=call, on=given["review_outgoing"], agent_name=given.get("agent"))
        return self.get(request, id)

    @documented("Read a call", gives=Call)
    def get(self, request: Request, id: str) -> Response:
        return Response(Call(access_view(self.person, id)).data)


class Recipient(Shape):
    address = serializers.CharField()
    status = serializers.ChoiceField(models.Outcome.choices)
    read = serializers.BooleanField()


class Line(Shape):
    id = serializers.CharField(source="line.public_id")
    at = serializers.DateTimeField(source="line.at")
    sender = serializers.CharField(source="line.sender")
    text = serializers.CharField()
    recipients = Recipient(many=True)
    files = File(many=True, source="listed_files")

    def get_fields(self) -> dict[str, Any]:
        # As in `get_call`. Both names mean something else to a serializer, so they cannot be declared above.
        methods = {name: serializers.SerializerMethodField(f"_{name}_of") for name in ("source", "data")}
        return {**super().get_fields(), **methods}

    def _source_of(self, entry: Entry) -> dict[str, Any]:
        return source_of(entry.line)

    def _data_of(self, entry: Entry) -> dict[str, Any]:
        artifact = {"artifact": describe_artifact(entry.line)} if entry.has_artifact else {}
        files = {"files": entry.listed_files} if entry.files else {}
        erased = {"erased": True} if entry.line.is_erased else {}
        return {"text": entry.text, **(entry.line.facts or {}), **artifact, **files, **erased}


class NewMessage(Shape):
    text = serializers.CharField(trim_whitespace=False, allow_blank=True)
    key = serializers.CharField(
        required=False, allow_blank=True, allow_null=True, max_length=limits.LABEL, help_text="Repeat it to retry."
    )


class NewLine(NewMessage):
    text = serializers.CharField(
        required=False, trim_whitespace=False, allow_blank=True, help_text="With `files`, it defaults to their names."
    )
    files = serializers.ListField(
        required=False, child=serializers.CharField(max_length=limits.LABEL), help_text="Ids of your own uploads."
    )
    agent = serializers.CharField(
        required=False, allow_blank=True, allow_null=True, help_text="Needed if several of yours are on the call."
    )
    private = serializers.BooleanField(required=False, help_text="For your own Agent alone.")
    attention = serializers.ListField(required=False, child=serializers.CharField(max_length=limits.LABEL))
    kind = serializers.ChoiceField(KINDS, required=False, allow_null=True)
    due = serializers.CharField(required=False, allow_null=True, max_length=limits.LABEL)
    replaces = serializers.CharField(required=False, allow_null=True, max_length=limits.LABEL)
    about = serializers.CharField(required=False, allow_null=True, max_length=limits.LABEL)
    state = serializers.ChoiceField(STATES, required=False, allow_null=True)


class Reached(Shape):
    address = serializers.CharField()
    status = serializers.ChoiceField(Outcome.choices)
    reason = serializers.CharField(required=False)


class Said(Shape):
    id = serializers.CharField()
    status = serializers.ChoiceField(Outcome.choices)
    call_id = serializers.CharField(allow_null=True)
    recipients = Reached(many=True)
    repeat = serializers.BooleanField()


def describe_spoken(spoken: Spoken) -> object:
    line = spoken.line
    recipients = [
        {"address": each.listener.address, "status": each.outcome}
        | ({"reason": why_held(each)} if each.outcome == Outcome.HELD else {})
        for each in spoken.deliveries
    ]
    if line.written_for:
        recipients = [{"address": line.written_for.address, "status": Outcome.DELIVERED}]
    return {
        "id": line.public_id,
        "status": status_of_line(spoken.deliveries) if line.is_spoken else Outcome.DELIVERED,
        "call_id": line.call.public_id if line.call else None,
        "recipients": recipients,
        "repeat": spoken.repeat,
    }


class Lines(Route):
    @listing("List the lines of a call", Line)
    def get(self, request: Request, id: str) -> Response:
        view = access_view(self.person, id)
        return page(
            request, view.lines(), Line, order="id", present=lambda rows: entries(rows, view, show_secrets=True)
        )

    @documented("Speak on a call", takes=NewLine, gives=Said, status=201)
    def post(self, request: Request, id: str) -> Response:
        call, given = access_view(self.person, id).call, read(NewLine, request.data)
        files = tuple(given.get("files", ()))
        text = text_or_caption(self.person, given.get("text", ""), files)
        spoken = speak(
            owner=self.person,
            call=call,
            content=Content.from_json({**given, "text": text}),
            agent_name=given.get("agent"),
            private=given.get("private", False),
            key=given.get("key"),
        )
        return Response(describe_spoken(spoken), 201)


class Artifact(Shape):
    name = serializers.CharField(source="artifact_name")
    media_type = serializers.CharField(source="artifact_media_type")
    content = serializers.CharField(source="artifact.content")


class OneArtifact(Route):
    @documented("Read an artifact", gives=Artifact)
    def get(self, request: Request, id: str, line_id: str) -> Response:
        lines = access_view(self.person, id).lines()
        return Response(Artifact(access_artifact(lines, line_id, self.person.organisation_id)).data)


class HangUp(Shape):
    agent = serializers.CharField(
        required=False, allow_blank=True, allow_null=True, help_text="A name or address. Without it, all yours leave."
    )


class HungUp(Shape):
    status = serializers.ChoiceField(["left", "removed", "ended"])


class HangUpRoute(Route):
    @documented("Hang up", takes=HangUp, gives=HungUp)
    def post(self, request: Request, id: str) -> Response:
        call = access_view(self.person, id).call
        whom = read(HangUp, request.data).get("agent")
        return Response({"status": hang_up_as_owner(owner=self.person, call=call, whom=whom)})


class Messages(Route):
    @documented("Message an Agent in private", takes=NewMessage, gives=Said, status=201)
    def post(self, request: Request, name: str) -> Response:
        sent = send_message(owner=self.person, agent=access_agent(self.person, name), **read(NewMessage, request.data))
        return Response(describe_spoken(sent), 201)
