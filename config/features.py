"""Where features are connected to the layers below them. Every process imports this at its start.

A feature has up to four things to connect:
- listeners of hooks, such as `prompts_opened`, which run inside the transaction that causes the event;
- kinds of outbox message, whose names are stored in the outbox's rows;
- collectors, which queue messages that are derived from other rows, each time the worker looks at the outbox;
- the `Transport` of a party that is elsewhere.

`integrations/__init__.py` says what to write for a new notification channel.
"""

from collections.abc import Callable

from agents.identity import agent_created
from agents.models import AgentKind
from calls.hosts import presence_changed
from calls.transports import TRANSPORTS
from federation.guests.transport import GuestTransport
from federation.partners import health, immediate_send
from federation.partners import outbound as partners
from federation.partners.transport import PartnerTransport, events_queued
from federation.services import outbound as services
from federation.services.conversations import ServiceTransport
from integrations.mail import digest as mail_digest
from integrations.mail import notifications as mail
from integrations.push import notifications as push
from integrations.slack import links as slack_links
from integrations.slack import notifications as slack
from integrations.webhooks import audit, endpoints, subscriptions, wakes
from integrations.webhooks import notifications as webhooks
from membership.credentials import access_ending
from membership.emails import verification
from membership.invitations import sending as invitations
from outbox.kinds import register
from privacy.export import exporting
from privacy.leaving.people import person_erased
from switchboard_operator.calls.hang_ups import call_left
from switchboard_operator.prompts import prompts_closed, prompts_opened

COLLECTORS: list[Callable[[], None]] = []

# Push
register("push", push.KIND)
register("push_notice", push.NOTICE)
prompts_opened.connect(push.queue_opened)
presence_changed.connect(push.queue_notice)

# Mail
register("reminder", mail.KIND)
register("digest", mail_digest.KIND)
register("mail_notice", mail.NOTICE)
prompts_opened.connect(mail.queue_opened)
presence_changed.connect(mail.queue_notice)
person_erased.connect(mail.forget_reminders)

# Webhooks
register("webhook", webhooks.KIND)
COLLECTORS += [subscriptions.end_lapsed_subscriptions, wakes.collect_wakes, audit.collect_audit_events]
prompts_opened.connect(webhooks.queue_opened)
prompts_closed.connect(webhooks.queue_closed)
call_left.connect(webhooks.queue_call_ended)
agent_created.connect(wakes.cover_new_agent)
exporting.connect(endpoints.add_to_export)

# Slack
register("slack", slack.KIND)
register("slack_unlinked", slack.UNLINKED_KIND)
register("slack_notice", slack.NOTICE)
presence_changed.connect(slack.queue_notice)
prompts_opened.connect(slack.queue_opened)
prompts_closed.connect(slack.queue_closed)
exporting.connect(slack_links.add_to_export)

# What a person sets up in an integration, and which ends with their access
INTEGRATION_CREDENTIALS = [push.CREDENTIAL, slack_links.CREDENTIAL, endpoints.CREDENTIAL]
for credential in INTEGRATION_CREDENTIALS:
    access_ending.connect(credential.end_if_due)

# Guests
TRANSPORTS[AgentKind.GUEST] = GuestTransport()

# Services
TRANSPORTS[AgentKind.SERVICE] = ServiceTransport()
register("service", services.KIND)
COLLECTORS += [services.collect_conversations]

# Partners
TRANSPORTS[AgentKind.REMOTE] = PartnerTransport()
register("partner", health.KIND)
register("partner_events", partners.KIND)
COLLECTORS += [health.queue_due_checks]
events_queued.connect(immediate_send.send_after_commit)

# Membership
register("invitation", invitations.INVITATION)
register("email_link", verification.LINK)
register("email_changed", verification.NOTICE)
