from django.http import HttpRequest, HttpResponse
from django.urls import path, re_path
from django.views.decorators.csrf import csrf_exempt

from core.refusals import Refusal
from web.accounts import api as people
from web.agents import api as agents
from web.api.schema import schema
from web.audit import api as audit
from web.calls import api as calls
from web.federation import api as federation
from web.files import api as files
from web.inbox import api as prompts
from web.integrations.webhooks import api as webhooks
from web.membership import api as organisation
from web.membership.scim import api as scim
from web.privacy import api as erasing
from web.projects import api as projects


@csrf_exempt
def no_such_route(request: HttpRequest) -> HttpResponse:
    raise Refusal("not_found", "No such route. Each ends with a slash, and /api/v1/schema/ lists them.")


urlpatterns = [
    path("me/", people.MeRoute.as_view()),
    path("organisation/", organisation.Organisation.as_view()),
    path("apps/", agents.Apps.as_view()),
    path("apps/<str:id>/", agents.OneApp.as_view()),
    path("apps/<str:id>/revoke-and-reconnect/", agents.RevokeAndReconnect.as_view()),
    path("agents/", agents.Agents.as_view()),
    path("agents/<str:name>/", agents.OneAgent.as_view()),
    path("agents/<str:name>/reconnect/", agents.Reconnect.as_view()),
    path("agents/<str:name>/messages/", agents.Messages.as_view()),
    path("agents/<str:name>/guests/", federation.Guests.as_view()),
    path("agents/<str:name>/guests/<str:id>/", federation.OneGuest.as_view()),
    path("prompts/", prompts.Prompts.as_view()),
    path("prompts/<str:id>/decide/", prompts.Decide.as_view()),
    path("calls/", calls.Calls.as_view()),
    path("calls/<str:id>/", calls.OneCall.as_view()),
    path("calls/<str:id>/lines/", calls.Lines.as_view()),
    path("calls/<str:id>/lines/<str:line_id>/artifact/", calls.OneArtifact.as_view()),
    path("calls/<str:id>/hang-up/", calls.HangUpRoute.as_view()),
    path("calls/<str:id>/hear-everyone/", calls.HearEveryone.as_view()),
    path("calls/<str:id>/minutes/", calls.Minutes.as_view()),
    path("files/", files.Files.as_view()),
    path("files/<str:id>/", files.OneFile.as_view()),
    path("contacts/", people.Contacts.as_view()),
    path("contacts/<str:id>/", people.OneContact.as_view()),
    path("blocks/", people.Blocks.as_view()),
    path("blocks/<str:id>/", people.OneBlock.as_view()),
    path("webhooks/", webhooks.Webhooks.as_view()),
    path("webhooks/<str:id>/", webhooks.OneWebhook.as_view()),
    path("webhooks/<str:id>/attempts/", webhooks.Attempts.as_view()),
    path("webhooks/<str:id>/enable/", webhooks.Enable.as_view()),
    path("webhooks/<str:id>/rotate/", webhooks.Rotate.as_view()),
    path("webhooks/<str:id>/test/", webhooks.SendTest.as_view()),
    path("organisation/scim-token/", scim.ScimTokenRoute.as_view()),
    path("services/", federation.Services.as_view()),
    path("services/<str:id>/", federation.OneService.as_view()),
    path("partners/", federation.Partners.as_view()),
    path("partners/<str:id>/", federation.OnePartner.as_view()),
    path("partners/<str:id>/rotate/", federation.Rotate.as_view()),
    path("projects/", projects.Projects.as_view()),
    path("projects/<str:name>/", projects.OneProject.as_view()),
    path("projects/<str:name>/decisions/", projects.Decisions.as_view()),
    path("audit/agents/", audit.Agents.as_view()),
    path("audit/agents/<str:name>/", audit.OneAgent.as_view()),
    path("audit/events/", audit.Events.as_view()),
    path("audit/events.csv", audit.EventsExport.as_view(), {"extension": "csv"}),
    path("audit/events.jsonl", audit.EventsExport.as_view(), {"extension": "jsonl"}),
    path("audit/erasure-requests/", erasing.Requests.as_view()),
    path("audit/erasure-requests/<str:id>/", erasing.OneRequest.as_view()),
    path("audit/files/<str:id>/", audit.OneFile.as_view()),
    path("audit/lines/", audit.Lines.as_view()),
    path("audit/lines/<str:id>/", erasing.OneLine.as_view()),
    path("audit/lines/<str:id>/artifact/", audit.OneArtifact.as_view()),
    path("audit/lines.csv", audit.Export.as_view(), {"extension": "csv"}),
    path("audit/lines.jsonl", audit.Export.as_view(), {"extension": "jsonl"}),
    path("audit/titles/", audit.Titles.as_view()),
    path("audit/titles.csv", audit.TitlesExport.as_view(), {"extension": "csv"}),
    path("audit/titles.jsonl", audit.TitlesExport.as_view(), {"extension": "jsonl"}),
    path("schema/", schema),
    re_path("", no_such_route),
]
