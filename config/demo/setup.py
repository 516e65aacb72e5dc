"""The demo's people, and its sign-in link. Only `serve --demo` uses these URLs."""

import asyncio
import secrets
import threading

from django.conf import settings
from django.contrib.auth import login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path

from accounts.models import Person
from accounts.people import found_organisation
from agents.installations import add_app, mcp_url
from config import urls
from config.demo.script import perform
from switchboard_operator.contacts import accept_contact_link

_KEY = secrets.token_urlsafe(16)
_VISITOR = "you@example.com"
_signed_in = threading.Event()


def sign_in(request: HttpRequest) -> HttpResponse:
    login(request, Person.objects.get(email=_VISITOR))
    _signed_in.set()
    return redirect("inbox")


urlpatterns = [path(f"demo/{_KEY}/", sign_in), *urls.urlpatterns]


def set_stage() -> str:
    """Returns the sign-in link. The script starts when it is opened."""
    cast = [
        (_VISITOR, "You", "Your organisation (demo)"),
        ("borealis@example.com", "Scripted owner", "Borealis Labs (sample)"),
        ("cobalt@example.com", "Scripted owner", "Cobalt Studio (sample)"),
    ]
    people = [
        found_organisation(name=organisation, founder=Person(email=email, name=name, hid_checklist=True))
        for email, name, organisation in cast
    ]
    accept_contact_link(person=people[0], inviter=people[1])
    app_urls = [mcp_url(add_app(owner=person, name="Demo script", product="other")[1]) for person in people]

    def play() -> None:
        _signed_in.wait()
        asyncio.run(perform(*app_urls))

    settings.ROOT_URLCONF, settings.IS_DEMO = __name__, True
    threading.Thread(target=play, name="demo", daemon=True).start()
    return f"{settings.SITE_URL}/demo/{_KEY}/"
