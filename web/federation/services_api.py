from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.people import check_admin
from federation.services.registration import delete_service, register_service, services_of
from web.api.base import Route, Shape, documented, listing, page, read
from web.api.plumbing import has_full_access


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
