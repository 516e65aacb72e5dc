from typing import Any

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from membership.scim.tokens import make_scim_token, revoke_scim_token
from web.api.base import Route, documented


class NewScimToken(serializers.Serializer[Any]):
    token = serializers.CharField(help_text="For /scim/v2/, as Bearer. It is shown once, and ends the one before.")


class ScimTokenRoute(Route):
    @documented("Make the SCIM token", gives=NewScimToken, status=201)
    def post(self, request: Request) -> Response:
        return Response({"token": make_scim_token(by=self.person)}, status=201)

    @documented("Revoke the SCIM token")
    def delete(self, request: Request) -> Response:
        revoke_scim_token(by=self.person)
        return Response(status=204)
