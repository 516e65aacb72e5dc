from django.urls import include, path

from config.server.health import metrics

urlpatterns = [
    path("metrics", metrics),
    path("", include("mcp_gateway.urls")),
    path("", include("web.urls")),
]
