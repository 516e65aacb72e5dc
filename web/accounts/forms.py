"""allauth's forms with our labels, and passwords that are changed or reset by our own function."""

from typing import Any

from allauth.account import forms as account
from allauth.account.views import PasswordResetFromKeyView
from allauth.core import context
from allauth.mfa.base import forms as two_factor
from allauth.mfa.totp import forms as totp
from django import forms
from django.contrib import messages
from django.http import HttpRequest
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy as _

from accounts.models import Person
from accounts.people import must_verify
from core.refusals import Refusal
from membership.emails.verification import free_address, verify_by_reset
from membership.resets import PasswordEvent, set_password
from membership.sign_in.requirements import check_may_lose_two_factor
from web.forms.wording import in_plain_words

_LABELS = {
    "login": _("Email"),
    "email": _("Email"),
    "password": _("Password"),
    "oldpassword": _("Current password"),
    "password1": _("New password"),
    "password2": _("New password, again"),
    "code": _("Code"),
}


class OurLabels(forms.Form):
    """allauth's labels are in title case, and its placeholders only repeat them."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name, field in self.fields.items():
            field.label = _LABELS.get(name, field.label)
            field.widget.attrs.pop("placeholder", None)
        if "password1" in self.fields:
            self.fields["password1"].help_text = _("At least 8 characters, and not a common password.")


class SignIn(OurLabels, account.LoginForm):  # type: ignore[misc]
    pass


class ConfirmPassword(OurLabels, account.ReauthenticateForm):  # type: ignore[misc]
    pass


class AskForReset(OurLabels, account.ResetPasswordForm):  # type: ignore[misc]
    users: list[Person]

    def clean_email(self) -> str:
        """Someone who must use their provider, and has no password, is not offered one."""
        email: str = super().clean_email()
        self.users = [each for each in self.users if each.has_usable_password() or not each.organisation.require_sso]
        return email


def _set_password(form: Any, event: PasswordEvent, *, is_reset: bool) -> None:
    password = form.cleaned_data["password1"]
    ended = set_password(person=form.user, password=password, event=event, by=form.user, is_reset=is_reset)
    messages.info(context.request, _("These no longer work: %(kinds)s.") % {"kinds": ", ".join(ended)})


class NewPassword(OurLabels):
    user: Person

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["end_tokens"] = forms.BooleanField(
            label=_("Also end all my Apps, tokens, webhooks and links"),
            help_text=_("Do so if someone else may have known your password. Each Agent then needs a Reconnect."),
            required=False,
        )

    def save(self) -> None:
        _set_password(self, "password.changed", is_reset=self.cleaned_data["end_tokens"])
        if self.user.personal_tokens.exists():
            messages.warning(context.request, _("Your API tokens still work. You can revoke them in Settings."))


class ChangePassword(NewPassword, account.ChangePasswordForm):  # type: ignore[misc]
    pass


class SetPassword(NewPassword, account.SetPasswordForm):  # type: ignore[misc]
    pass


class ResetPassword(OurLabels, account.ResetPasswordKeyForm):  # type: ignore[misc]
    def save(self) -> None:
        _set_password(self, "password.reset", is_reset=True)
        verify_by_reset(person=self.user)


class Code(forms.CharField):
    def __init__(self) -> None:
        super().__init__(widget=forms.TextInput({"autocomplete": "one-time-code", "inputmode": "numeric"}))

    def to_python(self, value: Any) -> str:
        return "".join((super().to_python(value) or "").split())  # authenticator apps show "123 456"


class SignInCode(OurLabels, two_factor.AuthenticateForm):  # type: ignore[misc]
    code = Code()


class ConfirmCode(OurLabels, two_factor.ReauthenticateForm):  # type: ignore[misc]
    code = Code()


class TurnOnTwoFactor(OurLabels, totp.ActivateTOTPForm):  # type: ignore[misc]
    code = Code()


class TurnOffTwoFactor(totp.DeactivateTOTPForm):  # type: ignore[misc]
    def clean(self) -> None:
        super().clean()
        try:
            check_may_lose_two_factor(self.authenticator.user)
        except Refusal as refusal:
            raise forms.ValidationError(in_plain_words(refusal)) from None


class ResetOrFree(PasswordResetFromKeyView):  # type: ignore[misc]
    """A reset link's page, where an address's real owner can also take it back.

    allauth sets `reset_user`, and calls `post`, only for a link that is valid.
    """

    def get_context_data(self, **given: Any) -> Any:
        may_free = self.reset_user is not None and must_verify(self.reset_user)
        return super().get_context_data(**given) | {"may_free": may_free}

    def post(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        if "free" not in request.POST:
            return super().post(request, *args, **kwargs)
        free_address(person=self.reset_user)
        messages.success(request, _("Your address is free. You can now sign up with it, or accept an invitation."))
        return redirect("account_login")
