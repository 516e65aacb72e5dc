from django.urls import path

from web.integrations.slack import pages, requests

urlpatterns = [
    path("settings/slack/", pages.slack, name="slack"),
    path("settings/slack/begin/", pages.begin, name="begin_slack_link"),
    path("settings/slack/confirm/", pages.confirm, name="confirm_slack_link"),
    path("settings/slack/cancel/", pages.cancel, name="cancel_slack_link"),
    path("settings/slack/<link_id>/unlink/", pages.unlink, name="unlink_slack"),
    path("slack/<code>/", requests.from_slack),
]
