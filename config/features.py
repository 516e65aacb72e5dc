"""Every kind of message. The names are stored in the outbox's rows."""

from collections.abc import Callable

from federation.partners import abandoned_calls as closing
from federation.partners import checks as checking
from federation.partners import direct
from federation.partners import events as partner_events
from federation.partners import outbound as partner_sending
from federation.services import outbound as services
from integrations.mail import reminders as mail
from integrations.mail.reminders import forget_reminders
from integrations.push import notifications as push
from integrations.push import personal_data as push_data
from integrations.slack import personal_data as slack_data
from integrations.slack import posts as slack
from integrations.webhooks import audit, wakes
from integrations.webhooks import delivery as sending
from integrations.webhooks import personal_data as webhook_data
from integrations.webhooks.subscriptions import end_lapsed_subscriptions
from membership.credentials import access_ending
from membership.emails import address_emails as letters
from membership.invitations import sending as invitations
from outbox.kinds import register
from privacy.export.contents import exporting
from privacy.leaving.people import person_erased

# These queue the messages that are derived from other rows. The worker calls them each time it looks at the outbox.
COLLECTORS: list[Callable[[], None]] = [
    checking.queue_due_checks,
    end_lapsed_subscriptions,
    wakes.collect_wakes,
    audit.collect_audit_events,
    services.collect_conversations,
]

register("webhook", sending.WEBHOOK)
register(services.KIND, services.SERVICE)
register("push", push.PUSH)
register("reminder", mail.REMINDER)
register("invitation", invitations.INVITATION)
register("email_link", letters.LINK)
register("email_changed", letters.NOTICE)
register("slack", slack.POST)
register("slack_unlinked", slack.UNLINKED)
register(closing.KIND, checking.REQUEST)
register(partner_events.KIND, partner_sending.EVENTS)

partner_events.queued.connect(direct.send_soon)


# What integrations hold about people: credentials to end, tables to export, and queued messages to forget.
INTEGRATION_CREDENTIALS = [push_data.CREDENTIAL, slack_data.CREDENTIAL, webhook_data.CREDENTIAL]
for credential in INTEGRATION_CREDENTIALS:
    access_ending.connect(credential.end_if_due)
exporting.connect(slack_data.add_to_export)
exporting.connect(webhook_data.add_to_export)
person_erased.connect(forget_reminders)
