from django.urls import include, path, re_path

from web import admin
from web.accounts import contacts
from web.accounts import settings_page as you
from web.agents import apps
from web.agents import pages as agents
from web.audit import pages as audit
from web.calls import actions as call_actions
from web.calls import lists as call_list
from web.calls import pages as calls
from web.calls import place_call as placing
from web.federation import pages as partner_links
from web.files import pages as files
from web.inbox import alerts, checklist
from web.inbox import decisions as deciding
from web.inbox import pages as listing
from web.integrations import pages as notifications
from web.integrations.webhooks import pages as webhooks
from web.membership import email, invitations
from web.membership.scim.views import scim
from web.privacy import pages as erasing
from web.projects import pages as projects

urlpatterns = [
    path("", listing.inbox, name="inbox"),
    path("restore/dismiss/", alerts.dismiss_restore, name="dismiss_restore"),
    path("checklist/hide/", checklist.hide, name="hide_checklist"),
    path("checklist/show/", checklist.show, name="show_checklist"),
    path("prompts/decide/", deciding.decide_in_bulk, name="decide_in_bulk"),
    path("prompts/<prompt_id>/", listing.prompt, name="prompt"),
    path("prompts/<prompt_id>/decide/", deciding.decide_prompt, name="decide"),
    path("calls/", call_list.calls, name="calls"),
    path("calls/missed/", listing.missed, name="missed_calls"),
    path("calls/new/", placing.place, name="place_call"),
    path("calls/<call_id>/", calls.call, name="call"),
    path("calls/<call_id>/artifacts/<line_id>/", calls.download_artifact, name="download_artifact"),
    path("calls/<call_id>/hang-up/", call_actions.hang_up, name="hang_up"),
    path("calls/<call_id>/say/", call_actions.say, name="say"),
    path("calls/<call_id>/review/", call_actions.review, name="review"),
    path("calls/<call_id>/add/", call_actions.add_agent, name="add_agent"),
    path("calls/<call_id>/everyone/", call_actions.allow_everyone, name="allow_everyone"),
    path("calls/<call_id>/minutes/", call_actions.move_entry, name="move_entry"),
    path("calls/<call_id>/minutes.md", calls.minutes),
    path("files/<file_id>/", files.download, name="file"),
    path("files/<file_id>/thumbnail/", files.thumbnail, name="thumbnail"),
    path("files/<file_id>/excerpts/", files.excerpts, name="excerpts"),
    path("agents/", agents.agents, name="agents"),
    path("agents/<name>/", agents.agent, name="agent"),
    path("agents/<name>/message/", agents.message, name="message_agent"),
    path("agents/<name>/reconnect/", agents.reconnect, name="reconnect"),
    path("agents/<name>/retire/", agents.retire, name="retire"),
    path("agents/<name>/stop-monitor/", agents.stop_monitor, name="stop_monitor"),
    path("agents/<name>/guests/", agents.add_guest, name="add_guest"),
    path("agents/<name>/guests/<guest_id>/revoke/", agents.revoke_guest, name="revoke_guest"),
    path("apps/", apps.apps, name="apps"),
    path("apps/<app_id>/revoke/", apps.revoke, name="revoke_app"),
    path("contacts/", contacts.contacts, name="contacts"),
    path("contacts/ask/", contacts.ask, name="ask_for_contact"),
    path("contacts/<contact_id>/auto-answer/", contacts.auto_answer, name="contact_auto_answer"),
    path("contacts/rotate/", contacts.rotate, name="rotate_invite"),
    path("contacts/<contact_id>/remove/", contacts.remove, name="remove_contact"),
    path("contacts/<contact_id>/block/", contacts.block, name="block_contact"),
    path("blocks/<block_id>/lift/", contacts.unblock, name="unblock"),
    path("settings/", you.you, name="you"),
    path("settings/email/verify/", email.send_link, name="verify_email"),
    path("settings/email/change/", email.change, name="change_email"),
    path("settings/email/confirm/<token>/", email.confirm),
    path("settings/email/<link_id>/cancel/", email.cancel, name="cancel_email_change"),
    path("settings/tokens/", you.add_token, name="add_token"),
    path("settings/tokens/<token_id>/revoke/", you.revoke_token, name="revoke_token"),
    path("settings/push/", notifications.start_push, name="start_push"),
    path("settings/push/stop/", notifications.stop_push, name="stop_push"),
    path("settings/webhooks/", webhooks.webhooks, name="webhooks"),
    path("settings/webhooks/<webhook_id>/", webhooks.webhook, name="webhook"),
    path("settings/webhooks/<webhook_id>/test/", webhooks.send_test, name="test_webhook"),
    path("settings/webhooks/<webhook_id>/rotate/", webhooks.rotate, name="rotate_webhook"),
    path("settings/webhooks/<webhook_id>/enable/", webhooks.enable, name="enable_webhook"),
    path("settings/webhooks/<webhook_id>/delete/", webhooks.delete, name="delete_webhook"),
    re_path(r"^help/app-setup/?$", apps.app_setup, name="app_setup"),
    path("projects/", projects.projects, name="projects"),
    path("projects/<name>/", projects.project, name="project"),
    path("decisions/<line_id>/copy/", projects.copy_into_project, name="copy_decision"),
    path("audit/", audit.overview, name="audit"),
    path("audit/lines/", audit.lines, name="audit_lines"),
    re_path(r"^audit/lines\.(?P<extension>csv|jsonl)$", audit.export_lines, name="audit_export"),
    path("audit/lines/<line_id>/erase/", erasing.erase, name="erase_line"),
    path("audit/titles/", audit.titles, name="audit_titles"),
    re_path(r"^audit/titles\.(?P<extension>csv|jsonl)$", audit.download_titles, name="audit_titles_export"),
    path("audit/calls/", audit.calls, name="audit_calls"),
    path("audit/calls/<call_id>/", audit.call, name="audit_call"),
    path("audit/calls/<call_id>/minutes.md", audit.minutes),
    path("audit/calls/<call_id>/artifacts/<line_id>/", audit.download_artifact),
    path("audit/files/<file_id>/", files.audited_download, name="audit_file"),
    path("audit/files/<file_id>/thumbnail/", files.audited_thumbnail, name="audit_thumbnail"),
    path("audit/agents/", audit.agents, name="audit_agents"),
    path("audit/agents/<name>/", audit.agent, name="audit_agent"),
    path("audit/events/", audit.events, name="audit_events"),
    re_path(r"^audit/events\.(?P<extension>csv|jsonl)$", audit.download_events, name="audit_events_export"),
    path("", include("web.integrations.slack.urls")),
    re_path(r"^scim/v2(?:/(?P<path>.*))?$", scim),
    path("admin/", admin.site.urls),
    path("join/<token>/", invitations.join),
    re_path(r"^partners/join/(?P<token>[\w-]{1,100})/?$", partner_links.explain),
    path("invite/<code>/", contacts.invite, name="invite"),
]
