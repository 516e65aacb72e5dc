from django.urls import path

from web.calls import actions, api, pages, place_call

urlpatterns = [
    path("calls/", pages.calls, name="calls"),
    path("calls/new/", place_call.place, name="place_call"),
    path("calls/<call_id>/", pages.call, name="call"),
    path("calls/<call_id>/artifacts/<line_id>/", pages.download_artifact, name="download_artifact"),
    path("calls/<call_id>/hang-up/", actions.hang_up, name="hang_up"),
    path("calls/<call_id>/say/", actions.say, name="say"),
    path("calls/<call_id>/review/", actions.review, name="review"),
    path("calls/<call_id>/add/", actions.add_agent, name="add_agent"),
    path("calls/<call_id>/everyone/", actions.allow_everyone, name="allow_everyone"),
    path("calls/<call_id>/minutes/", actions.move_entry, name="move_entry"),
    path("calls/<call_id>/minutes.md", pages.minutes),
    path("api/v1/agents/<str:name>/messages/", api.Messages.as_view()),
    path("api/v1/calls/", api.Calls.as_view()),
    path("api/v1/calls/<str:id>/", api.OneCall.as_view()),
    path("api/v1/calls/<str:id>/lines/", api.Lines.as_view()),
    path("api/v1/calls/<str:id>/lines/<str:line_id>/artifact/", api.OneArtifact.as_view()),
    path("api/v1/calls/<str:id>/hang-up/", api.HangUpRoute.as_view()),
    path("api/v1/calls/<str:id>/hear-everyone/", api.HearEveryone.as_view()),
    path("api/v1/calls/<str:id>/minutes/", api.Minutes.as_view()),
]
