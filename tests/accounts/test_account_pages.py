"""Signing in and up, passwords and two-factor, as someone meets them."""

import re
import time
from html import unescape
from unittest import mock

import pytest
from allauth.mfa.totp.internal.auth import format_hotp_value, hotp_value
from django.core.management import CommandError
from django.test.signals import template_rendered
from django.urls import get_resolver

from accounts.models import Person
from tests.support.admin import invite
from tests.support.doors import PASSWORD, Pages
from tests.support.oauth import Flow

NEW = {"password1": "another horse battery", "password2": "another horse battery"}


def security_events(owner):
    return [event["text"] for event in owner.all("audit/events/?topic=security")][::-1]


def turn_on_two_factor(owner):
    """Gives the page that follows."""
    owner.pages.submit("/accounts/reauthenticate/", password=PASSWORD)
    secret = re.search(r'value="([A-Z2-7]{32})"', owner.pages.text("/accounts/2fa/totp/activate/"))[1]
    code = format_hotp_value(hotp_value(secret, int(time.time()) // 30))
    return owner.pages.submit("/accounts/2fa/totp/activate/", code=f"{code[:3]} {code[3:]}").text


def test_every_account_page_that_can_be_reached_is_our_own(site, maya, settings):
    def routes(patterns, prefix):
        for each in patterns:
            route = prefix + re.sub(r"\(\?P<.*?\)", "1", str(each.pattern)).strip("^$")
            yield from routes(each.url_patterns, route) if hasattr(each, "url_patterns") else [route]

    def note(template, **_):
        rendered.add(template.origin.name)

    def open_all(pages):
        return {pages.get(route, follow_redirects=False).status_code for route in every_route}

    settings.EMAIL_IS_SET_UP, rendered = True, set()
    every_route = list(routes(get_resolver("allauth.urls").url_patterns, "/accounts/"))
    template_rendered.connect(note)
    statuses = open_all(Pages(site)) | open_all(maya.pages)
    turn_on_two_factor(maya)
    halfway = Pages(site)
    halfway.submit("/accounts/login/", login=maya.email, password=PASSWORD)
    statuses |= open_all(maya.pages) | {halfway.get("/accounts/2fa/authenticate/").status_code}

    assert statuses <= {200, 302, 404} and any(name.endswith("mfa/authenticate.html") for name in rendered)
    assert [name for name in rendered if "/allauth/templates/" in name and not name.endswith("download.txt")] == []


@pytest.mark.parametrize("end_tokens", [False, True])
def test_the_password_page_says_what_ends_and_offers_to_end_the_rest(maya, end_tokens):
    auditor, page = maya.colleague("Ada", "auditor"), maya.pages.text("/accounts/password/change/")
    assert "every AI app that signed in" in page and "Also end all my Apps, tokens" in page

    ticked = {"end_tokens": "on"} if end_tokens else {}
    done = maya.pages.submit("/accounts/password/change/", oldpassword=PASSWORD, **NEW, **ticked)

    assert done.url.path == "/settings/" and ("no longer work" if end_tokens else "still work") in done.text
    assert maya.request("GET", "me/").status_code == (401 if end_tokens else 200)
    assert security_events(auditor)[-1] == "Maya Lindqvist changed their password."


def test_a_reset_ends_at_sign_in_and_its_used_link_offers_a_new_one(site, maya, settings, mailoutbox):
    settings.EMAIL_IS_SET_UP, visitor, auditor = True, Pages(site), maya.colleague("Ada", "auditor")
    asked = visitor.submit("/accounts/password/reset/", email=maya.email.upper()).text
    link = re.search(r"/accounts/password/reset/key/\S+", mailoutbox[0].body)[0]

    done = visitor.submit(visitor.get(link).url.path, **NEW).text

    assert mailoutbox[0].subject == "Switchboard: Reset your password" and "contact us" not in asked
    assert 'href="/accounts/login/">Sign in' in done and "These no longer work" in done
    assert "Ask for a new link" in visitor.text(link)
    assert visitor.submit("/accounts/login/", login=maya.email, password=NEW["password1"]).url.path == "/"
    assert security_events(auditor)[-1] == "Maya Lindqvist reset their password with a link sent by email."


def test_recovery_codes_are_explained_offered_at_sign_in_and_on_the_record(site, maya):
    shown, visitor = turn_on_two_factor(maya), Pages(site)
    codes = re.findall(r"\b\d{8}\b", shown)
    assert "If you lose your phone" in shown and len(codes) == 10
    assert maya.pages.get("/accounts/2fa/totp/activate/").url.path == "/accounts/2fa/recovery-codes/"

    assert "Enter a recovery code" in visitor.submit("/accounts/login/", login=maya.email, password=PASSWORD).text
    assert "9 recovery codes left" in visitor.submit("/accounts/2fa/authenticate/", code=codes[0]).text
    assert codes[1] not in maya.pages.submit("/accounts/2fa/recovery-codes/generate/").text
    for _ in range(2):
        assert "Two-factor is off" in maya.pages.submit("/accounts/2fa/totp/deactivate/").text

    acts = ["turned two-factor on", "used a recovery code", "replaced their recovery codes", "turned two-factor off"]
    assert security_events(maya)[1:] == [f"Maya Lindqvist {act}." for act in acts]


def test_changepassword_minds_no_case_and_can_turn_two_factor_off(site, maya):
    turn_on_two_factor(maya)
    with mock.patch("getpass.getpass", return_value=PASSWORD):
        site.command("changepassword", maya.email.upper())
        assert Pages(site).submit("/accounts/login/", login=maya.email, password=PASSWORD).url.path != "/"
        site.command("changepassword", maya.email, "--two-factor-off")
    with pytest.raises(CommandError, match="No account has the email"):
        site.command("changepassword", "nobody@example.com")

    Pages(site).sign_in(maya.email)
    assert security_events(maya.colleague("Ada", "auditor"))[-3:-1] == [
        "Whoever runs this server set a new password for Maya Lindqvist.",
        "Whoever runs this server turned two-factor off for Maya Lindqvist.",
    ]


def test_an_apps_sign_in_says_why_and_consent_lets_one_switch_account(site, maya, omar):
    flow = Flow(maya)
    back = unescape(re.search('name="next" value="(.*?)"', flow.ask().text)[1])
    flow.pages.http.follow_redirects = True

    sign_in = flow.pages.submit("/accounts/logout/", next=back).text
    sign_up = flow.pages.text(unescape(re.search(r'href="(/accounts/signup/.*?)"', sign_in)[1]))
    flow.pages.submit("/accounts/login/", login=omar.email, password=PASSWORD, next=back)
    flow.pages.http.follow_redirects = False

    assert all("Your AI app sent you here" in page for page in (sign_in, sign_up))
    assert "Your AI app sent you here" not in Pages(site).text("/accounts/login/")
    assert "code" in flow.consent() and (len(maya.all("apps/")), len(omar.all("apps/"))) == (0, 1)


def test_an_office_behind_one_address_signs_up_with_a_slip_each(site):
    for number in range(22):
        visitor, fields = Pages(site), {"name": "Tom", "email": f"tom{number}@example.com"}
        assert visitor.submit("/accounts/signup/", **fields, password1="short").status_code == 200
        assert visitor.submit("/accounts/signup/", **fields, password1=PASSWORD).url.path == "/"


def test_an_invitee_who_has_another_account_is_told_what_to_do(site, maya, omar):
    (taken,), (free,) = invite(maya, "tom@example.com"), invite(maya, "omar@example.com")
    Pages(site).submit("/accounts/signup/", name="Tom", email="tom@example.com", password1=PASSWORD)

    assert "to invite another address of yours" in Pages(site).get(taken).text
    assert "Sign out and join" in omar.pages.get(free).text
    assert "You are joining Acme" in omar.pages.submit("/accounts/logout/", next=free).text
    omar.pages.submit("/accounts/signup/", name="Omar", password1=PASSWORD)
    assert Person.objects.get(email="omar@example.com").organisation.name == "Acme"
