from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.translation import gettext as _

from accounts.models import Person
from privacy.erasure.requests import erase_line
from web.views import action


@action
def erase(request: HttpRequest, person: Person, line_id: str) -> HttpResponse:
    if erase_line(by=person, line_id=line_id):
        messages.success(
            request, _("The line is erased from your record. Others that hold it have been asked to erase it.")
        )
    else:
        messages.success(request, _("The line is erased."))
    back = request.POST.get("next", "")
    is_ours = back.startswith(reverse("audit")) and back.isascii() and back.isprintable() and len(back) < 2000
    return redirect(back if is_ours else reverse("audit_lines"))
