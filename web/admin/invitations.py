from typing import Any

from django import forms
from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from accounts.address_lists import decode, read_addresses
from accounts.invitations import withdraw_invitation
from accounts.models import Invitation, Role
from core.refusals import Refusal
from switchboard_operator.governing import invite
from web.admin.scoping import Scoped, admin_of, confirmed, site
from web.forms import Paragraphs, refusals_on

_MOST_CHARACTERS = 200_000


class InviteForm(forms.Form):
    addresses = Paragraphs(
        label=_("Addresses"),
        rows=10,
        required=False,
        help_text=_("One a line, or between commas or semicolons. “Name <address>” and spreadsheet rows work too."),
    )
    file = forms.FileField(label=_("Or a CSV file, in place of the text above"), required=False)
    role = forms.ChoiceField(label=_("Role"), choices=Role.choices)


@admin.register(Invitation, site=site)
class InvitationAdmin(Scoped):
    list_display = fields = ("email", "role", "state", "invited_by", "expires_at")
    list_filter = ["role"]
    list_select_related = ["invited_by"]
    search_fields = ["email"]
    ordering = ["-id"]
    actions = ["withdraw"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return self.has_module_permission(request)

    @admin.display(description=_("state"))
    def state(self, invitation: Invitation) -> str:
        is_open = invitation.expires_at > timezone.now()
        return str(_("Accepted") if invitation.accepted_at else _("Open") if is_open else _("Ended"))

    @admin.action(description=_("Withdraw"))
    def withdraw(self, request: HttpRequest, invitations: QuerySet[Invitation]) -> HttpResponse | None:
        def act(invitation: Invitation) -> None:
            withdraw_invitation(invitation=invitation, by=admin_of(request))

        return confirmed(self, request, invitations, _("Withdraw"), _("Their links stop working."), act)

    def add_view(self, request: HttpRequest, form_url: str = "", extra_context: Any = None) -> HttpResponse:
        """Paste or upload, preview, then send."""
        if not self.has_add_permission(request):
            raise PermissionDenied
        form = InviteForm(request.POST.copy(), request.FILES) if request.method == "POST" else InviteForm()
        context = {**site.each_context(request), "title": _("Invite people"), "opts": self.opts, "form": form}
        if form.is_valid():
            with refusals_on(form):
                context |= self._preview_or_send(request, form)
        return TemplateResponse(request, "admin/invite.html", context)

    def _preview_or_send(self, request: HttpRequest, form: InviteForm) -> dict[str, Any]:
        person, upload = admin_of(request), form.cleaned_data["file"]
        text = decode(upload.read()) if upload else form.cleaned_data["addresses"]
        if len(text) > _MOST_CHARACTERS:
            raise Refusal("too_large", "That list is too long. Keep only its column of addresses, or split it.")
        form.data["addresses"] = text  # type: ignore[index]  # so that a file's rows can be corrected in place
        found = read_addresses(text)
        if not (found.addresses or found.unreadable):
            raise Refusal(
                "invalid_argument", "There is no address here. Paste some, or choose a file.", argument="addresses"
            )
        members = set(person.organisation.people.values_list("email", flat=True))
        new = [email for email in found.addresses if email not in members]
        # Only a list that has just been previewed, and is wholly readable, is sent.
        if new and not found.unreadable and request.POST.get("send") == " ".join(new):
            return {"sent": invite(by=person, emails=new, role=form.cleaned_data["role"])}
        return {"found": found, "new": new, "members": [email for email in found.addresses if email in members]}
