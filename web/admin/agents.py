from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext_lazy as _

from agents.installations import revoke_app
from agents.models import Agent, App
from switchboard_operator.retiring import resume_agent, suspend_agent
from web.admin.scoping import Scoped, admin_of, confirmed, site


class Whether(admin.EmptyFieldListFilter):
    """Yes or no for a moment that may have come, where Django would say "Empty" and "Not empty"."""

    def choices(self, changelist: Any) -> Any:
        for choice, label in zip(super().choices(changelist), (_("All"), _("No"), _("Yes")), strict=True):
            yield {**choice, "display": label}


@admin.register(Agent, site=site)
class AgentAdmin(Scoped):
    list_display = ["name", "owner", "state", "purpose", "created_at"]
    list_filter = [("suspended_at", Whether), ("retired_at", Whether)]
    list_select_related = ["owner"]
    search_fields = ["address", "owner__name", "owner__email"]
    ordering = ["name"]
    fields = [
        "name",
        "address",
        "owner",
        "purpose",
        "auto_answer",
        "review_outgoing",
        "listed",
        "created_at",
        "suspended_at",
        "retired_at",
    ]
    actions = ["suspend", "resume"]

    @admin.display(description=_("state"))
    def state(self, agent: Agent) -> str:
        return str(_("Retired") if agent.retired_at else _("Suspended") if agent.suspended_at else _("Active"))

    @admin.action(description=_("Suspend"))
    def suspend(self, request: HttpRequest, agents: QuerySet[Agent]) -> HttpResponse | None:
        warning = _("They leave their calls, and cannot use Switchboard until you lift the suspension.")
        return confirmed(
            self, request, agents, _("Suspend"), warning, lambda each: suspend_agent(agent=each, by=admin_of(request))
        )

    @admin.action(description=_("Lift the suspension"))
    def resume(self, request: HttpRequest, agents: QuerySet[Agent]) -> HttpResponse | None:
        warning = _("Their tokens work again. Their old calls stay ended.")
        return confirmed(
            self,
            request,
            agents,
            _("Lift the suspension"),
            warning,
            lambda each: resume_agent(agent=each, by=admin_of(request)),
        )


@admin.register(App, site=site)
class AppAdmin(Scoped):
    organisation_path = "owner__organisation"
    list_display = fields = ("name", "owner", "product", "created_at", "first_used_at", "revoked_at")
    list_filter = ["product", ("revoked_at", Whether)]
    list_select_related = ["owner"]
    search_fields = ["name", "owner__name", "owner__email"]
    ordering = ["-id"]
    actions = ["revoke"]

    @admin.action(description=_("Revoke"))
    def revoke(self, request: HttpRequest, apps: QuerySet[App]) -> HttpResponse | None:
        warning = _(
            "They stop working at once. Their owners' Agents go on working through other Apps. "
            "If an App's URL leaked, also have its owner Reconnect the Agents that used it, or suspend them."
        )
        return confirmed(
            self, request, apps, _("Revoke"), warning, lambda each: revoke_app(app=each, by=admin_of(request))
        )
