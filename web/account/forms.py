"""allauth's forms, with our labels, and passwords that are changed by our own function."""

from typing import Any

from allauth.account import forms as account
from allauth.core import context
from allauth.mfa.base import forms as two_factor
from allauth.mfa.totp import forms as totp
from django import forms
from django.contrib import messages
from django.utils.translation import gettext_lazy as _

from accounts.models import Person
from accounts.passwords import change_password
from core.refusals import Refusal
from switchboard_operator.emails.verifying import verify_by_reset
from switchboard_operator.sign_in.requirements import check_may_lose_two_factor

_LABELS = {
    "login": _("Email"),
    "email": _("Email"),
    "password": _("Password"),
    "oldpassword": _("Current password"),
    "password1": _("New password"),
    "password2": _("New password, again"),
    "code": _("Code"),
}


class OwnWords(forms.Form):
    """allauth's labels are in title case, and its placeholders only repeat them."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name, field in self.fields.items():
            field.label = _LABELS.get(name, field.label)
            field.widget.attrs.pop("placeholder", None)
        if "password1" in self.fields:
            self.fields["password1"].help_text = _("At least 8 characters, and not a common password.")


class SignIn(OwnWords, account.LoginForm):  # type: ignore[misc]
    pass


class ConfirmPassword(OwnWords, account.ReauthenticateForm):  # type: ignore[misc]
    pass


class AskForReset(OwnWords, account.ResetPasswordForm):  # type: ignore[misc]
    users: list[Person]

    def clean_email(self) -> str:
        """Someone who must use their provider, and has no password, is not offered one."""
        email: str = super().clean_email()
        self.users = [each for each in self.users if each.has_usable_password() or not each.organisation.require_sso]
        return email


class NewPassword(OwnWords):
    user: Person
    by_reset_link = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.tokens = self.user.personal_tokens.count() if self.user else 0  # a dead reset link has no user
        if self.tokens:
            self.fields["end_tokens"] = forms.BooleanField(
                label=_("Also end my API tokens (%(count)d)") % {"count": self.tokens},
                help_text=_("Do so if someone else may have known your password. Scripts that use one will stop."),
                required=False,
            )

    def save(self) -> None:
        password, end_tokens = self.cleaned_data["password1"], self.cleaned_data.get("end_tokens", False)
        change_password(person=self.user, password=password, by_reset_link=self.by_reset_link, end_tokens=end_tokens)
        if end_tokens:
            messages.success(context.request, _("Your API tokens no longer work."))
        elif self.tokens:
            messages.warning(context.request, _("Your API tokens still work. You can revoke them in Settings."))


class ChangePassword(NewPassword, account.ChangePasswordForm):  # type: ignore[misc]
    pass


class SetPassword(NewPassword, account.SetPasswordForm):  # type: ignore[misc]
    pass


class ResetPassword(NewPassword, account.ResetPasswordKeyForm):  # type: ignore[misc]
    by_reset_link = True

    def save(self) -> None:
        super().save()
        verify_by_reset(person=self.user)


class Code(forms.CharField):
    def __init__(self) -> None:
        super().__init__(widget=forms.TextInput({"autocomplete": "one-time-code", "inputmode": "numeric"}))

    def to_python(self, value: Any) -> str:
        return "".join((super().to_python(value) or "").split())  # authenticator apps show "123 456"


class SignInCode(OwnWords, two_factor.AuthenticateForm):  # type: ignore[misc]
    code = Code()


class ConfirmCode(OwnWords, two_factor.ReauthenticateForm):  # type: ignore[misc]
    code = Code()


class TurnOnTwoFactor(OwnWords, totp.ActivateTOTPForm):  # type: ignore[misc]
    code = Code()


class TurnOffTwoFactor(totp.DeactivateTOTPForm):  # type: ignore[misc]
    def clean(self) -> None:
        super().clean()
        try:
            check_may_lose_two_factor(self.authenticator.user)
        except Refusal as refusal:
            raise forms.ValidationError(refusal.message) from None
