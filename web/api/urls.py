"""The routes that belong to no subject: the OpenAPI schema, and the refusal of an unknown route."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.urls import path, re_path
from django.views.decorators.csrf import csrf_exempt
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.views import SpectacularJSONAPIView

from core.refusals import Refusal
from web.api.plumbing import PersonalTokenAuthentication


class PersonalTokenScheme(OpenApiAuthenticationExtension):
    target_class = PersonalTokenAuthentication
    name = "personalToken"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        description = (
            "A personal token, sbp_…, from Settings. "
            "A GET needs the scope `read`, deciding a prompt `decide`, and any other change `all`."
        )
        return {"type": "http", "scheme": "bearer", "description": description}


@csrf_exempt
def no_such_route(request: HttpRequest) -> HttpResponse:
    raise Refusal("not_found", "No such route. Each ends with a slash, and /api/v1/schema/ lists them.")


schema = SpectacularJSONAPIView.as_view(authentication_classes=[])
urlpatterns = [path("api/v1/schema/", schema), re_path("^api/v1/", no_such_route)]
