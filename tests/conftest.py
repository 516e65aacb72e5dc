import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest import mock

import pytest
import time_machine
from django.core.cache import cache
from django.db import connection
from django.db.models.signals import post_migrate
from playwright.sync_api import expect, sync_playwright

from config.tasks import sweep
from core.inspection import kingfisher
from tests.support.a2a_services import ScriptedService
from tests.support.browsing import Tabs
from tests.support.in_process import InProcess, eventually
from tests.support.name_server import NameServer
from tests.support.notifications import MailServer, PushService
from tests.support.peers import Peer
from tests.support.processes import Server, migrated_sqlite, missing
from tests.support.providers import running_provider
from tests.support.slack import Slack
from tests.support.swb import SwbMachine

Server.defaults = {"DJANGO_SETTINGS_MODULE": "tests.support.server_settings"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "_database" in item.fixturenames:
            item.add_marker("in_process")


@pytest.fixture(scope="session", autouse=True)
def _rules_compiled():
    """On a new, busy machine this takes longer than a line may wait. Servers then load the rules from the cache."""
    kingfisher.warm()
    eventually(kingfisher.is_warm, 300)


@pytest.fixture(scope="session")
def django_db_keepdb(django_db_modify_db_settings):
    """On SQLite, pytest-django finds a database that is migrated already."""
    if connection.vendor == "sqlite":
        Path(connection.settings_dict["TEST"]["NAME"]).write_bytes(migrated_sqlite())
    return connection.vendor == "sqlite"


def delete_all_rows(operations, style, tables, **options):
    """PostgreSQL's TRUNCATE makes new files for every table and index, which takes longer than most tests."""
    statements = [f"DELETE FROM {operations.quote_name(table)}" for table in tables]
    return ["; ".join(statements)] if connection.vendor == "postgresql" else statements


@pytest.fixture(scope="session")
def _database(django_db_setup, django_db_blocker):
    # Nothing uses Django's permissions, and making them again after each test's flush is slow.
    post_migrate.disconnect(dispatch_uid="django.contrib.auth.management.create_permissions")
    with mock.patch.object(type(connection.ops), "sql_flush", delete_all_rows):
        yield
    if connection.vendor == "postgresql":  # the application's threads keep connections, which would block the drop
        with django_db_blocker.unblock(), connection.cursor() as cursor:
            cursor.execute(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
                "WHERE datname = current_database() AND pid <> pg_backend_pid()"
            )


@pytest.fixture
def site(_database, transactional_db):
    cache.clear()
    return InProcess()


class Clock:
    def __init__(self, traveller):
        self.traveller = traveller

    def skip(self, **time):
        """Time passes, and no worker runs."""
        self.traveller.shift(timedelta(**time))

    def pass_(self, **time):

        self.skip(**time)
        sweep()


@pytest.fixture
def clock(site):
    with time_machine.travel(datetime.now(UTC)) as traveller:
        yield Clock(traveller)


# Maya and Noor work at Acme. Omar and Priya are strangers to them and to each other.


@pytest.fixture
def maya(site):
    return site.person("Maya Lindqvist", organisation="Acme")


@pytest.fixture
def noor(maya):
    return maya.colleague("Noor Haddad")


@pytest.fixture
def omar(site):
    return site.person("Omar Diallo", organisation="Borealis")


@pytest.fixture
def priya(site):
    return site.person("Priya Raman", organisation="Cobalt")


@pytest.fixture
def caller(maya):
    return maya.agent("planner", purpose="Plans releases")


@pytest.fixture
def peer(noor):
    return noor.agent("tester", purpose="Tests releases")


@pytest.fixture
def callee(omar):
    return omar.agent("builder", purpose="Builds the API")


@pytest.fixture
def third(priya):
    return priya.agent("designer", purpose="Draws screens")


@pytest.fixture
def call(caller, callee):
    """Open, and each hears the other."""
    return caller.calls(callee)


@pytest.fixture
def reviewed(caller, callee):
    """Open, and the callee's owner reviews each line."""
    return caller.calls(callee, "allow")


@pytest.fixture
def group(caller, callee, third, call):
    """The designer hears both and is heard by the planner. The builder's owner has not been asked about it."""
    caller.calls(third, call_id=call)
    callee.check()
    return call


@pytest.fixture
def slack(settings):
    with Slack() as stand_in:
        settings.SLACK_API_URL = stand_in.api_url
        yield stand_in


@pytest.fixture
def scripted_service(settings):
    settings.PRIVATE_HOSTS = ["127.0.0.1"]
    with ScriptedService() as service:
        yield service


@pytest.fixture(scope="module")
def oidc():
    with running_provider() as provider:
        yield provider


@pytest.fixture
def name_server(settings):
    with NameServer() as ours:
        settings.DNS_RESOLVER, settings.DNS_RESOLVER_IS_ON = ours.server_address, True
        yield ours


@pytest.fixture
def server(tmp_path):
    with Server(tmp_path) as server:
        yield server


@pytest.fixture(scope="module")
def browser():
    """By module: while Playwright runs, its event loop bars this thread from Django's ORM."""
    with sync_playwright() as playwright:
        names = ["chromium-headless-shell", "chromium", "chromium-browser"]  # the first needs half the processor time
        program = next(filter(None, map(shutil.which, names)), None)
        if not program and not any(Path(playwright.chromium.executable_path).parents[2].glob("chromium*")):
            missing("Chromium")
        expect.set_options(timeout=20_000)
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def tabs(browser):
    tabs = Tabs(browser)
    yield tabs
    tabs.close()
    assert tabs.errors == []


@pytest.fixture
def auditor(maya):
    return maya.colleague("Ada", "auditor")


@pytest.fixture
def mail(settings):
    server = MailServer()
    settings.EMAIL_BACKEND, settings.EMAIL_IS_SET_UP = "django.core.mail.backends.smtp.EmailBackend", True
    settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", server.port
    yield server
    if server.controller:
        server.controller.stop()


@pytest.fixture
def zebra(site, settings, maya):
    settings.PRIVATE_HOSTS = ["127.0.0.1"]
    with Peer(site, "zebra234") as peer:
        yield peer.pair(maya)


@pytest.fixture
def push(settings):
    settings.PUSH_HOSTS = ["127.0.0.1"]
    service = PushService()
    yield service
    service.close()


@pytest.fixture
def machine(tmp_path):
    made = []

    def new(**options):
        made.append(SwbMachine(tmp_path / f"machine-{len(made)}", **options))
        return made[-1]

    yield new
    for each in made:
        each.close()
