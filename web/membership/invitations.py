from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from accounts.invitations import access_invitation
from accounts.models import Person

INVITATION = "invitation"  # in the session, until they have signed up


@require_safe
def join(request: HttpRequest, token: str) -> HttpResponse:
    """Opening the link does not use it up, since mail scanners open links too."""
    invitation = access_invitation(token)
    is_taken = Person.objects.filter(email=invitation.email.lower()).exists()
    if is_taken or request.user.is_authenticated:
        context = {"invitation": invitation, "is_taken": is_taken}
        return render(request, "account/other_account.html", context, status=409)
    request.session[INVITATION] = invitation.id
    return redirect("account_signup")
