from typing import Any

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.people import check_admin
from core import limits
from core.refusals import invalid
from projects import models
from projects.projects import access_project, copy_decision, record_decision, save_project
from web.api.base import Route, Shape, documented, listing, page, read


class Member(Shape):
    agent = serializers.CharField(help_text="Its name. An address is accepted too.")
    address = serializers.CharField(source="agent.address", read_only=True)
    role = serializers.CharField(allow_blank=True, required=False)


class ProjectDecision(Shape):
    text = serializers.CharField()
    by = serializers.CharField(read_only=True)
    at = serializers.DateTimeField(read_only=True)


class NewDecision(Shape):
    text = serializers.CharField(required=False, help_text="Admins only.")
    line_id = serializers.CharField(
        required=False, max_length=limits.LABEL, help_text="Or an agreed decision to copy from a call's minutes."
    )


class PolicyVersion(ProjectDecision):
    version = serializers.IntegerField(read_only=True)
    text = serializers.CharField(allow_blank=True)


class Emails(serializers.ListField):
    def get_attribute(self, instance: models.Project) -> list[str]:
        return list(instance.leads.order_by("email").values_list("email", flat=True))


class Project(Shape):
    name = serializers.CharField()
    plan = serializers.CharField(allow_blank=True, required=False, trim_whitespace=False)
    policies = serializers.CharField(allow_blank=True, required=False, trim_whitespace=False)
    archived = serializers.BooleanField(required=False, help_text="Its Agents can no longer read it.")
    members = Member(many=True, required=False)
    leads = Emails(child=serializers.CharField(), required=False, help_text="Emails. They may copy agreed decisions.")
    policy_versions = PolicyVersion(many=True, read_only=True)
    decisions = ProjectDecision(many=True, read_only=True)


class ProjectRoute(Route):
    def project(self, name: str) -> models.Project:
        return access_project(self.person.organisation.projects.all(), name)

    def save(self, project: models.Project) -> Any:
        check_admin(self.person)
        given = read(Project, self.request.data, partial=project.pk is not None)
        if "members" in given:
            given["members"] = [(each.get("agent", ""), each.get("role", "")) for each in given["members"]]
        return Project(save_project(by=self.person, project=project, **given)).data


class Projects(ProjectRoute):
    @listing("List projects", Project)
    def get(self, request: Request) -> Response:
        return page(request, self.person.organisation.projects.all(), Project, order="name")

    @documented("Create a project", takes=Project, gives=Project, status=201)
    def post(self, request: Request) -> Response:
        return Response(self.save(models.Project(organisation=self.person.organisation)), 201)


class OneProject(ProjectRoute):
    @documented("Read a project", gives=Project)
    def get(self, request: Request, name: str) -> Response:
        return Response(Project(self.project(name)).data)

    @documented("Change a project", takes=Project, gives=Project)
    def patch(self, request: Request, name: str) -> Response:
        return Response(self.save(self.project(name)))


class Decisions(ProjectRoute):
    @documented("Record a decision", takes=NewDecision, gives=ProjectDecision, status=201)
    def post(self, request: Request, name: str) -> Response:
        project, given = self.project(name), read(NewDecision, request.data)
        if "line_id" not in given:
            decision = record_decision(by=self.person, project=project, text=given.get("text", ""))
        elif "text" in given:
            raise invalid("line_id", "copies a decision's own words. Leave out `text`.")
        else:
            decision = copy_decision(by=self.person, project=project, line_id=given["line_id"])
        return Response(ProjectDecision(decision).data, 201)
