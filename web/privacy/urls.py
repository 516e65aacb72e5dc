from django.urls import path

from web.privacy import api, pages

urlpatterns = [
    path("audit/lines/<line_id>/erase/", pages.erase, name="erase_line"),
    path("api/v1/audit/erasure-requests/", api.Requests.as_view()),
    path("api/v1/audit/erasure-requests/<str:id>/", api.OneRequest.as_view()),
    path("api/v1/audit/lines/<str:id>/", api.OneLine.as_view()),
]
