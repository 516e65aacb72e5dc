"""A form that is sent twice acts once, and the repeat gets the first answer.

Django masks the CSRF token anew for each page it renders. So that token, with the browser's cookies, the address and
what was filled in, names one submission. An answer may show a token, so it is encrypted with a key made from the same
things. The server stores neither the masked token nor the CSRF cookie, and can read the answer only during a repeat.
"""

import base64
import contextlib
import hashlib
import json
import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

from cryptography.fernet import Fernet
from django.conf import settings
from django.contrib import auth
from django.db import IntegrityError, transaction
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.middleware.csrf import CSRF_TOKEN_LENGTH
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.models import Person
from accounts.sessions import SessionStore
from core.refusals import Refusal
from core.tokens import digest, hash_with
from web.errors import DATABASE_UNAVAILABLE, error_response, unavailable_response
from web.membership.requirements import what_is_lacking
from web.middleware import session_key_of
from web.models import Submission
from web.views import is_in_place

_FORM_TYPES = ("application/x-www-form-urlencoded", "multipart/form-data")
_FOR_PROGRAMS = ("/api/", "/identity/o/api/", "/claude-code/", "/slack/")
_WAIT_SECONDS = 20  # for the first request to finish
_AT_WORK = timedelta(minutes=2)  # after which the first request's process is taken to have died
_LIFE = timedelta(seconds=settings.SESSION_COOKIE_AGE)
_REDIRECT_LIFE = timedelta(minutes=10)  # a browser reloads the page that a redirect led to, not the form


@dataclass(frozen=True)
class _Sent:
    digest: str
    rendering: str
    cipher: Fernet


def _identify(request: HttpRequest) -> _Sent | None:
    if request.method != "POST" or request.content_type not in _FORM_TYPES or request.path.startswith(_FOR_PROGRAMS):
        return None
    token = request.POST.get("csrfmiddlewaretoken", "")
    # A script that sends the cookie's own value sends it every time. So does a form that stays on its page: those
    # carry a `key`, or set a state, and may rightly be sent again unchanged.
    if len(token) != CSRF_TOKEN_LENGTH or is_in_place(request):
        return None
    secret = json.dumps([token, request.COOKIES.get(settings.CSRF_COOKIE_NAME), session_key_of(request.COOKIES)])
    content = [request.get_full_path(), sorted(request.POST.lists()), _digests_of_files(request)]
    key = base64.urlsafe_b64encode(bytes.fromhex(hash_with(secret, "answer", content)))
    return _Sent(hash_with(secret, "submission", content), digest(secret), Fernet(key))


def _digests_of_files(request: HttpRequest) -> list[str]:
    digests = []
    for _name, uploads in request.FILES.lists():
        for upload in uploads:
            digests += [hashlib.sha256(chunk).hexdigest() for chunk in upload.chunks()]
            upload.seek(0)
    return digests


class RepeatsMiddleware:
    """Outside the session's and the messages' middleware, so that an answer is kept with its cookies."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        sent = _identify(request)
        if sent is None:
            return self.get_response(request)
        try:
            if first := _claim_or_wait(sent):
                return first if _may_see(request, first) else self.get_response(request)
        except Refusal as refusal:
            return error_response(request.path, refusal)
        except DATABASE_UNAVAILABLE:
            return unavailable_response(request.path)
        response = self.get_response(request)
        with contextlib.suppress(*DATABASE_UNAVAILABLE):  # what was done must still be shown
            if isinstance(response, HttpResponse) and _was_carried_out(response) and not _only_reads(request):
                _keep(sent, response)
            else:
                Submission.objects.filter(digest=sent.digest).delete()
        return response


def _claim_or_wait(sent: _Sent) -> HttpResponse | None:
    """The first answer, or None if this request is the one to act."""
    Submission.objects.filter(expires_at__lt=timezone.now()).delete()
    give_up_at = time.monotonic() + _WAIT_SECONDS
    while time.monotonic() < give_up_at:
        earlier = Submission.objects.filter(digest=sent.digest).first()
        if earlier is None:
            with contextlib.suppress(IntegrityError), transaction.atomic():
                expires_at = timezone.now() + _LIFE
                Submission.objects.create(digest=sent.digest, rendering=sent.rendering, expires_at=expires_at)
                return None
        elif earlier.answer is not None:
            return _open(sent, bytes(earlier.answer))
        elif earlier.expires_at - _LIFE + _AT_WORK < timezone.now():
            # It may have acted before it died, so it must not act again.
            message = _(
                "The server stopped while doing this, so it may have been done. "
                "Open the page again to see, and send it from there if it was not."
            )
            raise Refusal("conflict", message)
        time.sleep(0.05)
    raise Refusal("unavailable", _("You sent this already, and it is still being done. Reload in a minute."))


def _was_carried_out(response: HttpResponse) -> bool:
    """What was refused is tried afresh. Django admin and allauth show a refused form with the status 200."""
    context = getattr(response, "context_data", None) or {}
    return response.status_code < 400 and not (context.get("errors") or getattr(context.get("form"), "errors", None))


def _only_reads(request: HttpRequest) -> bool:
    """Checking the record: a reload must check it again, and not repeat that it was intact."""
    return bool(request.resolver_match and request.resolver_match.url_name == "audit")


def _may_see(request: HttpRequest, first: HttpResponse) -> bool:
    """A page, or a redirect that takes a code to an app, is only for someone who is still signed in."""
    if first.get("Location", "").startswith("/"):
        return True
    request.session = SessionStore(session_key_of(request.COOKIES))
    person = auth.get_user(request)
    return isinstance(person, Person) and not what_is_lacking(request, person)


@transaction.atomic
def _keep(sent: _Sent, response: HttpResponse) -> None:
    cookies = [cookie.OutputString() for cookie in response.cookies.values()]
    plain = json.dumps([response.status_code, dict(response.headers), cookies]).encode() + b"\n" + response.content
    life = _REDIRECT_LIFE if response.has_header("Location") else _LIFE
    # On, off and on again from one page is three acts, so only a page's last submission can be repeated.
    Submission.objects.filter(rendering=sent.rendering, answer__isnull=False).delete()
    Submission.objects.filter(digest=sent.digest).update(
        answer=sent.cipher.encrypt(zlib.compress(plain)), expires_at=timezone.now() + life
    )


def _open(sent: _Sent, answer: bytes) -> HttpResponse:
    head, content = zlib.decompress(sent.cipher.decrypt(answer)).split(b"\n", 1)
    status, headers, cookies = json.loads(head)
    response = HttpResponse(content, status=status, headers=headers)
    for cookie in cookies:
        response.cookies.load(cookie)
    return response
