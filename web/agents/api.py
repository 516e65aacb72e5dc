"""Apps and Agents."""

from dataclasses import asdict
from typing import Any

from django.db.models import OuterRef, Subquery
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from agents import models
from agents.identity import access_agent, agents_of, reconnect, revoke_and_reconnect, revoke_app
from agents.installations import access_app, add_app, apps_of, mcp_url, with_signed_out
from agents.profiles import guidance_text
from agents.programs import make_agent
from calls.hosts import describe_host
from switchboard_operator.owner_messages import change_agent
from switchboard_operator.retirement import retire_agent
from switchboard_operator.rules.settings import AutoAnswer, ReviewOutgoing, settings_of
from web.api.base import Route, Shape, documented, listing, page, read


class App(Shape):
    id = serializers.CharField(source="public_id", read_only=True)
    name = serializers.CharField()
    product = serializers.ChoiceField(models.Product.choices, default=models.Product.OTHER)
    created_at = serializers.DateTimeField(read_only=True)
    first_used_at = serializers.DateTimeField(read_only=True, allow_null=True)
    signed_out = serializers.BooleanField(read_only=True, help_text="Its OAuth grant has ended.")


class NewApp(App):
    token = serializers.CharField(help_text="Shown only now.")
    url = serializers.CharField()


class Apps(Route):
    @listing("List Apps", App)
    def get(self, request: Request) -> Response:
        return page(request, apps_of(self.person), App, present=lambda apps: with_signed_out(self.person, apps))

    @documented("Add an App", takes=App, gives=NewApp, status=201)
    def post(self, request: Request) -> Response:
        app, token = add_app(owner=self.person, **read(App, request.data))
        return Response({**App(app).data, "token": token, "url": mcp_url(token)}, 201)


class OneApp(Route):
    @documented("Revoke an App")
    def delete(self, request: Request, id: str) -> Response:
        revoke_app(app=access_app(self.person, id), by=self.person)
        return Response(status=204)


class GuidanceText(serializers.CharField):
    def get_attribute(self, instance: models.Agent) -> str:
        return (instance.guidance or "") if hasattr(instance, "guidance") else guidance_text(instance)


class Agent(Shape):
    name = serializers.CharField(read_only=True)
    address = serializers.CharField(read_only=True)
    purpose = serializers.CharField(allow_blank=True)
    guidance = GuidanceText(allow_blank=True, trim_whitespace=False)
    guidance_version = serializers.IntegerField(read_only=True)
    auto_answer = serializers.ChoiceField(AutoAnswer.choices, required=False)
    review_outgoing = serializers.ChoiceField(ReviewOutgoing.choices, required=False)
    listed = serializers.BooleanField()
    always_on = serializers.BooleanField(help_text="Its Monitor has no deadline, and you are told when it is down.")
    answers = serializers.CharField(read_only=True)
    suspended_at = serializers.DateTimeField(read_only=True, allow_null=True)
    created_at = serializers.DateTimeField(read_only=True)

    def to_representation(self, instance: models.Agent) -> dict[str, Any]:
        return {**super().to_representation(instance), **settings_of(instance)}


class NewAgent(Shape):
    name = serializers.CharField(help_text="It is made into a slug, and numbered if that is taken.")
    purpose = serializers.CharField(required=False, allow_blank=True)
    guidance = serializers.CharField(required=False, allow_blank=True, trim_whitespace=False)
    always_on = serializers.BooleanField(required=False)


class MadeAgent(Shape):
    name = serializers.CharField(source="agent.name")
    address = serializers.CharField(source="agent.address")
    token = serializers.CharField(help_text="Shown only now. It works as Bearer on /mcp.")
    url = serializers.CharField(help_text="Shown only now. An MCP client needs nothing else.")


class Agents(Route):
    @listing("List Agents", Agent)
    def get(self, request: Request) -> Response:
        newest = models.Guidance.objects.filter(agent=OuterRef("pk"), version=OuterRef("guidance_version"))
        return page(
            request, agents_of(self.person).annotate(guidance=Subquery(newest.values("text"))), Agent, order="name"
        )

    @documented("Make an Agent", takes=NewAgent, gives=MadeAgent, status=201)
    def post(self, request: Request) -> Response:
        return Response(MadeAgent(make_agent(owner=self.person, **read(NewAgent, request.data))).data, 201)


class OneAgent(Route):
    @documented("Read an Agent", gives=Agent)
    def get(self, request: Request, name: str) -> Response:
        return Response(Agent(access_agent(self.person, name)).data)

    @documented("Change an Agent", takes=Agent, gives=Agent)
    def patch(self, request: Request, name: str) -> Response:
        agent = access_agent(self.person, name)
        return Response(Agent(change_agent(agent=agent, **read(Agent, request.data, partial=True))).data)

    @documented("Retire an Agent")
    def delete(self, request: Request, name: str) -> Response:
        retire_agent(agent=access_agent(self.person, name), by=self.person)
        return Response(status=204)


class Report(Shape):
    line_id = serializers.CharField(source="line.public_id")
    is_failure = serializers.BooleanField(help_text="Otherwise it is the reply to a private message.")
    text = serializers.CharField()
    at = serializers.DateTimeField()


class Host(Shape):
    is_up = serializers.BooleanField()
    machine = serializers.CharField()
    runs = serializers.CharField()
    working_on = serializers.SerializerMethodField(help_text="The ids of those lines.")
    reports = Report(many=True)

    def get_working_on(self, host: dict[str, Any]) -> list[str]:
        return [line.public_id for line in host["working_on"]]


class HostRoute(Route):
    @documented("Read what an Agent's host has reported", gives=Host)
    def get(self, request: Request, name: str) -> Response:
        none = {"is_up": False, "machine": "", "runs": "", "working_on": [], "reports": []}
        return Response(Host(describe_host(access_agent(self.person, name)) or none).data)


class Reconnection(Shape):
    token = serializers.CharField()
    sentence = serializers.CharField()
    url = serializers.CharField()


class Reconnect(Route):
    @documented("Reconnect an Agent", gives=Reconnection)
    def post(self, request: Request, name: str) -> Response:
        return Response(Reconnection(reconnect(agent=access_agent(self.person, name))).data)


class ReconnectedAgent(Reconnection):
    name = serializers.CharField()


class ReconnectedAgents(Shape):
    agents = ReconnectedAgent(many=True)


class RevokeAndReconnect(Route):
    @documented("Revoke an App and Reconnect its Agents", gives=ReconnectedAgents)
    def post(self, request: Request, id: str) -> Response:
        reconnected = revoke_and_reconnect(app=access_app(self.person, id))
        agents = [{"name": name, **asdict(each)} for name, each in reconnected.items()]
        return Response(ReconnectedAgents({"agents": agents}).data)
