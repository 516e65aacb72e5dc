"""The API for an organisation's settings, its policy and its SCIM token."""

from typing import Any

from django.db import transaction
from django.utils.translation import gettext as _
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts import models
from accounts.people import check_admin, lock_organisation
from core.refusals import Refusal
from membership.admin_actions import change_policy
from membership.scim.tokens import make_scim_token, revoke_scim_token
from switchboard_operator.rules.settings import REVIEW_OUTGOING, ReviewOutgoing
from web.api.base import Route, Shape, documented, read


class Pattern(Shape):
    name = serializers.CharField()
    regex = serializers.CharField(trim_whitespace=False, help_text="In RE2's syntax.")


def _minutes() -> serializers.IntegerField:
    return serializers.IntegerField(min_value=1, max_value=models.MINUTES[-1].limit_value)


class Policy(Shape):
    name = serializers.CharField()
    code = serializers.CharField(read_only=True)
    external_calls = serializers.ChoiceField(models.ExternalCalls.choices)
    silence_minutes = _minutes()
    cap_minutes = _minutes()
    monitor_minutes = _minutes()
    hourly_line_budget = serializers.IntegerField(min_value=0, max_value=models.LINES[-1].limit_value)
    require_two_factor = serializers.BooleanField()
    require_sso = serializers.BooleanField()
    review_outgoing = serializers.ChoiceField(
        ReviewOutgoing.choices, required=False, help_text="The least that members may set."
    )
    max_hourly_line_budget = serializers.IntegerField(
        min_value=0, max_value=models.LINES[-1].limit_value, allow_null=True, help_text="Null or 0: no ceiling."
    )
    patterns = serializers.ListField(child=Pattern())
    hold_uninspected_files = serializers.BooleanField()
    retention_days = serializers.IntegerField(
        min_value=1,
        max_value=36_500,
        allow_null=True,
        help_text="Null keeps everything. A shorter one begins after 24 hours, and setting it back cancels it.",
    )
    retention_starts_at = serializers.DateTimeField(
        read_only=True, allow_null=True, help_text="When a shorter retention begins. Null if none is waiting."
    )
    retention_paused = serializers.BooleanField(help_text="True after a restore. Send false to resume.")
    legal_hold = serializers.BooleanField()


def _present(organisation: models.Organisation) -> Response:
    shown = {**Policy(organisation).data, "patterns": organisation.patterns or []}
    shown["review_outgoing"] = REVIEW_OUTGOING.read(organisation)
    return Response(shown if organisation.is_retention_pending else shown | {"retention_starts_at": None})


class Organisation(Route):
    @documented("Read the organisation", gives=Policy)
    def get(self, request: Request) -> Response:
        if not self.person.may_audit:
            raise Refusal("forbidden", _("Only admins and auditors may read this. Ask an admin."))
        return _present(self.person.organisation)

    @documented("Change the organisation", takes=Policy, gives=Policy)
    def patch(self, request: Request) -> Response:
        check_admin(self.person)
        given = read(Policy, request.data, partial=True)
        if "patterns" in given:  # a partial read would let a pattern lack its name or regex
            given["patterns"] = [read(Pattern, each) for each in given["patterns"]] or None
        if given.get("max_hourly_line_budget") == 0:
            given["max_hourly_line_budget"] = None
        with transaction.atomic():
            organisation = lock_organisation(self.person.organisation_id)
            now = vars(organisation) | {"review_outgoing": REVIEW_OUTGOING.read(organisation)}
            changes = {name: value for name, value in given.items() if value != now[name]}
            change_policy(organisation=organisation, by=self.person, **changes)
        return _present(organisation)


class NewScimToken(serializers.Serializer[Any]):
    token = serializers.CharField(help_text="For /scim/v2/, as Bearer. It is shown once, and ends the one before.")


class ScimTokenRoute(Route):
    @documented("Make the SCIM token", gives=NewScimToken, status=201)
    def post(self, request: Request) -> Response:
        return Response({"token": make_scim_token(by=self.person)}, status=201)

    @documented("Revoke the SCIM token")
    def delete(self, request: Request) -> Response:
        revoke_scim_token(by=self.person)
        return Response(status=204)
