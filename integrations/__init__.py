"""Notification channels, which tell people and their programs what needs them. None sends what anyone said.

To add a channel, make a folder like `push/`, the smallest whole one:

- `models.py` has its receivers. Each has a `destination`, such as "push:12", which names it in the outbox.
- `client.py` makes the network call through `outbox.http`, and raises `Failure`. It uses no database.
- `notifications.py` has `queue_opened(prompts)`, which queues a `prompts.message_about` for each receiver, and a
  `KIND`, which words the messages when they are due. Add `queue_closed` only if the receiver must hear of that too.
- `queue_notice(agent, sentence)` and its `NOTICE` kind say that an Agent is down, or back.
- A `CREDENTIAL` ends a person's receivers when their access ends.

Connect those in `config/features.py`, and import the models in `config/models.py`. The pages on which people set the
channel up go in `web/integrations/`. The outbox does the retries, and keeps the log of attempts.
"""
