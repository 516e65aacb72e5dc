from django.urls import path, re_path

from web.audit import api, events, overview, pages, rows, titles
from web.views import page

urlpatterns = [
    path("audit/", overview.overview, name="audit"),
    path("audit/lines/", pages.lines, name="audit_lines"),
    re_path(r"^audit/lines\.(?P<extension>csv|jsonl)$", page(rows.export_lines), name="audit_export"),
    path("audit/titles/", pages.titles, name="audit_titles"),
    re_path(r"^audit/titles\.(?P<extension>csv|jsonl)$", page(titles.export_titles), name="audit_titles_export"),
    path("audit/calls/", pages.calls, name="audit_calls"),
    path("audit/calls/<call_id>/", pages.call, name="audit_call"),
    path("audit/calls/<call_id>/minutes.md", pages.minutes),
    path("audit/calls/<call_id>/artifacts/<line_id>/", pages.download_artifact),
    path("audit/files/<file_id>/", pages.download_file, name="audit_file"),
    path("audit/files/<file_id>/thumbnail/", pages.thumbnail, name="audit_thumbnail"),
    path("audit/agents/", pages.agents, name="audit_agents"),
    path("audit/agents/<name>/", pages.agent, name="audit_agent"),
    path("audit/rules/", pages.rules, name="audit_rules"),
    path("audit/events/", pages.events, name="audit_events"),
    re_path(r"^audit/events\.(?P<extension>csv|jsonl)$", page(events.export_events), name="audit_events_export"),
    path("api/v1/audit/agents/", api.Agents.as_view()),
    path("api/v1/audit/agents/<str:name>/", api.OneAgent.as_view()),
    path("api/v1/audit/events/", api.Events.as_view()),
    path("api/v1/audit/events.csv", api.events_export, {"extension": "csv"}),
    path("api/v1/audit/events.jsonl", api.events_export, {"extension": "jsonl"}),
    path("api/v1/audit/files/<str:id>/", api.OneFile.as_view()),
    path("api/v1/audit/lines/", api.Lines.as_view()),
    path("api/v1/audit/lines/<str:id>/artifact/", api.OneArtifact.as_view()),
    path("api/v1/audit/lines.csv", api.lines_export, {"extension": "csv"}),
    path("api/v1/audit/lines.jsonl", api.lines_export, {"extension": "jsonl"}),
    path("api/v1/audit/titles/", api.Titles.as_view()),
    path("api/v1/audit/titles.csv", api.titles_export, {"extension": "csv"}),
    path("api/v1/audit/titles.jsonl", api.titles_export, {"extension": "jsonl"}),
]
