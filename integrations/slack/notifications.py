"""Keeps each Slack message in step with its prompts, and takes clicks on its buttons.

A queued message only says "look at this post again". The outbox sends to a person one thing at a time, so a prompt that
closes while its post is on the way is looked at again once the post's `ts` is stored.
"""

from collections.abc import Iterable
from datetime import timedelta
from functools import partial

from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext as _

from agents.models import Agent
from core.id_lists import listed
from core.languages import speaking
from core.refusals import Refusal
from core.secrets import decrypt
from core.sizes import Json
from core.tokens import digest
from integrations.prompts import notice_about
from integrations.slack import blocks
from integrations.slack.client import post_message, update_message
from integrations.slack.models import SlackApp, SlackLink, SlackPost
from outbox.attempts import MESSAGE_LIFE
from outbox.kinds import Kind, Send
from outbox.models import Message, id_in
from outbox.queue import enqueue, forget
from switchboard_operator.decisions import decide
from switchboard_operator.models import Prompt, PromptState
from switchboard_operator.prompts import access_prompt

_BURST = timedelta(minutes=10)  # a later prompt gets a new message, which notifies as an update does not


def queue_opened(prompts: list[Prompt]) -> None:
    links = SlackLink.objects.filter(person_id__in={prompt.owner_id for prompt in prompts}).select_related("app")
    for link in links:
        topics: dict[str, list[Prompt]] = {}
        for prompt in prompts:
            if prompt.owner_id == link.person_id:
                topics.setdefault(_topic_of(prompt), []).append(prompt)
        _queue_refresh([_post_for(link, topic, alike) for topic, alike in topics.items()])


def queue_closed(prompt_ids: list[int], owner_ids: set[int]) -> None:
    posts = SlackPost.objects.filter(prompts__in=listed(prompt_ids))
    _queue_refresh(posts.select_related("link__app").distinct())


def queue_waiting(app: SlackApp) -> None:
    """For a new token: what Slack refused under the old one is sent now, if it still waits."""
    posts = SlackPost.objects.filter(link__app=app, prompts__state=PromptState.OPEN)
    _queue_refresh(posts.select_related("link__app").distinct())


def _topic_of(prompt: Prompt) -> str:
    """A button must decide exactly what its message showed, so such a message is never shared."""
    return prompt.public_id if prompt.kind in blocks.BUTTONS else f"{prompt.kind}:{prompt.agent_id}:{prompt.asker_id}"


def _post_for(link: SlackLink, topic: str, prompts: list[Prompt]) -> SlackPost:
    recent = link.posts.filter(topic=topic, created_at__gt=timezone.now() - _BURST, prompts__state=PromptState.OPEN)
    post = recent.last() or link.posts.create(topic=topic)
    post.prompts.add(*prompts)
    return post


def _queue_refresh(posts: Iterable[SlackPost]) -> None:
    messages = (
        Message(
            organisation_id=post.link.app.organisation_id,
            kind="slack",
            destination=post.link.destination,
            subject=f"slack_post:{post.id}",
            data={"to": post.link.user_name[:60]},
        )
        for post in posts
    )
    enqueue(*messages)


def _content_of(post: SlackPost) -> Json | None:
    """None if it all ended before Slack was told."""
    prompts = post.prompts.select_related("owner", "agent", "asker__owner__organisation", "ring").order_by("id")
    with speaking(post.link.person.language):
        if waiting := list(prompts.filter(state=PromptState.OPEN)[:2]):
            return blocks.while_open(waiting[0], has_more=len(waiting) > 1)
        if not post.ts:
            return None
        closed = list(prompts[:2])
        return blocks.once_closed(closed[0], had_more=len(closed) > 1) if closed else blocks.once_deleted()


def _compose(messages: list[Message]) -> Send | None:
    post = SlackPost.objects.filter(id=id_in(messages[0].subject)).select_related("link__app", "link__person").first()
    content = _content_of(post) if post else None
    if not post or not content or (shown := digest(repr(content))) == post.shown:
        return None
    token, user_id = decrypt(post.link.app.encrypted_token), post.link.user_id

    def send() -> dict[str, str]:
        if post.ts:
            channel, ts = update_message(token, post.channel, post.ts, content)
        else:
            channel, ts = post_message(token, user_id, content)
        return {"channel": channel, "ts": ts, "shown": shown}

    return send


def _remember(messages: list[Message], sent: dict[str, str]) -> None:
    SlackPost.objects.filter(id=id_in(messages[0].subject)).update(**sent)


def retire_posts(link: SlackLink) -> None:
    """For a link that is ending: its waiting messages lose their buttons, which would no longer work.

    So do those whose prompt has just closed, since the update that was queued for them goes with the link.
    """
    queued = Message.objects.filter(destination=link.destination, kind="slack").values_list("subject", flat=True)
    outdated = listed([id_in(subject) for subject in queued])
    forget(link.destination)
    waiting = link.posts.filter(Q(prompts__state=PromptState.OPEN) | Q(id__in=outdated)).exclude(ts="").distinct()
    messages = (
        Message(
            organisation_id=link.app.organisation_id,
            kind="slack_unlinked",
            destination=link.destination,
            data={"app": link.app_id, "channel": post.channel, "ts": post.ts, "language": link.person.language},
        )
        for post in waiting
    )
    enqueue(*messages)


def _compose_unlinked(messages: list[Message]) -> Send | None:
    data = messages[0].data
    app = SlackApp.objects.filter(id=data["app"]).first()
    if app is None:
        return None
    with speaking(data["language"]):
        content = blocks.once_unlinked()
    return partial(update_message, decrypt(app.encrypted_token), data["channel"], data["ts"], content)


def queue_notice(agent: Agent, sentence: str) -> None:
    links = SlackLink.objects.filter(person_id=agent.owner_id)
    enqueue(*(notice_about(agent, sentence, kind="slack_notice", destination=link.destination) for link in links))


def _compose_notice(messages: list[Message]) -> Send | None:
    if (link := SlackLink.objects.filter(id=id_in(messages[0].destination)).first()) is None:
        return None
    title, url = messages[0].data["title"], messages[0].data["url"]
    with speaking(link.person.language):
        content = blocks.message(title, blocks.section(title), blocks.link_to(url))
    return partial(post_message, decrypt(link.app.encrypted_token), link.user_id, content)


def delete_old_posts() -> None:
    """Those that can no longer change."""
    before = timezone.now() - MESSAGE_LIFE
    old = SlackPost.objects.filter(created_at__lt=before)
    old.exclude(prompts__state=PromptState.OPEN).exclude(prompts__closed_at__gt=before).delete()


def decide_by_click(*, app: SlackApp, team_id: str, user_id: str, prompt_id: str, decision: str) -> None:
    """For a request that Slack signed.

    The prompt must have been posted under this very link. So a click that was refused cannot be replayed once its
    sender is linked, and one that was accepted finds its prompt decided.
    """
    link = app.links.filter(user_id=user_id, person__is_active=True).first() if team_id == app.team_id else None
    prompt = access_prompt(link.person, prompt_id) if link else None
    has_button = prompt and decision in blocks.BUTTONS.get(prompt.kind, ())
    if not (prompt and has_button and prompt.slack_posts.filter(link=link).exists()):
        raise Refusal("not_found", _("No such prompt. Your Inbox lists the open ones."))
    decide(prompt=prompt, decision=decision)


KIND = Kind(_compose, on_sent=_remember, label=lambda message: f"@{message.data['to']}")
NOTICE = Kind(_compose_notice)
UNLINKED_KIND = Kind(_compose_unlinked)
