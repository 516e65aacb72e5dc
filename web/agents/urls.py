from django.urls import path, re_path

from web.agents import api, apps, device, pages

urlpatterns = [
    path("agents/", pages.agents, name="agents"),
    path("agents/<name>/", pages.agent, name="agent"),
    path("agents/<name>/message/", pages.message, name="message_agent"),
    path("agents/<name>/reconnect/", pages.reconnect, name="reconnect"),
    path("agents/<name>/retire/", pages.retire, name="retire"),
    path("agents/<name>/stop-monitor/", pages.stop_monitor, name="stop_monitor"),
    path("agents/<name>/guests/", pages.add_guest, name="add_guest"),
    path("agents/<name>/guests/<guest_id>/revoke/", pages.revoke_guest, name="revoke_guest"),
    path("device/", device.device, name="device"),
    path("apps/", apps.apps, name="apps"),
    path("apps/<app_id>/revoke/", apps.revoke, name="revoke_app"),
    re_path(r"^help/app-setup/?$", apps.app_setup, name="app_setup"),
    path("api/v1/apps/", api.Apps.as_view()),
    path("api/v1/apps/<str:id>/", api.OneApp.as_view()),
    path("api/v1/apps/<str:id>/revoke-and-reconnect/", api.RevokeAndReconnect.as_view()),
    path("api/v1/agents/", api.Agents.as_view()),
    path("api/v1/agents/<str:name>/", api.OneAgent.as_view()),
    path("api/v1/agents/<str:name>/host/", api.HostRoute.as_view()),
    path("api/v1/agents/<str:name>/reconnect/", api.Reconnect.as_view()),
]
