"""An Agent's A2A guests."""

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from federation.guests.tokens import add_guest, guests_of, revoke_guest
from web.api.base import Route, Shape, documented, listing, page, read


class Guest(Shape):
    id = serializers.CharField(source="public_id", read_only=True)
    name = serializers.CharField()
    address = serializers.CharField(source="outsider.address", read_only=True, help_text="What it is on a call.")
    url = serializers.CharField(read_only=True, help_text="Its card is at .well-known/agent-card.json below this.")
    created_at = serializers.DateTimeField(read_only=True)


class NewGuest(Guest):
    token = serializers.CharField(help_text="Shown only now. It works as Bearer on `url`, and nowhere else.")


class Guests(Route):
    @listing("List guests", Guest)
    def get(self, request: Request, name: str) -> Response:
        return page(request, guests_of(self.person, name), Guest)

    @documented("Add a guest", takes=Guest, gives=NewGuest, status=201)
    def post(self, request: Request, name: str) -> Response:
        guest, token = add_guest(owner=self.person, agent_name=name, **read(Guest, request.data))
        return Response({**Guest(guest).data, "token": token}, 201)


class OneGuest(Route):
    @documented("Revoke a guest")
    def delete(self, request: Request, name: str, id: str) -> Response:
        revoke_guest(owner=self.person, agent_name=name, guest_id=id)
        return Response(status=204)
