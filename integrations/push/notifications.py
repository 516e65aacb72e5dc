"""A person's browsers, and the pushes that go to them."""

import base64
from functools import partial

from cryptography.hazmat.primitives.asymmetric import ec
from django.conf import settings
from django.db import transaction
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from accounts.credentials import BROWSERS_SIGN_OUT, Credential
from accounts.models import Person
from agents.models import Agent
from core.languages import speaking
from core.refusals import Refusal, invalid
from integrations.prompts import links_by_headline, message_about, notice_about, still_open, title_for
from integrations.push.client import is_push_service, send_push
from integrations.push.models import PushSubscription
from outbox.failures import Failure
from outbox.kinds import Kind, Send
from outbox.models import Message, id_in
from outbox.queue import enqueue, forget
from switchboard_operator.models import Prompt

_MOST_BROWSERS = 10


def _decoded(text: str) -> bytes:
    return base64.urlsafe_b64decode(text + "==")


def subscribe(*, person: Person, endpoint: str, p256dh: str, auth: str) -> None:
    if len(endpoint) > 2000 or not is_push_service(endpoint):
        raise invalid(
            "endpoint",
            _("is not at a known push service. Whoever runs the server can add one (SWITCHBOARD_PUSH_HOSTS)."),
        )
    try:
        ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), _decoded(p256dh))
        usable = len(_decoded(auth)) == 16 and (p256dh + auth).isprintable() and len(p256dh + auth) < 120
    except ValueError:
        usable = False
    if not usable:
        raise invalid("keys", _("are not a browser's push keys. Turn notifications off and on again."))
    if person.push_subscriptions.exclude(endpoint=endpoint).count() >= _MOST_BROWSERS:
        message = _("%(count)d browsers get your notifications already. Turn them all off first.")
        raise Refusal("too_many", message % {"count": _MOST_BROWSERS})
    PushSubscription.objects.update_or_create(
        endpoint=endpoint, defaults={"person": person, "p256dh": p256dh, "auth": auth}
    )


@transaction.atomic(savepoint=False)
def unsubscribe_all(person: Person, by: object = None) -> bool:
    """False if there was none."""
    forget(*(browser.destination for browser in person.push_subscriptions.all()))
    return bool(person.push_subscriptions.all().delete()[0])


def queue_opened(prompts: list[Prompt]) -> None:
    for browser in PushSubscription.objects.filter(person_id__in={prompt.owner_id for prompt in prompts}):
        theirs = [prompt for prompt in prompts if prompt.owner_id == browser.person_id]
        enqueue(*(message_about(prompt, kind="push", destination=browser.destination) for prompt in theirs))


def _compose(messages: list[Message]) -> Send | None:
    browser = PushSubscription.objects.filter(id=id_in(messages[0].destination)).first()
    # Someone else may have signed in on that browser since.
    prompts = [each for each in still_open(messages) if browser and each.owner_id == browser.person_id]
    if not browser or not prompts:
        return None
    with speaking(prompts[0].owner.language):
        links = list(links_by_headline(prompts).values())
        url = links[0] if len(links) == 1 else f"{settings.SITE_URL}/"
        content = {"title": title_for(prompts), "body": _("Open your Inbox to decide."), "url": url}
    return partial(send_push, browser.endpoint, {"p256dh": browser.p256dh, "auth": browser.auth}, content)


def queue_notice(agent: Agent, sentence: str) -> None:
    browsers = agent.owner.push_subscriptions.all()
    enqueue(*(notice_about(agent, sentence, kind="push_notice", destination=each.destination) for each in browsers))


def _compose_notice(messages: list[Message]) -> Send | None:
    if browser := PushSubscription.objects.filter(id=id_in(messages[0].destination)).first():
        keys = {"p256dh": browser.p256dh, "auth": browser.auth}
        return partial(send_push, browser.endpoint, keys, messages[0].data | {"body": ""})
    return None


def _forget_if_gone(messages: list[Message], failure: Failure) -> None:
    if failure.gone:
        PushSubscription.objects.filter(id=id_in(messages[0].destination)).delete()


KIND = Kind(_compose, together=200, on_failed=_forget_if_gone, label=lambda message: "push")


NOTICE = Kind(_compose_notice, on_failed=_forget_if_gone, label=lambda message: "push")
CREDENTIAL = Credential(gettext_lazy("browser notifications"), [PushSubscription], BROWSERS_SIGN_OUT, unsubscribe_all)
