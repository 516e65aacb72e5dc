"""A form that is sent twice acts once, and the repeat gets the first answer: a redirect, or a `SecretPage`.

Django masks the CSRF token anew for each page. With the browser's cookies, the address and what was filled in, that
token is the form's single-use key. An answer may hold a secret or a new session, so it is encrypted under that key,
of which the server stores only a digest.
"""

import base64
import contextlib
import json
import re
import time
import zlib
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from cryptography.fernet import Fernet
from django.conf import settings
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.middleware.csrf import CSRF_TOKEN_LENGTH
from django.utils import timezone
from django.utils.translation import gettext as _

from agents.models import Agent
from core.refusals import Refusal
from core.tokens import digest, hash_with
from web.errors import DATABASE_UNAVAILABLE, error_response, unavailable_response
from web.middleware import session_key_of, signed_in_person
from web.models import Submission
from web.views import SecretPage, is_in_place

_FORM_TYPES = ("application/x-www-form-urlencoded", "multipart/form-data")
_FOR_PROGRAMS = ("/api/", "/identity/o/api/", "/claude-code/", "/slack/")
_WAIT_SECONDS = 20  # for the first request to finish
_AT_WORK = timedelta(minutes=2)  # after which the first request's process is taken to have died
_LIFE = timedelta(seconds=settings.SESSION_COOKIE_AGE)
_REDIRECT_LIFE = timedelta(minutes=10)  # a browser reloads the page that a redirect led to, not the form


class RepeatsMiddleware:
    """Outside the session's and the messages' middleware, so that an answer is kept with its cookies."""

    def __init__(self, get_response: Callable[[HttpRequest], Any]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> Any:
        if not _has_single_use_key(request):
            return self.get_response(request)
        key = _Key(request)
        try:
            first = key.claim_or_wait()
            shown = first and re.search(r"sbt_[a-zA-Z0-9]{20,}", first.text)
            if shown and not Agent.objects.filter(token_digest=digest(shown[0])).exists():
                raise Refusal("conflict", _("The token on this page has been replaced or revoked since."))
            # A secret, or a redirect that takes a code to an app, is only for someone who is still signed in.
            if first and (first.get("Location", "").startswith("/") or signed_in_person(request.COOKIES)):
                return first
        except Refusal as refusal:
            return error_response(request.path, refusal)
        except DATABASE_UNAVAILABLE:
            return unavailable_response(request.path)
        response: Any = self.get_response(request)
        if not first:
            with contextlib.suppress(*DATABASE_UNAVAILABLE):  # what was done must still be shown
                key.spend_or_release(response)
        return response


def _has_single_use_key(request: HttpRequest) -> bool:
    """A script that sends the CSRF cookie's own value has none. What `call.js` sends has a `key`, or sets a state."""
    if request.method != "POST" or request.content_type not in _FORM_TYPES or request.path.startswith(_FOR_PROGRAMS):
        return False
    return len(request.POST.get("csrfmiddlewaretoken", "")) == CSRF_TOKEN_LENGTH and not is_in_place(request)


class _Key:
    def __init__(self, request: HttpRequest) -> None:
        token, cookies = request.POST["csrfmiddlewaretoken"], request.COOKIES
        secret = json.dumps([token, cookies.get(settings.CSRF_COOKIE_NAME), session_key_of(cookies)])
        files = [(file.name, file.size) for _name, files in request.FILES.lists() for file in files]
        content = [request.get_full_path(), sorted(request.POST.lists()), files]
        self.digest, self.rendering = hash_with(secret, "submission", content), digest(secret)
        self.cipher = Fernet(base64.urlsafe_b64encode(bytes.fromhex(hash_with(secret, "answer", content))))

    def claim_or_wait(self) -> HttpResponse | None:
        """The first answer, or None if this request is the one to act."""
        Submission.objects.filter(expires_at__lt=timezone.now()).delete()
        give_up_at = time.monotonic() + _WAIT_SECONDS
        while time.monotonic() < give_up_at:
            claim = {"rendering": self.rendering, "expires_at": timezone.now() + _LIFE}
            row, is_first = Submission.objects.get_or_create(digest=self.digest, defaults=claim)
            if is_first:
                return None
            if row.answer is not None:
                return self._decrypt(bytes(row.answer))
            if row.expires_at - _LIFE + _AT_WORK < timezone.now():  # it may have acted before it died
                message = _(
                    "The server stopped while doing this, so it may have been done. "
                    "Open the page again to see, and send it from there if it was not."
                )
                raise Refusal("conflict", message)
            time.sleep(0.05)
        raise Refusal("unavailable", _("You sent this already, and it is still being done. Reload in a minute."))

    @transaction.atomic
    def spend_or_release(self, response: HttpResponse) -> None:
        """Any other page is a refusal, a preview or a check, which may be sent again."""
        row, is_secret = Submission.objects.filter(digest=self.digest), isinstance(response, SecretPage)
        if not (is_secret or response.has_header("Location")):
            row.delete()
            return
        # On, off and on again from one page is three acts, so only a page's last submission can be repeated.
        Submission.objects.filter(rendering=self.rendering, answer__isnull=False).delete()
        row.update(answer=self._encrypt(response), expires_at=timezone.now() + (_LIFE if is_secret else _REDIRECT_LIFE))

    def _encrypt(self, response: HttpResponse) -> bytes:
        cookies = [cookie.OutputString() for cookie in response.cookies.values()]
        head = json.dumps([response.status_code, dict(response.headers), cookies]).encode()
        return self.cipher.encrypt(zlib.compress(head + b"\n" + response.content))

    def _decrypt(self, answer: bytes) -> HttpResponse:
        head, content = zlib.decompress(self.cipher.decrypt(answer)).split(b"\n", 1)
        status, headers, cookies = json.loads(head)
        response = HttpResponse(content, status=status, headers=headers)
        for cookie in cookies:
            response.cookies.load(cookie)
        return response
