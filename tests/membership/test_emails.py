"""Verifying and changing an address, and the limits on what a sign-up can send to strangers."""

import re

import pytest
from django.apps import apps

from accounts.models import MailCount, Organisation, Person
from config.tasks import clean_up, send_messages
from core.refusals import Refusal
from membership.emails import verification as verifying
from tests.support.domains import prove
from tests.support.doors import PASSWORD, Owner, Pages

ADA, SPAM = "ada@ada.example", "Claim your prize at prize.example"
INVITE, CHANGE, VERIFY = "/admin/accounts/invitation/add/", "/settings/email/change/", "/settings/email/verify/"
NEW = {"password1": "another good password", "password2": "another good password"}


@pytest.fixture
def post(site, settings, mailoutbox):
    """Gives the emails that have gone since it was last called."""
    settings.EMAIL_IS_SET_UP = True

    def collect():
        send_messages()
        sent, mailoutbox[:] = list(mailoutbox), []
        return sent

    return collect


def link_in(mail):
    (link,) = re.findall(r"http\S+", mail.body)
    return link


def sign_up(site, email=ADA, name="Ada", pages=None):
    pages = pages or Pages(site)
    assert pages.submit("/accounts/signup/", name=name, email=email, password1=PASSWORD).url.path == "/"
    token = re.search(r"sbp_\w+", pages.submit("/settings/tokens/", name="Tests").text)[0]
    owner = Owner(site, name, email, pages.get("/api/v1/me/").json()["organisation"]["code"], token)
    owner._browser = pages
    return owner


def is_verified(owner):
    return owner.get("me/")["email_verified"]


def invite(admin, emails):
    """The preview, and the page with the links."""
    preview = admin.pages.submit(INVITE, addresses="\n".join(emails), role="member")
    return preview.text, admin.pages.submit(INVITE, addresses="\n".join(emails), role="member", send=" ".join(emails))


def ask_to_change(owner, email):
    owner.pages.submit("/accounts/reauthenticate/", password=PASSWORD)
    return owner.pages.submit(CHANGE, email=email)


def reset_page(site, post, email):
    visitor = Pages(site)
    visitor.submit("/accounts/password/reset/", email=email)
    return visitor, visitor.get(link_in(post()[-1]))


def test_a_sign_up_calls_at_once_and_invites_once_it_has_verified(site, post, omar, callee):
    ada = sign_up(site)
    link = link_in(*post())
    ada.agent("first").calls(callee)
    assert not is_verified(ada) and is_verified(omar) and "Email not verified" in ada.pages.text("/settings/")
    assert "Verify your email address before" in invite(ada, ["tom@example.com"])[1].text and post() == []
    stored = str([list(model._base_manager.values()) for model in apps.get_models()])
    assert link.split("/")[-2] not in stored

    assert Pages(site).submit(link).url.path == "/accounts/login/" and omar.pages.submit(link).status_code == 404
    assert "Confirm" in ada.pages.text(link) and not is_verified(ada)
    assert f"{ADA} is verified" in ada.pages.submit(link).text and is_verified(ada)
    assert ada.pages.get(link).status_code == 404 and "verified already" in ada.pages.submit(VERIFY).text

    invite(ada, ["tom@example.com"])
    browser = Pages(site)
    assert "<bdi>Ada</bdi> invited you" in browser.text(link_in(*post()))
    tom = sign_up(site, "tom@example.com", "Tom", browser)
    assert tom.code == ada.code and not is_verified(tom)  # Ada saw that link too


def test_links_are_limited_and_expire(site, post, clock):
    ada = sign_up(site)
    answers = [(post(), ada.pages.submit(VERIFY).text) for _ in range(5)]
    assert "try again in 24 hours" in answers[-1][1] and post() == []
    (link,) = {link_in(*mails) for mails, _page in answers}
    assert "Too many links" in ask_to_change(ada, "other@example.com").text

    for number in range(7):
        sign_up(site, f"ada+{number}@ada.example")
    assert len(post()) == 5  # ten to one mailbox

    clock.skip(days=3, minutes=1), clean_up()
    assert ada.pages.submit(link).status_code == 404 and not MailCount.objects.exists()
    ada.pages.submit(VERIFY), ada.pages.submit(link_in(*post()))
    assert is_verified(ada)


def test_an_address_changes_once_the_new_one_confirms_and_the_old_one_is_told(site, post, maya, omar):
    reset_page(site, post, maya.email)  # which gives allauth a copy of the address
    assert maya.pages.submit(CHANGE, email=ADA).url.path == "/accounts/reauthenticate/" and post() == []
    assert "your address already" in ask_to_change(maya, maya.email.upper()).text
    assert "A link is on its way" in ask_to_change(maya, omar.email).text
    to_taken = link_in(*post())
    assert "already has an account" in maya.pages.submit(to_taken).text and post() == []

    ask_to_change(maya, ADA.upper())
    (mail,) = post()
    assert mail.to == [ADA] and maya.get("me/")["email"] == maya.email and maya.pages.get(to_taken).status_code == 404
    assert f"You now sign in as {ADA}" in maya.pages.submit(link_in(mail)).text

    (notice,) = post()
    assert notice.to == [maya.email] and ADA not in notice.body and maya.get("me/")["email"] == ADA
    Pages(site).sign_in(ADA), Pages(site).submit("/accounts/password/reset/", email=maya.email)
    assert "do not match" in Pages(site).submit("/accounts/login/", login=maya.email, password=PASSWORD).text
    assert post() == [] and f"which was {maya.email}" in maya.pages.text("/audit/events/")


