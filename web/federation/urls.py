from django.urls import path, re_path

from web.federation import api, pages

urlpatterns = [
    re_path(r"^partners/join/(?P<token>[\w-]{1,100})/?$", pages.explain),
    path("api/v1/agents/<str:name>/guests/", api.Guests.as_view()),
    path("api/v1/agents/<str:name>/guests/<str:id>/", api.OneGuest.as_view()),
    path("api/v1/services/", api.Services.as_view()),
    path("api/v1/services/<str:id>/", api.OneService.as_view()),
    path("api/v1/partners/", api.Partners.as_view()),
    path("api/v1/partners/<str:id>/", api.OnePartner.as_view()),
    path("api/v1/partners/<str:id>/rotate/", api.Rotate.as_view()),
]
