"""Members in admin: their roles, help with signing in, and deactivating, off-boarding or erasing them."""

from typing import Any

from allauth.mfa.utils import is_mfa_enabled
from django import forms
from django.contrib import admin
from django.db.models import Q
from django.http import HttpRequest
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from accounts.models import Person, Role
from membership import resets
from membership.admin_actions import change_role, check_an_admin_stays, deactivate, off_board, reactivate
from membership.sign_in import identities
from membership.sign_in.models import Identity
from web.admin.actions import Action
from web.admin.columns import States, badge, moment
from web.admin.site import Scoped, admin_of, site
from web.forms import refusals_on
from web.privacy.leaving_admin import ERASE


class MemberForm(forms.ModelForm):  # type: ignore[type-arg]
    def clean(self) -> None:
        if self.cleaned_data.get("role") != Role.ADMIN:
            with refusals_on(self):
                check_an_admin_stays([self.instance])


class MemberStates(States):
    states = {
        "active": (_("Active"), Q(is_active=True)),
        "deactivated": (_("Deactivated"), Q(is_deactivated=True)),
        "off-boarded": (_("Off-boarded"), Q(is_active=False, is_deactivated=False)),
    }


def _why_not_deactivate(person: Person) -> Any:
    if person.is_off_boarded:
        return _("%(name)s was off-boarded already.")
    return _("%(name)s was deactivated already.") if person.deactivated_by_admin else None


def _why_not_reactivate(person: Person) -> Any:
    if person.is_off_boarded:
        return _("%(name)s was off-boarded. To bring them back, invite them again.")
    return _("%(name)s is active already.") if person.is_active else None


@admin.register(Person, site=site)
class MemberAdmin(Scoped):
    title = _("Members")
    summary = _("Change a role, or deactivate or off-board someone.")
    form = MemberForm
    list_display = ["name", "address", "role", "state", "joined"]
    list_filter = ["role", MemberStates]
    search_fields = ["name", "email"]
    ordering = ["-is_active", "-is_deactivated", "name"]
    fields = ["address", "state", "joined", "signed_in", "role"]
    readonly_fields = ["address", "state", "joined", "signed_in"]
    help_texts = {
        "role": _(
            "A member runs their own Agents. An auditor also reads the organisation's record. An admin also manages "
            "members, policy and projects. Leaving the admin role ends the invitations that they made."
        )
    }
    actions = ["reset_two_factor", "unlink_sso", "deactivate", "reactivate", "off_board", "erase"]

    joined = moment("joined_at", _("joined"))
    signed_in = moment("last_login", _("last signed in"))
    reset_two_factor = Action(
        label=_("Reset two-factor"),
        warning=_(
            "Their authenticator and recovery codes stop working, and their browsers are signed out and no longer "
            "notified. Make sure that it is really they who asked."
        ),
        done=_("Two-factor is off for: %(names)s."),
        act=lambda person, by: bool(resets.reset_two_factor(person=person, by=by)),
        why_not=lambda person: None if is_mfa_enabled(person) else _("%(name)s has no two-factor."),
    )
    unlink_sso = Action(
        label=_("Unlink single sign-on"),
        warning=_("Do this if their account at the provider was made anew. They link again when they next sign in."),
        done=_("Unlinked: %(names)s."),
        act=lambda person, by: identities.unlink_identity(person=person, by=by),
        why_not=lambda person: (
            None
            if Identity.objects.filter(person=person, person__is_active=True).exists()
            else _("%(name)s does not use single sign-on.")
        ),
    )
    deactivate = Action(
        label=_("Deactivate"),
        warning=_(
            "They are signed out, their Apps, tokens and webhooks stop, and their Agents leave their calls and are "
            "suspended. You can reactivate them later. Invitations that they sent end, so send those again."
        ),
        done=_("Deactivated: %(names)s."),
        act=lambda person, by: deactivate(person=person, by=by),
        why_not=_why_not_deactivate,
        check=check_an_admin_stays,
    )
    reactivate = Action(
        label=_("Reactivate"),
        warning=_(
            "They can sign in again, and their Apps, tokens, webhooks and Agents work again. An Agent that an admin "
            "suspended stays so."
        ),
        done=_("Reactivated: %(names)s."),
        act=lambda person, by: reactivate(person=person, by=by),
        why_not=_why_not_reactivate,
        is_dangerous=False,
    )
    off_board = Action(
        label=_("Off-board"),
        warning=_(
            "They are signed out for good. Their Apps, tokens, prompts and contacts end, and their Agents leave their "
            "calls and retire. Invitations that they sent end. Their records stay. This cannot be undone."
        ),
        done=_("Off-boarded: %(names)s."),
        act=lambda person, by: off_board(person=person, by=by),
        why_not=lambda person: _("%(name)s was off-boarded already.") if person.is_off_boarded else None,
        check=check_an_admin_stays,
    )
    erase = ERASE

    def name_in_full(self, row: Person) -> str:
        return f"{row.name} ({row.email_as_used})"

    @admin.display(description=_("email"), ordering="email")
    def address(self, person: Person) -> str:
        return person.email_as_used

    @admin.display(description=_("state"))
    def state(self, person: Person) -> str:
        if person.is_deactivated:
            return badge(_("Deactivated"), "warn")
        if person.is_erased:
            return badge(_("Erased"))
        return badge(_("Active"), "good") if person.is_active else badge(_("Off-boarded"))

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_module_permission(request) and (obj is None or not obj.is_off_boarded)

    def save_model(self, request: HttpRequest, obj: Person, form: Any, change: bool) -> None:
        change_role(person=obj, role=form.cleaned_data["role"], by=admin_of(request))

    def what_was_saved(self, request: HttpRequest, form: Any) -> list[str]:
        facts = {"name": self.name_in_full(form.instance), "role": form.instance.get_role_display()}
        return [gettext("The role of %(name)s is now: %(role)s.") % facts]
