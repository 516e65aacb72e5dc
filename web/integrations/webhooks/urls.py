from django.urls import path

from web.integrations.webhooks import api, pages

urlpatterns = [
    path("settings/webhooks/", pages.webhooks, name="webhooks"),
    path("settings/webhooks/<webhook_id>/", pages.webhook, name="webhook"),
    path("settings/webhooks/<webhook_id>/test/", pages.send_test, name="test_webhook"),
    path("settings/webhooks/<webhook_id>/rotate/", pages.rotate, name="rotate_webhook"),
    path("settings/webhooks/<webhook_id>/enable/", pages.enable, name="enable_webhook"),
    path("settings/webhooks/<webhook_id>/delete/", pages.delete, name="delete_webhook"),
    path("api/v1/webhooks/", api.Webhooks.as_view()),
    path("api/v1/webhooks/<str:id>/", api.OneWebhook.as_view()),
    path("api/v1/webhooks/<str:id>/attempts/", api.Attempts.as_view()),
    path("api/v1/webhooks/<str:id>/enable/", api.Enable.as_view()),
    path("api/v1/webhooks/<str:id>/rotate/", api.Rotate.as_view()),
    path("api/v1/webhooks/<str:id>/test/", api.SendTest.as_view()),
]
