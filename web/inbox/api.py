from typing import Any

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.models import TokenScope
from agents.identity import access_agent
from switchboard_operator import models
from switchboard_operator.decisions import decide, note_is_passed_on
from switchboard_operator.owner_questions import questions_of
from switchboard_operator.prompts import access_prompt, prompts_of
from web.api.base import Route, Shape, documented, listing, page, read
from web.calls.prompts import views_of
from web.files.api import File


class Finding(Shape):
    kind = serializers.CharField()
    where = serializers.CharField(help_text="text, artifact, artifact.name, artifact.media_type, or a file's name.")
    line = serializers.IntegerField()


class Prompt(Shape):
    id = serializers.CharField(source="prompt.public_id")
    kind = serializers.ChoiceField(models.PromptKind.choices, source="prompt.kind")
    agent = serializers.CharField(source="prompt.agent.name", help_text="The name of your own Agent.")
    from_owner = serializers.CharField(source="prompt.asker.owner.name")
    from_organisation = serializers.CharField(source="prompt.asker.organisation.name")
    from_domain = serializers.CharField(
        source="domain.name", allow_null=True, help_text="Of that owner's email, in ASCII. Null unless it is verified."
    )
    from_domain_proved = serializers.BooleanField(
        source="domain.is_proved", help_text="Their organisation has proved by DNS that the domain is its own."
    )
    relation = serializers.ChoiceField(["you", "colleague", "contact", "partner", "guest", "service", "stranger"])
    call_id = serializers.CharField(source="prompt.call.public_id", allow_null=True)
    title = serializers.CharField(source="prompt.call.title", allow_null=True)
    text = serializers.CharField()
    line_id = serializers.CharField(source="prompt.line.public_id", allow_null=True)
    artifact_name = serializers.CharField(source="prompt.line.artifact_name", allow_null=True)
    files = File(many=True, source="listed_files")
    findings = Finding(many=True, help_text="Of a secret: the first 50.")
    under_way = serializers.BooleanField(source="prompt.is_being_redacted", help_text="It is being redacted.")
    redaction_error = serializers.CharField(source="prompt.redaction_error", help_text="Why that last failed.")
    recipients = serializers.ListField(
        source="recipient_addresses", child=serializers.CharField(), help_text="Of a secret: whom it would reach."
    )
    options = serializers.ListField(source="prompt.options", child=serializers.CharField())
    rule = serializers.CharField(source="prompt.rule.public_id", allow_null=True, help_text="The rule that asks.")
    rule_text = serializers.CharField()
    created_at = serializers.DateTimeField(source="prompt.created_at")
    expires_at = serializers.DateTimeField(source="prompt.expires_at", allow_null=True)

    def get_fields(self) -> dict[str, Any]:
        # A keyword in Python, so it cannot be declared above.
        return {**super().get_fields(), "from": serializers.CharField(source="prompt.asker.address")}


class Prompts(Route):
    @listing("List open prompts", Prompt)
    def get(self, request: Request) -> Response:
        return page(request, prompts_of(self.person), Prompt, order="id", present=views_of)


class Decision(Shape):
    decision = serializers.ChoiceField(models.Decision.choices)
    note = serializers.CharField(required=False, allow_blank=True, allow_null=True, trim_whitespace=False)
    choice = serializers.CharField(required=False, allow_blank=True, allow_null=True)
    everyone = serializers.BooleanField(
        required=False, help_text="With always_allow: all your Agents on the call may hear all who are on it now."
    )


class Decided(Shape):
    id = serializers.CharField(source="public_id")
    decision = serializers.ChoiceField(models.Decision.choices)
    under_way = serializers.BooleanField(
        required=False, help_text="Of a large redaction. The prompt stays open until that is done."
    )
    ignored = serializers.ListField(
        child=serializers.CharField(), required=False, help_text="`note` or `choice`, if given and no Agent gets it."
    )


class Decide(Route):
    scope_to_change = TokenScope.DECIDE

    @documented("Decide a prompt", takes=Decision, gives=Decided)
    def post(self, request: Request, id: str) -> Response:
        prompt = access_prompt(self.person, id)
        given = {name: value for name, value in read(Decision, request.data).items() if value}
        decide(prompt=prompt, **given)
        if prompt.is_being_redacted:
            return Response({"id": prompt.public_id, "decision": given["decision"], "under_way": True})
        passed_on = {"note": note_is_passed_on(prompt), "choice": bool(prompt.choice)}
        ignored = [name for name in passed_on if name in given and not passed_on[name]]
        return Response({**Decided(prompt).data, **({"ignored": ignored} if ignored else {})})


class Question(Shape):
    id = serializers.CharField(source="public_id")
    call_id = serializers.CharField(source="call.public_id", allow_null=True)
    text = serializers.CharField()
    options = serializers.ListField(child=serializers.CharField())
    state = serializers.ChoiceField(models.PromptState.choices)
    decision = serializers.CharField()
    choice = serializers.CharField()
    note = serializers.CharField()
    created_at = serializers.DateTimeField()


class Questions(Route):
    @listing("List an Agent's questions to you", Question)
    def get(self, request: Request, name: str) -> Response:
        return page(request, questions_of(access_agent(self.person, name)), Question)
