from typing import Any

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.views import SpectacularJSONAPIView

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


schema = SpectacularJSONAPIView.as_view(authentication_classes=[])
