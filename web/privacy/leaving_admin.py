"""Erasing a member who has left, and exporting or deleting the organisation."""

from typing import Any

from allauth.account.decorators import reauthentication_required
from django import forms
from django.contrib import auth, messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from accounts.models import Person
from accounts.people import check_admin
from privacy.leaving.people import check_no_hold, erase_person
from privacy.organisation_deletion import delete_organisation
from web.admin.actions import Action
from web.admin.site import admin_of, site
from web.forms import refusals_on
from web.privacy.export import export_organisation
from web.views import posted, status_for_form


def _why_not_erase(person: Person) -> Any:
    if person.is_erased:
        return _("%(name)s was erased already.")
    return None if person.is_off_boarded else _("%(name)s has not left. Off-board them first.")


ERASE = Action(
    label=_("Erase"),
    warning=_(
        "Their name and email become a pseudonym, here and in the events of their contacts. Their Agents' addresses "
        "stay, and so do lines, guidance and files, with any name written in them. This cannot be undone."
    ),
    done=_("Erased, and now known as: %(names)s."),
    act=lambda person, by: erase_person(person=person, by=by),
    why_not=_why_not_erase,
)


class DeletionForm(forms.Form):
    code = forms.CharField(
        label=_("The organisation's code"),
        max_length=40,
        widget=forms.TextInput({"autocomplete": "off", "autocapitalize": "off", "spellcheck": "false"}),
    )


def leaving_urls() -> list[URLPattern]:
    return [
        path("leaving/", site.admin_view(_choices), name="leaving"),
        path("leaving/export.zip", site.admin_view(_export), name="export_organisation"),
        path("leaving/delete/", _delete, name="delete_organisation"),
    ]


def _choices(request: HttpRequest) -> HttpResponse:
    check_admin(admin_of(request))
    return TemplateResponse(
        request, "admin/leaving.html", site.each_context(request) | {"title": _("Export or delete")}
    )


def _export(request: HttpRequest) -> Any:
    return export_organisation(by=admin_of(request))


def _delete(request: HttpRequest) -> HttpResponse:
    if not request.user.is_authenticated:  # with no way back here, since whoever signs in may be another's admin
        return redirect("account_login")
    return site.admin_view(_confirm_sign_in)(request)


def _confirm_sign_in(request: HttpRequest) -> HttpResponse:
    admin = admin_of(request)
    check_admin(admin)
    check_no_hold(admin.organisation)
    response: HttpResponse = reauthentication_required(_ask_and_delete)(request)
    return response


def _ask_and_delete(request: HttpRequest) -> HttpResponse:
    admin, form = admin_of(request), DeletionForm(posted(request))
    form.fields["code"].help_text = gettext("Type %(code)s to confirm.") % {"code": admin.organisation.code}
    if form.is_valid():
        with refusals_on(form):
            delete_organisation(by=admin, code=form.cleaned_data["code"])
            auth.logout(request)
            messages.success(request, gettext("The organisation is closed, and its data is being removed."))
            return redirect("account_login")
    context = site.each_context(request) | {"title": _("Delete the organisation"), "form": form}
    return TemplateResponse(request, "admin/delete_organisation.html", context, status=status_for_form(request))
