"""Invitations in admin: previewing a list or a spreadsheet, sending it, and withdrawing links."""

import base64
import csv
import hashlib
import io
from typing import Any

from django import forms
from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.utils import timezone
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from accounts.invitations import check_how_many, open_invitations, withdraw_invitation
from accounts.models import Invitation, Person, Role
from accounts.people import must_verify
from core.refusals import Refusal
from membership.invitations.sending import check_may_invite, invite, invitee_of, plan_invitation_mail
from membership.invitations.sheets import Sheet, read_sheet
from membership.invitations.uploads import MOST_CHARACTERS, Upload, read_upload, too_large
from outbox.models import Outcome
from outbox.queue import last_attempts
from web.admin.actions import Action
from web.admin.columns import badge, moment
from web.admin.site import Scoped, admin_of, site
from web.forms import Paragraphs, refusals_on
from web.spreadsheets import as_cell
from web.views import SecretPage


class InviteForm(forms.Form):
    addresses = Paragraphs(
        label=_("Addresses"),
        rows=8,
        required=False,
        help_text=_("One a line, or between commas or semicolons. “Name <address>” and spreadsheet rows work too."),
    )
    file = forms.FileField(
        label=_("Or a spreadsheet, in place of the text above"),
        required=False,
        help_text=_("CSV or .xlsx, with a column titled Email. Columns titled Name and Role are read too."),
    )
    role = forms.ChoiceField(
        label=_("Role"),
        choices=Role.choices,
        help_text=_("For everyone whose row gives none. Auditors and admins can read the organisation's record."),
    )


def _why_not_withdraw(invitation: Invitation) -> Any:
    if invitation.accepted_at:
        return _("%(name)s has accepted and joined already. To remove them, off-board them under Members.")
    return _("The link for %(name)s had ended already.") if invitation.expires_at <= timezone.now() else None


@admin.register(Invitation, site=site)
class InvitationAdmin(Scoped):
    title = _("Invitations")
    summary = _("Invite people from a list or a spreadsheet, or withdraw a link.")
    add_label = _("Invite people")
    list_display = fields = readonly_fields = ("email", "name", "role", "state", "invited_by", "ends")
    list_filter = ["role"]
    list_select_related = ["invited_by"]
    search_fields = ["email", "name"]
    ordering = ["-id"]
    actions = ["withdraw"]

    ends = moment("expires_at", _("Link's end"))
    withdraw = Action(
        label=_("Withdraw"),
        warning=_("Their links stop working."),
        done=_("Withdrawn: %(names)s."),
        act=lambda invitation, by: withdraw_invitation(invitation=invitation, by=by),
        why_not=_why_not_withdraw,
    )

    def has_add_permission(self, request: HttpRequest) -> bool:
        return self.has_module_permission(request)

    @admin.display(description=_("state"))
    def state(self, invitation: Invitation) -> str:
        if invitation.accepted_at:
            return badge(_("Accepted"), "good")
        if invitation.expires_at <= timezone.now():
            return badge(_("Ended"))
        attempts = last_attempts(invitee_of(invitation))
        if not attempts or attempts[0].outcome == Outcome.SENT:
            return badge(_("Open"), "warn")
        state = _("Email delayed") if attempts[0].outcome == Outcome.RETRYING else _("Email not delivered")
        return format_html('{}<br><span class="quiet small">{}</span>', badge(state, "warn"), attempts[0].explanation)

    def add_view(self, request: HttpRequest, form_url: str = "", extra_context: Any = None) -> HttpResponse:
        """Paste or upload, preview, then send."""
        if not self.has_add_permission(request):
            raise PermissionDenied
        form = InviteForm(request.POST.copy(), request.FILES) if request.method == "POST" else InviteForm()
        context = {**site.each_context(request), "title": _("Invite people"), "opts": self.opts, "form": form}
        context["must_verify"] = must_verify(admin_of(request))
        if form.is_valid():
            with refusals_on(form):
                context |= _preview_or_send(request, form)
        return (SecretPage if "sent" in context else TemplateResponse)(request, "admin/invite.html", context)


def _preview_or_send(request: HttpRequest, form: InviteForm) -> dict[str, Any]:
    person, file = admin_of(request), form.cleaned_data["file"]
    check_may_invite(person)
    given = read_upload(file.read()) if file else Upload(form.cleaned_data["addresses"])
    if len(given.text) > MOST_CHARACTERS:
        raise too_large("file" if file else "addresses")
    form.data["addresses"] = given.text  # type: ignore[index]  # so that a file's rows can be corrected in place
    sheet = read_sheet(given.text, default_role=form.cleaned_data["role"])
    if not (sheet.rows or sheet.problems):
        message = _("There is no address here. Paste some, or choose a file.")
        raise Refusal("invalid_argument", str(message), argument="addresses")
    known = {
        each.email: each
        for each in person.organisation.people.only("organisation", "email", "is_active", "is_deactivated")
    }
    new = [row.invitee for email, row in sheet.rows.items() if email not in known or known[email].is_off_boarded]
    check_how_many(len(new))
    emails, previewed = " ".join(each.email for each in new), hashlib.sha256(repr(new).encode()).hexdigest()
    # Only a list that has just been previewed, and is wholly readable, is sent.
    is_as_previewed = request.POST.get("send") == emails and request.POST.get("previewed", previewed) == previewed
    if new and not sheet.problems and is_as_previewed:
        sent, mail = invite(by=person, invitees=new)
        unmailed_first = sorted(sent, key=lambda each: each.email in mail.mailed)
        return {
            "sent": [(each, as_cell(each.email)) for each in unmailed_first],
            "download": _as_download(sent),
            "mail": mail,
        }
    return {
        "sheet": sheet,
        "rows": _preview_rows(person, sheet, known),
        "count": len(new),
        "mail": plan_invitation_mail(person, [each.email for each in new]),
        "emails": emails,
        "previewed": previewed,
        "is_windows_1252": given.is_windows_1252,
        "has_changed": "send" in request.POST,
    }


def _preview_rows(person: Person, sheet: Sheet, known: dict[str, Person]) -> list[dict[str, Any]]:
    invited = set(open_invitations().filter(organisation=person.organisation).values_list("email", flat=True))

    def outcome(email: str) -> str:
        if email in known:
            return "member" if known[email].is_active else "deactivated" if known[email].is_deactivated else "returns"
        return "again" if email in invited else "new"

    return [
        {"row": row, "role": Role(row.invitee.role).label, "outcome": outcome(email)}
        for email, row in sheet.rows.items()
    ]


def _as_download(invitations: list[Invitation]) -> str:
    """The file is in the page, so that no address shows the links a second time."""
    writer = csv.writer(out := io.StringIO(), quoting=csv.QUOTE_ALL)
    writer.writerow([_("Email"), _("Name"), _("Role"), _("Link")])
    writer.writerows(map(as_cell, (each.email, each.name, each.get_role_display(), each.url)) for each in invitations)
    return "data:text/csv;charset=utf-8;base64," + base64.b64encode(out.getvalue().encode("utf-8-sig")).decode()
