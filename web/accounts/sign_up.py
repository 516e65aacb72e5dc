"""Signing up through allauth: founding an organisation, or following a link into one."""

import logging
from typing import Any

from allauth.account import forms as allauth_forms
from allauth.account.adapter import DefaultAccountAdapter
from allauth.core import context
from django import forms
from django.http import HttpRequest
from django.urls import reverse
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from accounts.domains import proved_domains
from accounts.invitations import accept_membership_invitation, open_invitations
from accounts.models import Invitation, Person, Role, person_topic
from accounts.people import clean_name, found_organisation, sign_up_is_open, time_zones
from core import limits
from core.hub import hub
from core.languages import language_to_keep, speaking
from core.refusals import Refusal
from membership.emails.verification import begin_verification
from membership.sign_in.models import Identity
from switchboard_operator.contacts import accept_contact_link
from web.accounts.forms import OurLabels
from web.forms.wording import in_plain_words
from web.membership.invitations import INVITATION
from web.membership.single_sign_on import came_from_provider_just_now

logger = logging.getLogger(__name__)

INVITE_CODE = "invite_code"  # in the session, from a person's invite link


def invitation_of(request: HttpRequest) -> Invitation | None:
    invitation_id = request.session.get(INVITATION)
    return open_invitations().filter(id=invitation_id).first() if invitation_id else None


def inviter_of(request: HttpRequest) -> Person | None:
    code = request.session.get(INVITE_CODE)
    return Person.objects.filter(invite_code=code, is_active=True).first() if code else None


class SignupForm(OurLabels, allauth_forms.SignupForm):  # type: ignore[misc]
    name = forms.CharField(
        label=_("Your name"), max_length=limits.NAME, widget=forms.TextInput({"autocomplete": "name"})
    )
    organisation = forms.CharField(
        label=_("Organisation"),
        max_length=limits.NAME,
        required=False,
        help_text=_("You will be its admin. Leave it empty if it is just you."),
    )
    time_zone = forms.CharField(required=False, widget=forms.HiddenInput({"data-time-zone": True}))
    field_order = ["name", "email", "organisation", "password1"]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["password1"].label = _("Password")
        self.invitation = invitation_of(context.request)
        self.inviter = None if self.invitation else inviter_of(context.request)
        if self.invitation:
            del self.fields["organisation"]
            self.fields["email"].disabled, self.initial["email"] = True, self.invitation.email
            self.initial["name"] = self.invitation.name

    def clean(self) -> Any:
        if self.data.get("invited") and not self.invitation:  # or they would found an organisation by surprise
            raise forms.ValidationError(_("Your invitation has just ended. Ask for a new one."))
        if self.data.get("promised_contact") and not (self.inviter or self.invitation):
            raise forms.ValidationError(
                _("That invite link has just been replaced. Ask for the new one, or sign up now without that contact.")
            )
        if self._must_use_single_sign_on():  # the account could not be used, and would hold the address
            raise forms.ValidationError(
                _("Your organisation requires single sign-on. Go back to Sign in, and choose it there.")
            )
        return super().clean()

    def _must_use_single_sign_on(self) -> bool:
        if self.invitation:  # an admin may have a password, to get in when the provider is down
            return self.invitation.organisation.require_sso and self.invitation.role != Role.ADMIN
        domain = self.cleaned_data.get("email", "").rpartition("@")[2].lower()
        return proved_domains().filter(name=domain, organisation__require_sso=True).exists()

    def clean_name(self) -> str:
        return self._clean_name("name")

    def clean_organisation(self) -> str:
        return self._clean_name("organisation") if self.cleaned_data["organisation"] else ""

    def _clean_name(self, field: str) -> str:
        try:
            return clean_name(field, self.cleaned_data[field])
        except Refusal as refusal:
            raise forms.ValidationError(in_plain_words(refusal, beside=field)) from None


class AccountAdapter(DefaultAccountAdapter):  # type: ignore[misc]
    error_messages = DefaultAccountAdapter.error_messages | {
        "email_password_mismatch": _("That email and password do not match. Check both, or reset your password."),
        "email_taken": _("This address has an account already. Sign in, reset its password, or use another address."),
        "enter_current_password": _("That is not your current password."),
        "incorrect_password": _("That is not your current password."),
        "too_many_login_attempts": _("Too many failed tries. Wait five minutes, then try again."),
        "rate_limited": _("Too many failed tries. Wait five minutes, then try again."),
    }

    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return sign_up_is_open() or bool(inviter_of(request) or invitation_of(request))

    def get_reauthentication_methods(self, user: Any) -> list[dict[str, Any]]:
        methods: list[dict[str, Any]] = super().get_reauthentication_methods(user)
        if user.is_authenticated and not user.has_usable_password() and Identity.objects.filter(person=user).exists():
            methods.insert(0, {"id": "sso", "description": _("Use single sign-on"), "url": reverse("sso")})
        return methods

    def is_reauthentication_required(self, **options: Any) -> bool:
        if not context.request.user.has_usable_password():  # setting one asks for no old one, so it needs this too
            return not came_from_provider_just_now(context.request)
        return bool(super().is_reauthentication_required(**options))

    def is_safe_url(self, url: str) -> bool:
        try:
            return bool(super().is_safe_url(url))
        except ValueError:  # allauth parses `next` unguarded
            return False

    def save_user(self, request: HttpRequest, user: Person, form: SignupForm, commit: bool = True) -> Person:
        super().save_user(request, user, form, commit=False)
        given = form.cleaned_data
        user.name, user.time_zone = given["name"], given["time_zone"] if given["time_zone"] in time_zones() else ""
        user.language = language_to_keep()
        if form.invitation:
            accept_membership_invitation(invitation=form.invitation, person=user)
        else:
            found_organisation(name=given["organisation"] or user.name, founder=user)
        if form.inviter:
            accept_contact_link(person=user, inviter=form.inviter)
        begin_verification(person=user, network=self.get_client_ip(request))
        request.session.pop(INVITE_CODE, None)
        return user

    def logout(self, request: HttpRequest) -> None:
        person = request.user
        super().logout(request)
        if person.pk:
            hub.announce(person_topic(person.pk))  # its sockets look again, find no session, and close

    def send_mail(self, template_prefix: str, email: str, context: dict[str, Any]) -> None:
        # A reset link must not be stored, so it cannot wait in the outbox.
        try:
            with speaking(getattr(context.get("user"), "language", None)):
                super().send_mail(template_prefix, email, context)
        except OSError as error:
            logger.warning("An email was not sent (%s).", type(error).__name__)
            raise Refusal("unavailable", gettext("The mail server cannot be reached. Try again later.")) from None

    def add_message(
        self, request: HttpRequest, level: int, message_template: str | None = None, *a: Any, **k: Any
    ) -> None:
        if message_template != "account/messages/logged_in.txt":  # the page that follows says as much
            super().add_message(request, level, message_template, *a, **k)
