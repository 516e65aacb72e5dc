from django.urls import path

from web.integrations import pages

urlpatterns = [
    path("settings/push/", pages.start_push, name="start_push"),
    path("settings/push/stop/", pages.stop_push, name="stop_push"),
]
