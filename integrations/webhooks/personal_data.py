"""A person's webhooks end with their access, and are listed in an export."""

from django.utils.translation import gettext_lazy as _

from accounts.credentials import ALL_ACCESS_ENDS, Credential
from accounts.models import Organisation
from calls.export_rows import Rows, rows_of, with_hosts
from core.sizes import Json
from integrations.webhooks.endpoints import delete_all_webhooks
from integrations.webhooks.models import Subscription, Webhook

CREDENTIAL = Credential(
    _("webhooks"), [Webhook, Subscription], ALL_ACCESS_ENDS, lambda person, by: delete_all_webhooks(owner=person)
)


def add_to_export(organisation: Organisation, policy: Json, tables: dict[str, Rows]) -> None:
    webhooks = Webhook.objects.filter(owner__organisation=organisation)
    renamed = {"id": "public_id", "owner_email": "owner__email", "agent": "agent__address", "host": "url"}
    tables["webhooks"] = with_hosts(rows_of(webhooks, "events", "created_at", "disabled_at", **renamed))
