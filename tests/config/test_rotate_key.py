"""`rotate_key --all`: what ends, and what is carried over."""

import re
from urllib.parse import urlsplit

import pytest
from django.apps import apps
from django.db.models import TextField

from accounts.invitations import Invitee, create_invitations
from accounts.models import Person
from config.tasks import send_messages
from core.keys import LASTING_PURPOSES, keyring
from core.secrets import decrypt, encrypt
from membership.sign_in.models import Provider
from tests.support import a2a_services
from tests.support.doors import Pages
from tests.support.peers import Peer, settle
from tests.support.processes import ROOT
from tests.support.providers import by_password, code_for, enrol
from tests.support.webhooks import Service


@pytest.fixture
def renew(site, settings, monkeypatch):
    settings.PRIVATE_HOSTS, settings.SECRET_KEY = ["127.0.0.1"], settings.SECRET_KEY  # so that it is put back
    keyring.load()
    monkeypatch.setenv("SWITCHBOARD_SECRET_KEY", settings.SECRET_KEY)
    monkeypatch.setenv("SWITCHBOARD_NEW_SECRET_KEY", "made-up-new-key-" * 4)
    return lambda: site.command("rotate_key", "--all")


def test_every_key_is_new_and_the_record_verifies(site, renew, maya, caller, callee, call):
    said, attempt, pages = caller.say("One", key="first"), caller.app.attempt(), maya.pages
    invitees = [Invitee("ada@example.com", "member")]
    [invitation] = create_invitations(by=Person.objects.get(email=maya.email), invitees=invitees)
    link = urlsplit(invitation.url).path
    two_factor, was_open = enrol(pages), Pages(site).get(link).status_code
    before = {*map(keyring.key_for, LASTING_PURPOSES), *keyring.seal_keys().values()}

    printed = renew()

    assert not before & {*map(keyring.key_for, LASTING_PURPOSES), max(keyring.seal_keys().items())[1]}
    assert "Everyone is signed out" in printed and pages.get("/").url.path == "/accounts/login/"
    assert (was_open, Pages(site).get(link).status_code) == (200, 404)
    assert caller.app.call("connect", attempt=attempt, intent="new", name="later")["error"]["code"] == "not_found"
    assert caller.say("One", key="first")["id"] == said["id"]
    caller.say("Two")
    assert callee.hears() == ["One", "Two"] and "intact" in site.command("verify_record")
    signing_in = by_password(site, maya.email)
    assert signing_in.submit("/accounts/2fa/authenticate/", code=code_for(two_factor, 1)).url.path == "/"


def stored_secrets():
    fields = [each for model in apps.get_models() for each in model._meta.fields]
    columns = [(each.model, each.name) for each in fields if type(each) is TextField]
    return {
        (model.__name__, name): decrypt(value)
        for model, name in columns
        for value in model._base_manager.filter(**{f"{name}__startswith": "gAAAAA"}).values_list(name, flat=True)
    }


def test_stored_credentials_go_on_working(site, renew, slack, scripted_service, maya, caller):
    with Service() as service, Peer(site, "zebra234") as zebra:
        service.subscribe(maya, "call.ended"), zebra.pair(maya), slack.connect(maya)
        maya.api("POST", "services/", name="Booker", card_url=scripted_service.card_url, token=a2a_services.TOKEN)
        organisation = Person.objects.get(email=maya.email).organisation
        Provider.objects.create(organisation=organisation, secret=encrypt("its-secret"), discovered={})
        caller.place_call(to=zebra.address), settle()
        before = stored_secrets()

        renew()

        assert len(before) == 6 and stored_secrets().items() >= before.items()
        caller.place_call(to=f"other@{zebra.code}.switchboard"), settle(), service.test(), send_messages()
        assert [each["type"] for each in service.news()] == ["webhook.test"]
        assert [each["renew"] for each in zebra.heard if each["op"] == "credential"] == [True]
        first, second = (event["owner"]["id"] for each in zebra.heard for event in each.get("events", []))
        assert first == second  # so a block there still holds


def test_no_other_module_stores_a_secret():
    """One that begins to must add its column to `key_renewal`."""
    sources = [each for folder in ROOT.glob("[!.]*/") if folder.name != "tests" for each in folder.rglob("*.py")]
    encrypting = {each.stem for each in sources if re.search("from core.secrets import .*encrypt", each.read_text())}

    known = "credentials endpoints installation key_renewal pairing providers registration subscriptions two_factor"
    assert " ".join(sorted(encrypting)) == known
