from typing import Any

from drf_spectacular.utils import OpenApiParameter, inline_serializer
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.people import check_admin
from agents.identity import agents_of
from core import limits
from core.refusals import invalid
from core.sizes import Json
from switchboard_operator import models
from switchboard_operator.consent_rules import add_rule, remove_rule
from switchboard_operator.rules.evaluation import Author, stored_rules
from switchboard_operator.rules.parties import PartyNames
from switchboard_operator.rules.sentences import describe_rule
from web.api.base import Route, Shape, documented, listing, page, read


class Rule(Shape):
    id = serializers.CharField(read_only=True)
    text = serializers.CharField(read_only=True, help_text="The rule as a sentence.")
    action = serializers.ChoiceField(models.Action.choices)
    who = serializers.CharField(
        max_length=limits.LABEL,
        help_text="my_agents, my_organisation, my_contacts, outsiders, anyone, project:<name>, person:<id>, "
        "organisation:<code> or guest:<id>.",
    )
    effect = serializers.ChoiceField(models.Effect.choices)
    agent = serializers.CharField(required=False, allow_null=True, help_text="The name of one of your own Agents.")
    hours = serializers.JSONField(required=False, allow_null=True, help_text='{days: [1], from: "09:00", to: "17:00"}')
    time_zone = serializers.CharField(read_only=True, allow_null=True, help_text="Of `hours`: its author's, then.")

    def get_fields(self) -> dict[str, Any]:
        # A keyword in Python, so it cannot be declared above.
        spared = serializers.ListField(
            child=serializers.CharField(max_length=limits.LABEL), required=False, allow_null=True
        )
        return {**super().get_fields(), "except": spared}


def _describe(rules: list[models.Rule]) -> list[Json]:
    names = PartyNames(rules)
    return [describe_rule(rule, names) for rule in rules]


def _add(route: Route, author: Author) -> Response:
    given = read(Rule, route.request.data)
    if name := given.pop("agent", None):
        given["agent"] = agents_of(route.person).filter(name=name).first()
        if given["agent"] is None or author != route.person:
            raise invalid("agent", "must be the name of one of your own Agents, in a rule of your own.")
    excepted = given.pop("except", None) or []
    return Response(_describe([add_rule(by=route.person, author=author, excepted=excepted, **given)])[0], 201)


class OwnRules(Route):
    @listing("List your rules", Rule)
    def get(self, request: Request) -> Response:
        return page(request, stored_rules(self.person), Rule, order="id", present=_describe)

    @documented("Add a rule", takes=Rule, gives=Rule, status=201)
    def post(self, request: Request) -> Response:
        return _add(self, self.person)


class OwnRule(Route):
    @documented("Remove a rule")
    def delete(self, request: Request, id: str) -> Response:
        remove_rule(by=self.person, author=self.person, rule_id=id)
        return Response(status=204)


class OrganisationRules(Route):
    @documented(
        "List the rules for every member",
        gives=inline_serializer(
            "MembersRulePage", {"results": Rule(many=True), "next": serializers.URLField(allow_null=True)}
        ),
        query=[OpenApiParameter("cursor")],
    )
    def get(self, request: Request) -> Response:
        return page(request, stored_rules(self.person.organisation), Rule, order="id", present=_describe)

    @documented("Add a rule for every member", takes=Rule, gives=Rule, status=201)
    def post(self, request: Request) -> Response:
        check_admin(self.person)
        return _add(self, self.person.organisation)


class OrganisationRule(Route):
    @documented("Remove a rule for every member")
    def delete(self, request: Request, id: str) -> Response:
        remove_rule(by=self.person, author=self.person.organisation, rule_id=id)
        return Response(status=204)
