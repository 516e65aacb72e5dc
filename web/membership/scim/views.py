from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import csrf_exempt

from core.refusals import Refusal
from membership.scim.tokens import access_provisioner
from web.errors import scim_error

_MOST_BYTES = 64 * 1024


@csrf_exempt
def scim(request: HttpRequest, path: str = "") -> HttpResponse:
    scheme, _space, token = request.headers.get("Authorization", "").partition(" ")
    try:
        by = access_provisioner(token.strip() if scheme.lower() == "bearer" else "")
        body = request.read(_MOST_BYTES + 1)
        if len(body) > _MOST_BYTES:
            raise Refusal("body_too_large", f"A request may have {_MOST_BYTES} bytes. Map fewer attributes.")
        from web.membership.scim.service import answer

        return answer(request, path, body, by)
    except Refusal as refusal:
        return scim_error(refusal)
