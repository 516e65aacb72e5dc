"""Where features are connected to the layers below them. Every process imports this at its start.

A feature has up to four things to connect:
- listeners of hooks, such as `prompts_opened`, which run inside the transaction that causes the event;
- kinds of outbox message, whose names are stored in the outbox's rows;
- collectors, which queue messages that are derived from other rows, each time the worker looks at the outbox;
- the `Transport` of a party that is elsewhere.

A new notification channel is a folder in `integrations/`, and lines here like those of push.
"""

from collections.abc import Callable

from agents.identity import agent_created
from agents.models import AgentKind
from calls.transports import TRANSPORTS
from federation.guests.transport import GuestTransport
from federation.partners import abandoned_calls, checks
from federation.partners import immediate_send as direct
from federation.partners import outbound as partner_outbound
from federation.partners import transport as partner_events
from federation.services import outbound as services
from federation.services.conversations import ServiceTransport
from integrations.mail import notifications as mail
from integrations.push import notifications as push
from integrations.push import personal_data as push_data
from integrations.slack import notifications as slack
from integrations.slack import personal_data as slack_data
from integrations.webhooks import audit, subscriptions, wakes
from integrations.webhooks import events as webhook_events
from integrations.webhooks import notifications as delivery
from integrations.webhooks import personal_data as webhook_data
from membership.credentials import access_ending
from membership.emails import address_emails
from membership.invitations import sending as invitations
from outbox.kinds import register
from privacy.export.contents import exporting
from privacy.leaving.people import person_erased
from switchboard_operator.calls.hang_ups import call_left
from switchboard_operator.prompts import prompts_closed, prompts_opened

COLLECTORS: list[Callable[[], None]] = []

# Push
register("push", push.PUSH)
prompts_opened.connect(push.queue_pushes)

# Mail
register("reminder", mail.REMINDER)
prompts_opened.connect(mail.queue_reminders)
person_erased.connect(mail.forget_reminders)

# Webhooks
register("webhook", delivery.WEBHOOK)
COLLECTORS += [subscriptions.end_lapsed_subscriptions, wakes.collect_wakes, audit.collect_audit_events]
prompts_opened.connect(webhook_events.queue_prompts_opened)
prompts_closed.connect(webhook_events.queue_prompts_closed)
call_left.connect(webhook_events.queue_call_ended)
agent_created.connect(wakes.cover_new_agent)
exporting.connect(webhook_data.add_to_export)

# Slack
register("slack", slack.POST)
register("slack_unlinked", slack.UNLINKED)
prompts_opened.connect(slack.queue_posts)
prompts_closed.connect(lambda prompt_ids, owner_ids: slack.queue_updates(prompt_ids))
exporting.connect(slack_data.add_to_export)

# What a person sets up in an integration, and which ends with their access
INTEGRATION_CREDENTIALS = [push_data.CREDENTIAL, slack_data.CREDENTIAL, webhook_data.CREDENTIAL]
for credential in INTEGRATION_CREDENTIALS:
    access_ending.connect(credential.end_if_due)

# Guests
TRANSPORTS[AgentKind.GUEST] = GuestTransport()

# Services
TRANSPORTS[AgentKind.SERVICE] = ServiceTransport()
register(services.KIND, services.SERVICE)
COLLECTORS += [services.collect_conversations]

# Partners
TRANSPORTS[AgentKind.REMOTE] = partner_events.PartnerTransport()
register(abandoned_calls.KIND, checks.REQUEST)
register(partner_events.KIND, partner_outbound.EVENTS)
COLLECTORS += [checks.queue_due_checks]
partner_events.events_queued.connect(direct.send_after_commit)

# Membership
register("invitation", invitations.INVITATION)
register("email_link", address_emails.LINK)
register("email_changed", address_emails.NOTICE)
