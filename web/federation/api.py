from urllib.parse import urlsplit

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.partners import Partnership
from accounts.people import check_admin
from federation.partners import pairing
from web.api.base import Route, Shape, documented, listing, page, read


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
        pairing.rotate_credentials(partnership=pairing.access_partnership(self.person, id), by=self.person)
        return Response(Partner(pairing.access_partnership(self.person, id)).data, 202)
