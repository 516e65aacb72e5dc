"""The owner API's routes for partners, guests and services."""

from urllib.parse import urlsplit

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.partners import Partnership
from accounts.people import check_admin
from federation.guests.tokens import add_guest, guests_of, revoke_guest
from federation.partners import pairing
from federation.partners.credentials import rotate_credentials
from federation.services.registration import delete_service, register_service, services_of
from web.api.base import Route, Shape, documented, listing, page, read
from web.api.plumbing import has_full_access


class Partner(Shape):
    id = serializers.CharField(source="public_id")
    name = serializers.CharField(source="partner.name")
    code = serializers.CharField(source="partner.code", help_text="It is in each of their Agents' addresses.")
    server = serializers.SerializerMethodField(help_text="Its host, or null if they are on this server.")
    status = serializers.SerializerMethodField(help_text="`active`, or `failing` while their server cannot be reached.")
    created_at = serializers.DateTimeField()
    reached_at = serializers.DateTimeField(allow_null=True)
    failing_since = serializers.DateTimeField(allow_null=True)
    waiting = serializers.SerializerMethodField(help_text="How many events their server has yet to take.")
    rotated_at = serializers.DateTimeField(help_text="When the credentials were made, or last replaced.")
    our_restore = serializers.DateTimeField(allow_null=True, help_text="This server's last restore from a backup.")
    their_restore = serializers.DateTimeField(allow_null=True)

    def get_server(self, partnership: Partnership) -> str | None:
        return urlsplit(partnership.url).netloc or None

    def get_status(self, partnership: Partnership) -> str:
        return "failing" if partnership.failing_since else "active"

    def get_waiting(self, partnership: Partnership) -> int:
        return pairing.count_waiting(partnership)


class PartnerWanted(Shape):
    link = serializers.CharField(required=False, help_text="The other organisation's. Leave it out to make your own.")


class LinkOrPartner(Shape):
    link = serializers.CharField(required=False, help_text="If you gave none. It is shown only now, and works once.")
    id = serializers.CharField(required=False, help_text="If you gave one: the new partner's, with its other fields.")


class Partners(Route):
    @listing("List partners", Partner)
    def get(self, request: Request) -> Response:
        return page(request, pairing.partnerships_of(self.person), Partner)

    @documented("Make or complete a partner link", takes=PartnerWanted, gives=LinkOrPartner, status=201)
    def post(self, request: Request) -> Response:
        check_admin(self.person)
        if link := read(PartnerWanted, request.data).get("link"):
            return Response(Partner(pairing.complete_link(by=self.person, link=link)).data, 201)
        return Response({"link": pairing.make_link(by=self.person)}, 201)


class OnePartner(Route):
    @documented("End a partnership")
    def delete(self, request: Request, id: str) -> Response:
        pairing.end_partnership(partnership=pairing.access_partnership(self.person, id), by=self.person)
        return Response(status=204)


class Rotate(Route):
    @documented("Replace the credentials of a partnership", gives=Partner, status=202)
    def post(self, request: Request, id: str) -> Response:
        rotate_credentials(partnership=pairing.access_partnership(self.person, id), by=self.person)
        return Response(Partner(pairing.access_partnership(self.person, id)).data, 202)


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


class ServiceWanted(Shape):
    name = serializers.CharField()
    card_url = serializers.CharField(help_text="Its A2A card, or the address above `.well-known/agent-card.json`.")
    token = serializers.CharField(
        required=False, allow_blank=True, allow_null=True, help_text="Sent to it as Bearer, and never shown again."
    )


class Service(Shape):
    id = serializers.CharField(source="public_id")
    name = serializers.CharField()
    address = serializers.CharField(source="agent.address")
    card_url = serializers.CharField(
        allow_null=True, help_text="Null unless the token's scope is `all`: it may hold a key."
    )
    created_at = serializers.DateTimeField()


class ServiceWithoutUrl(Service):
    def to_representation(self, instance: object) -> dict[str, object]:
        return {**super().to_representation(instance), "card_url": None}


class Services(Route):
    @listing("List services", Service)
    def get(self, request: Request) -> Response:
        return page(request, services_of(self.person), Service if has_full_access(request) else ServiceWithoutUrl)

    @documented("Register a service", takes=ServiceWanted, gives=Service, status=201)
    def post(self, request: Request) -> Response:
        check_admin(self.person)
        wanted = read(ServiceWanted, request.data)
        service = register_service(by=self.person, **wanted | {"token": wanted.get("token") or ""})
        return Response(Service(service).data, 201)


class OneService(Route):
    @documented("Delete a service")
    def delete(self, request: Request, id: str) -> Response:
        delete_service(by=self.person, service_id=id)
        return Response(status=204)
