from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_safe

from accounts.invitations import access_invitation
from core.refusals import Refusal
from web.joining import INVITATION


@require_safe
def join(request: HttpRequest, token: str) -> HttpResponse:
    """Opening the link does not use it up, since mail scanners open links too."""
    invitation = access_invitation(token)
    if request.user.is_authenticated:
        raise Refusal(
            "conflict", f"This link makes a new account for {invitation.email}. Sign out, then open it again."
        )
    request.session[INVITATION] = invitation.id
    return redirect("account_signup")
