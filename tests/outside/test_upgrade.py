"""A database that a release filled reads, verifies and works after the upgrade, and after `rotate_key`."""

import itertools
from contextlib import ExitStack

import pytest

from tests.support.notifications import MailServer
from tests.support.releases import FIRST_RELEASE, RELEASES, Installation, unpack
from tests.support.upgrade_stories import STORIES

OWNERS_LISTS = ["apps/", "agents/", "prompts/", "calls/", "contacts/", "blocks/", "projects/"]
ADMINS_LISTS = ["audit/agents/", "audit/lines/"]
PAGES = ["/", "/calls/", "/agents/", "/apps/", "/contacts/", "/projects/", "/settings/"]
ADMINS_PAGES = ["/audit/lines/", "/audit/lines.csv", "/audit/calls/", "/audit/events/", "/admin/"]


class World:
    """Maya and Noor are colleagues, Omar is a contact of both, and Priya is a stranger to all."""

    def __init__(self, site, mail, slack, closing):
        self.site, self.mail, self.slack, self.closing = site, mail, slack, closing
        self.chats, self._numbers = [], itertools.count(1)
        self.maya, self.omar, self.priya = self.admins = [site.person(name) for name in ("Maya", "Omar", "Priya")]
        self.noor = self.maya.colleague("Noor")
        self.people = [*self.admins, self.noor]
        self.maya.befriend(self.omar), self.noor.befriend(self.omar)

    def name(self):
        return f"name-{next(self._numbers)}"

    def agent(self, owner):
        self.chats.append(owner.agent(self.name(), purpose="Outlives an upgrade"))
        return self.chats[-1]

    def read_everything(self):
        """Through the API, and through the tools that hand nothing over."""
        read = {}
        for owner in self.people:
            own = read[owner.name] = {"me/": owner.get("me/")}
            own |= {route: owner.all(route) for route in OWNERS_LISTS + ADMINS_LISTS * (owner in self.admins)}
            own |= {call["id"]: owner.all(f"calls/{call['id']}/lines/") for call in own["calls/"]}
            own |= {each["name"]: owner.get(f"projects/{each['name']}/") for each in own["projects/"]}
        for chat in self.chats:
            read[chat.name] = {"whoami": chat.whoami(), "calls": chat.find_call()}
        return read

    def events(self):
        return [event for admin in self.admins for event in admin.all("audit/events/")]

    def verify(self):
        assert "intact" in self.site.command("verify_record")
        assert "The record is intact" in self.maya.pages.submit("/audit/").text

    def open_pages(self):
        calls = [f"{where}/calls/{call['id']}/" for call in self.maya.all("calls/") for where in ("", "/audit")]
        for path in PAGES + ADMINS_PAGES + calls:
            response = self.maya.pages.get(path)
            assert (response.status_code, response.url.path) == (200, path)


def differences(old, new, where=""):
    """A reply may have gained fields."""
    if isinstance(old, dict) and isinstance(new, dict):
        if "present" in new and "present" not in old:  # a call's `parties` now keeps those who left it
            new = new | {"parties": [party for party in new["parties"] if party in old["parties"]]}
        for key in old.keys() - {"answers", "open_tasks"}:  # presence runs out, and ended calls' tasks are now listed
            yield from differences(old[key], new.get(key, "(missing)"), f"{where} {key}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(*pair, f"{where} {index}")
    elif old != new:
        yield f"{where}: {old!r} became {new!r}"


@pytest.mark.parametrize("release", RELEASES)
def test_a_releases_data_outlives_the_upgrade(storage, release, slack, tmp_path, subtests):
    mail = MailServer()
    settings = {
        "EMAIL_URL": f"smtp://127.0.0.1:{mail.port}",
        "SWITCHBOARD_PUSH_HOSTS": "127.0.0.1",
        "SWITCHBOARD_RATE_LIMITS": "off",
        "SWITCHBOARD_PRIVATE_HOSTS": "127.0.0.1",
        "SWITCHBOARD_SLACK_API_URL": slack.api_url,
    }
    with (
        Installation(tmp_path, program=unpack(release, tmp_path), **storage, **settings) as site,
        ExitStack() as closing,
    ):

        def upgrade():
            site.use(), mail.start(), closing.callback(mail.controller.stop)

        def rotate_key():
            old = (site.data / "secret_key").read_text()
            site.command("rotate_key")
            assert (site.data / "secret_key").read_text() != old

        world = World(site, mail, slack, closing)
        changes = [upgrade, rotate_key] if release == FIRST_RELEASE else [upgrade]
        tellings = {change: [story(world) for story in STORIES[release]] for change in changes}
        for telling in itertools.chain(*tellings.values()):
            next(telling)

        for change, waiting in tellings.items():
            before, events = world.read_everything(), world.events()
            site.stop(), change(), site.up()

            changed = list(differences(before, world.read_everything()))
            assert not changed, "\n".join(changed)
            kept = world.events()
            assert all(any(not any(differences(old, new)) for new in kept) for old in events)
            world.verify(), world.open_pages()
            for telling in waiting:
                with subtests.test(f"{telling.__name__}, after {change.__name__}"):
                    assert list(telling) == []
            world.verify()

        assert "Traceback" not in site.output and "restored" not in site.output
