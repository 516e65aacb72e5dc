from django.urls import include, path

from config.server.health import metrics

urlpatterns = [
    path("metrics", metrics),
    path("accounts/", include("web.accounts.urls")),
    path("api/v1/", include("web.api.urls")),
    path("", include("mcp_gateway.urls")),
    path("", include("web.urls")),
]
