from django.urls import path

from web.minutes import api, pages

urlpatterns = [
    path("minutes/", pages.minutes, name="minutes"),
    path("minutes/<line_id>/close/", pages.close, name="close_entry"),
    path("digest/", pages.digest, name="digest"),
    path("digest/dismiss/", pages.dismiss_digest, name="dismiss_digest"),
    path("api/v1/minutes/", api.AllMinutes.as_view()),
    path("api/v1/minutes/<str:id>/close/", api.Close.as_view()),
    path("api/v1/digest/", api.DigestRoute.as_view()),
]
