from django.urls import path, re_path

from web.pages import agents, apps, calls, contacts, inbox, you

urlpatterns = [
    path("", inbox.inbox, name="inbox"),
    path("checklist/hide/", inbox.hide_checklist, name="hide_checklist"),
    path("prompts/<prompt_id>/decide/", inbox.decide_prompt, name="decide"),
    path("calls/", calls.calls, name="calls"),
    path("calls/<call_id>/", calls.call, name="call"),
    path("calls/<call_id>/artifacts/<line_id>/", calls.download_artifact, name="download_artifact"),
    path("calls/<call_id>/hang-up/", calls.hang_up, name="hang_up"),
    path("agents/", agents.agents, name="agents"),
    path("agents/<name>/", agents.agent, name="agent"),
    path("agents/<name>/reconnect/", agents.reconnect, name="reconnect"),
    path("agents/<name>/retire/", agents.retire, name="retire"),
    path("agents/<name>/stop-monitor/", agents.stop_monitor, name="stop_monitor"),
    path("apps/", apps.apps, name="apps"),
    path("apps/<app_id>/revoke/", apps.revoke, name="revoke_app"),
    path("contacts/", contacts.contacts, name="contacts"),
    path("contacts/rotate/", contacts.rotate, name="rotate_invite"),
    path("contacts/<contact_id>/remove/", contacts.remove, name="remove_contact"),
    path("blocks/<block_id>/lift/", contacts.unblock, name="unblock"),
    path("settings/", you.you, name="you"),
    path("settings/tokens/", you.add_token, name="add_token"),
    path("settings/tokens/<token_id>/revoke/", you.revoke_token, name="revoke_token"),
    path("settings/push/", you.start_push, name="start_push"),
    path("settings/push/stop/", you.stop_push, name="stop_push"),
    re_path(r"^help/app-setup/?$", apps.app_setup, name="app_setup"),
    path("invite/<code>/", contacts.invite, name="invite"),
]
