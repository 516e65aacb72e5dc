from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe


@require_safe
@never_cache
def explain(request: HttpRequest, token: str) -> HttpResponse:
    """The token is not looked up, so the page uses nothing up, and tells nobody whose link it is."""
    return render(request, "federation/partner_link.html", {"link": settings.SITE_URL + request.path})
