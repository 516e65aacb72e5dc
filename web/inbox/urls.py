from django.urls import path

from web.inbox import alerts, api, decisions, pages

urlpatterns = [
    path("", pages.inbox, name="inbox"),
    path("restore/dismiss/", alerts.dismiss_restore, name="dismiss_restore"),
    path("checklist/hide/", pages.hide_checklist, name="hide_checklist"),
    path("checklist/show/", pages.show_checklist, name="show_checklist"),
    path("prompts/decide/", decisions.decide_in_bulk, name="decide_in_bulk"),
    path("prompts/<prompt_id>/", pages.prompt, name="prompt"),
    path("prompts/<prompt_id>/decide/", decisions.decide_prompt, name="decide"),
    path("calls/missed/", pages.missed, name="missed_calls"),
    path("agents/<name>/questions/", pages.questions, name="questions"),
    path("api/v1/agents/<str:name>/questions/", api.Questions.as_view()),
    path("api/v1/prompts/", api.Prompts.as_view()),
    path("api/v1/prompts/<str:id>/decide/", api.Decide.as_view()),
]
