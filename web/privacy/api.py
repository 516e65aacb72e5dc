from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from calls.models import RequestState
from privacy.erasure.requests import answer_request, erase_line, requests_to
from web.api.base import Route, Shape, documented, listing, page, read


class OneLine(Route):
    @documented("Erase a line")
    def delete(self, request: Request, id: str) -> Response:
        erase_line(by=self.person, line_id=id)
        return Response(status=204)


class ErasureRequest(Shape):
    id = serializers.CharField(source="public_id")
    line_id = serializers.CharField(source="line.public_id")
    call_id = serializers.CharField(source="line.call.public_id")
    organisation = serializers.CharField(source="asker.name", help_text="The one that asks.")
    state = serializers.CharField(help_text=", ".join(RequestState.values))
    created_at = serializers.DateTimeField()
    closed_at = serializers.DateTimeField(allow_null=True)


class ErasureAnswer(Shape):
    accept = serializers.BooleanField(help_text="True erases the line from your record.")


class Requests(Route):
    @listing("List erasure requests", ErasureRequest)
    def get(self, request: Request) -> Response:
        return page(request, requests_to(self.person), ErasureRequest)


class OneRequest(Route):
    @documented("Answer an erasure request", takes=ErasureAnswer, gives=ErasureRequest)
    def post(self, request: Request, id: str) -> Response:
        answered = answer_request(by=self.person, request_id=id, **read(ErasureAnswer, request.data))
        return Response(ErasureRequest(answered).data)