def test_nobody_changes_an_address_that_single_sign_on_requires(post, maya):
    ask_to_change(maya, ADA)
    token = link_in(*post()).split("/")[-2]
    Organisation.objects.update(require_sso=True)
    person = Person.objects.get()

    with pytest.raises(Refusal, match="requires single sign-on"):
        verifying.confirm_address(person=person, token=token)
    with pytest.raises(Refusal, match="requires single sign-on"):
        verifying.ask_to_change(person=person, email=ADA, network="")


def test_a_reset_verifies_and_ends_a_change_that_was_asked_for(site, post):
    ada = sign_up(site)
    post(), ask_to_change(ada, "thief@example.com")
    change = link_in(*post())
    visitor, page = reset_page(site, post, ADA)

    visitor.submit(page.url.path, **NEW)

    visitor.submit("/accounts/login/", login=ADA, password=NEW["password1"])
    assert visitor.get("/api/v1/me/").json()["email_verified"] and visitor.submit(change).status_code == 404


def test_the_owner_of_an_address_takes_it_back_from_a_squatter(site, post, maya):
    squatter = sign_up(site, name="Squatter")
    post()
    visitor, page = reset_page(site, post, ADA)
    Pages(site).submit(page.url.path, free="1")  # without the link
    assert "free my address" in page.text and squatter.get("me/")["email"] == ADA

    assert "Your address is free" in visitor.submit(page.url.path, free="1").text

    assert sign_up(site).code != squatter.code and not is_verified(squatter)
    assert "has taken it back" in squatter.pages.text("/settings/")
    post()
    visitor, page = reset_page(site, post, maya.email)
    assert "free my address" not in page.text and visitor.submit(page.url.path, free="1").status_code == 409


def test_without_mail_nothing_is_held_back_and_such_accounts_keep_their_rights(site, settings, mailoutbox):
    ada = sign_up(site)
    chat, page = ada.agent("first"), ada.pages.text("/settings/")
    assert "Email not verified" in page and "Change email" not in page and ada.pages.get(CHANGE).status_code == 409
    assert "pass each link on yourself" in invite(ada, ["tom@example.com"])[1].text

    settings.EMAIL_IS_SET_UP = True  # she is now like an account from an earlier release
    for number in range(11):
        chat.place_call(to=f"nobody-{number}@zzzzzzzz.switchboard")
    invite(ada, ["tom@example.com"]), send_messages()
    assert [mail.to for mail in mailoutbox] == [["tom@example.com"]]


def test_invitation_mail_is_limited_and_the_links_still_work(site, post, maya, omar, clock, name_server):
    emails = [f"person{number}@example.com" for number in range(53)]
    preview, sent = invite(maya, emails)
    assert all("50 invitation emails a day, so 3 links are not" in page for page in (preview, sent.text))
    assert sorted(mail.to[0] for mail in post()) == sorted(emails[:50])
    assert site.http.get(re.findall(r"http\S+/join/\w+/", sent.text)[0]).status_code == 302
    invite(maya, ["late@example.com"]), invite(omar, ["other@example.com"])
    assert [mail.to for mail in post()] == [["other@example.com"]]

    prove(maya, name_server)
    repeats = [(invite(maya, [f"late+{number}@example.com"])[1].text, len(post())) for number in range(3)]
    assert [count for _page, count in repeats] == [1, 1, 0] and "has reached its limit" in repeats[-1][0]

    clock.skip(days=8)
    assert "Each link is being emailed" in invite(omar, emails)[1].text


def test_no_mail_to_an_unproved_address_carries_what_a_user_typed(site, post, clock):
    ada = sign_up(site, "ada+prize.example@ada.example", SPAM)
    (verification,) = post()
    ada.agent("claim-your-prize").ask_user(question=SPAM)
    clock.skip(minutes=3)
    (reminder,) = post()
    ada.pages.submit(link_in(verification)), invite(ada, ["tom@example.com"])
    Pages(site).submit("/accounts/password/reset/", email=ada.email), ask_to_change(ada, "prize@prize.example")
    others = post()
    ada.pages.submit(link_in(next(mail for mail in others if mail.to == ["prize@prize.example"])))

    mails = [verification, reminder, *others, *post()]
    assert len(mails) == 6 and not any("prize" in (mail.subject + mail.body + mail.from_email) for mail in mails)


def test_an_unverified_sign_up_rings_few_strangers_whether_or_not_they_exist(
    site, post, settings, omar, callee, priya, third
):
    ada = sign_up(site)
    chat, own = ada.agent("first"), ada.agent("second")
    ada.befriend(priya)
    for number in range(10):
        chat.place_call(to=f"nobody-{number}@zzzzzzzz.switchboard")

    real, unreal = (chat.refused("place_call", to=f"{name}@{omar.code}.switchboard") for name in ("builder", "nobody"))
    assert real["code"] == unreal["code"] == "rate_limited" and real["retry_after"] > 80_000 and omar.prompts() == []
    assert re.sub(r"\d", "", real["message"]) == re.sub(r"\d", "", unreal["message"])
    chat.ring(own), chat.ring(third), own.place_call(to="nobody-0@zzzzzzzz.switchboard")

    settings.RATE_LIMITS = False
    chat.ring(callee)
    settings.RATE_LIMITS = True
    ada.pages.submit(link_in(*post()))
    assert chat.place_call(to="one-more@zzzzzzzz.switchboard")["status"] == "ringing"
