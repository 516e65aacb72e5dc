from django.db import Error as DatabaseError
from django.http import HttpRequest, JsonResponse

from accounts.models import Organisation


def healthz(request: HttpRequest) -> JsonResponse:
    try:
        Organisation.objects.exists()
    except DatabaseError:
        return JsonResponse({"status": "down", "database": "down"}, status=503)
    return JsonResponse({"status": "ok", "database": "ok"})
