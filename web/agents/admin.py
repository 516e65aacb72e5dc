from typing import Any

from django.contrib import admin
from django.db.models import Q
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from agents.identity import revoke_app
from agents.models import Agent, App
from switchboard_operator.retirement import resume_agent, suspend_agent
from switchboard_operator.rules.settings import AutoAnswer, ReviewOutgoing, settings_of
from web.admin.actions import Action
from web.admin.columns import States, badge, moment
from web.admin.site import Scoped, site


class AgentStates(States):
    states = {
        "active": (_("Active"), Q(suspended_at=None, retired_at=None)),
        "suspended": (_("Suspended"), Q(suspended_at__isnull=False, retired_at=None)),
        "retired": (_("Retired"), Q(retired_at__isnull=False)),
    }


def _why_not_suspend(agent: Agent) -> Any:
    if agent.retired_at:
        return _("%(name)s is retired, so there is nothing to suspend.")
    return _("%(name)s was suspended already.") if agent.suspended_at and not agent.is_suspended_with_owner else None


def _why_not_resume(agent: Agent) -> Any:
    if agent.retired_at:
        return _("%(name)s is retired, and stays so.")
    if agent.owner.is_deactivated:
        return _("The owner of %(name)s is deactivated. Reactivate them under Members first.")
    return None if agent.suspended_at else _("%(name)s is not suspended.")


@admin.register(Agent, site=site)
class AgentAdmin(Scoped):
    title = _("Agents")
    summary = _("See who owns each, and suspend one.")
    list_display = ["name", "owner", "state", "purpose", "created"]
    list_filter = [AgentStates]
    list_select_related = ["owner"]
    search_fields = ["address", "owner__name", "owner__email"]
    ordering = ["name"]
    facts = ("state", "address", "owner", "purpose", "created", "suspended", "retired")
    settings = ("auto_answer", "review_outgoing", "is_listed")
    readonly_fields = facts + settings
    fieldsets = [(None, {"fields": facts}), (_("Settings that only its owner can change"), {"fields": settings})]
    help_texts = {
        "auto_answer": _("Whose calls it answers without asking its owner."),
        "review_outgoing": _("When its lines wait for its owner before they leave."),
        "is_listed": _("Whether other people's Agents can find it in the directory."),
    }
    actions = ["suspend", "resume"]

    created = moment("created_at", _("created"))
    suspended = moment("suspended_at", _("suspended"))
    retired = moment("retired_at", _("retired"))
    suspend = Action(
        label=_("Suspend"),
        warning=_("They leave their calls, and cannot use Switchboard until you lift the suspension."),
        done=_("Suspended: %(names)s."),
        act=lambda agent, by: suspend_agent(agent=agent, by=by),
        why_not=_why_not_suspend,
    )
    resume = Action(
        label=_("Lift the suspension"),
        warning=_("Their tokens work again. Their old calls stay ended."),
        done=_("No longer suspended: %(names)s."),
        act=lambda agent, by: resume_agent(agent=agent, by=by),
        why_not=_why_not_resume,
        is_dangerous=False,
    )

    def get_fieldsets(self, request: Any, obj: Any = None) -> Any:
        """Without the dates of what has not happened."""
        unset = {name for name in ("suspended", "retired") if not getattr(obj, f"{name}_at", None)}
        return [
            (heading, {"fields": [name for name in options["fields"] if name not in unset]})
            for heading, options in super().get_fieldsets(request, obj)
        ]

    @admin.display(description=_("state"))
    def state(self, agent: Agent) -> str:
        if agent.retired_at:
            return badge(_("Retired"))
        return badge(_("Suspended"), "bad") if agent.suspended_at else badge(_("Active"), "good")

    @admin.display(description=_("auto-answer"))
    def auto_answer(self, agent: Agent) -> str:
        return str(AutoAnswer(settings_of(agent)["auto_answer"]).label)

    @admin.display(description=_("review what it says"))
    def review_outgoing(self, agent: Agent) -> str:
        return str(ReviewOutgoing(settings_of(agent)["review_outgoing"]).label)

    @admin.display(description=_("listed"))
    def is_listed(self, agent: Agent) -> str:
        return gettext("Yes") if agent.listed else gettext("No")


class AppStates(States):
    states = {"active": (_("Active"), Q(revoked_at=None)), "revoked": (_("Revoked"), Q(revoked_at__isnull=False))}


@admin.register(App, site=site)
class AppAdmin(Scoped):
    title = _("Apps")
    summary = _("See which AI apps have access, and revoke one.")
    organisation_path = "owner__organisation"
    list_display = ["name", "owner", "state", "product", "added", "first_used"]
    fields = readonly_fields = ("state", "owner", "product", "added", "first_used", "revoked")
    list_filter = [AppStates, "product"]
    list_select_related = ["owner"]
    search_fields = ["name", "owner__name", "owner__email"]
    ordering = ["-id"]
    actions = ["revoke"]

    added = moment("created_at", _("added"))
    first_used = moment("first_used_at", _("first used"))
    revoked = moment("revoked_at", _("revoked"))
    revoke = Action(
        label=_("Revoke"),
        warning=_(
            "They stop working at once, as does any Agent token in their URLs. Other Agents go on working through "
            "their owners' other Apps."
        ),
        done=_("Revoked: %(names)s."),
        act=lambda app, by: revoke_app(app=app, by=by),
        why_not=lambda app: _("%(name)s was revoked already.") if app.revoked_at else None,
    )

    def name_in_full(self, row: App) -> str:
        return f"{row.name} ({row.owner.email})"

    @admin.display(description=_("state"))
    def state(self, app: App) -> str:
        return badge(_("Revoked")) if app.revoked_at else badge(_("Active"), "good")
