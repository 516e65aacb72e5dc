"""The page of a reset link, where the real owner of an address can also take it back."""

from typing import Any

from allauth.account.views import PasswordResetFromKeyView
from django.contrib import messages
from django.http import HttpRequest
from django.shortcuts import redirect
from django.utils.translation import gettext as _

from accounts.people import must_verify
from membership.emails.verification import free_address


class ResetOrFree(PasswordResetFromKeyView):  # type: ignore[misc]
    """allauth sets `reset_user`, and calls `post`, only for a link that is valid."""

    def get_context_data(self, **given: Any) -> Any:
        may_free = self.reset_user is not None and must_verify(self.reset_user)
        return super().get_context_data(**given) | {"may_free": may_free}

    def post(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        if "free" not in request.POST:
            return super().post(request, *args, **kwargs)
        free_address(person=self.reset_user)
        messages.success(request, _("Your address is free. You can now sign up with it, or accept an invitation."))
        return redirect("account_login")
