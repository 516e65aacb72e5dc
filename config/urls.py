from django.urls import include, path
from django.views.generic import RedirectView

from config.health import metrics

urlpatterns = [
    path("metrics", metrics),
    # An email address is not verified, so it cannot be changed either.
    path("accounts/email/", RedirectView.as_view(pattern_name="you")),
    path("accounts/", include("allauth.urls")),
    path("api/v1/", include("web.api.urls")),
    path("", include("mcp_gateway.urls")),
    path("", include("web.urls")),
]
