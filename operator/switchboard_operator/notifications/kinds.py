"""Every kind of message. The names are stored in the outbox's rows."""

from collections.abc import Callable

from outbox.kinds import register
from switchboard_operator.emails import letters
from switchboard_operator.notifications import mail, push
from switchboard_operator.notifications.slack import posting as slack
from switchboard_operator.notifications.webhooks import audit, events, sending, wakes
from switchboard_operator.notifications.webhooks.subscriptions import end_lapsed_subscriptions
from switchboard_operator.partners import checking, closing, direct
from switchboard_operator.partners import events as partner_events
from switchboard_operator.partners import sending as partner_sending
from switchboard_operator.services import sending as services

# These queue the messages that are derived from other rows. The worker calls them each time it looks at the outbox.
COLLECTORS: list[Callable[[], None]] = [
    checking.queue_due_checks,
    end_lapsed_subscriptions,
    wakes.collect_wakes,
    audit.collect_audit_events,
    services.collect_conversations,
]

register(events.KIND, sending.WEBHOOK)
register(services.KIND, services.SERVICE)
register("push", push.PUSH)
register("reminder", mail.REMINDER)
register("invitation", mail.INVITATION)
register("email_link", letters.LINK)
register("email_changed", letters.NOTICE)
register("slack", slack.POST)
register("slack_unlinked", slack.UNLINKED)
register(closing.KIND, checking.REQUEST)
register(partner_events.KIND, partner_sending.EVENTS)

partner_events.queued.connect(direct.send_soon)
