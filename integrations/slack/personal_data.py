"""What Slack holds about people: the link that ends with their access, and its part of an export."""

from django.utils.translation import gettext_lazy as _

from accounts.credentials import ALL_ACCESS_ENDS, Credential
from accounts.models import Organisation
from calls.export_rows import Rows, rows_of
from core.sizes import Json
from integrations.slack.links import end_link
from integrations.slack.models import SlackApp, SlackLink, SlackLinkRequest

CREDENTIAL = Credential(
    _("the Slack link"), [SlackLink, SlackLinkRequest], ALL_ACCESS_ENDS, lambda person, by: end_link(person)
)


def add_to_export(organisation: Organisation, policy: Json, tables: dict[str, Rows]) -> None:
    policy["slack"] = SlackApp.objects.filter(organisation=organisation).values("team_id", "team_name").first()
    links = SlackLink.objects.filter(person__organisation=organisation)
    tables["slack-users"] = rows_of(links, "user_id", "user_name", email="person__email")
