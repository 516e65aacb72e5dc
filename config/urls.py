from django.urls import include, path

from config.health import healthz

urlpatterns = [
    path("healthz", healthz),
    path("accounts/", include("allauth.urls")),
    path("api/v1/", include("web.api.urls")),
    path("", include("web.urls")),
]
