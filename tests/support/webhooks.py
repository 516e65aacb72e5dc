"""A service that has a webhook, and verifies what it gets with the `standardwebhooks` library."""

import standardwebhooks

from tests.support.receivers import Receiver


class Service(Receiver):
    def subscribe(self, owner, *events, **fields):
        added = owner.api("POST", "webhooks/", url=self.url, events=list(events), **fields)
        self.owner, self.secret, self.route, self.seen = owner, added["secret"], f"webhooks/{added['id']}/", 0
        return self

    def news(self):
        """The bodies that have come since the last look."""
        new = self.received[self.seen :]
        self.seen += len(new)
        return [standardwebhooks.Webhook(self.secret).verify(each.body, each.headers) for each in new]

    def test(self):
        return self.owner.api("POST", f"{self.route}test/")["message_id"]

    @property
    def ids(self):
        return [each.headers["webhook-id"] for each in self.received]

    @property
    def status(self):
        return self.owner.get(self.route)["status"]

    @property
    def attempts(self):
        """The oldest first."""
        return [(each["outcome"], each["cause"]) for each in reversed(self.owner.all(f"{self.route}attempts/"))]
