"""Making an Agent, knowing it by its token, and giving it a new one."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.events import Actor, ServerAdmin, record_act, record_event
from accounts.models import Organisation, Person, person_topic
from accounts.people import check_still_signed_in
from agents.installations import add_app, agents_known_to, end_app, mcp_url
from agents.lookups import existing_binding
from agents.models import Agent, App, Binding, Product, Selection
from agents.names import free_name, slug_of
from core import limits
from core.hooks import Hook
from core.hub import hub
from core.inspection import check_label
from core.refusals import Refusal, unavailable
from core.saving import save_fields
from core.text import check_text
from core.tokens import Prefix, digest, new_token

agent_created: Hook[[Agent]] = Hook()


@dataclass(frozen=True)
class Reconnection:
    token: str
    sentence: str
    url: str


def agents_of(owner: Person) -> QuerySet[Agent]:
    return owner.agents.filter(retired_at=None).select_related("owner__organisation").order_by("name")


def access_agent(owner: Person, name: str) -> Agent:
    agent = agents_of(owner).filter(name=name).first()
    if agent is None:
        raise Refusal("not_found", _("You have no Agent of that name. Agents lists yours."))
    return agent


def lock_agents(agent_ids: Iterable[int]) -> list[Agent]:
    """In id order, and without the key lock that would clash with inserting rows that refer to them."""
    locking = Agent.objects.select_for_update(no_key=True, of=["self"]).filter(id__in=agent_ids)
    return list(locking.select_related("owner__organisation").order_by("id"))


def lock_agent(agent: Agent) -> Agent:
    return Agent.objects.select_for_update(no_key=True).get(id=agent.id)


def check_not_suspended(agent: Agent) -> None:
    if agent.suspended_at:
        raise Refusal(
            "suspended", _("An admin has suspended this Agent. Tell your owner, who can ask them to lift it.")
        )


@transaction.atomic
def create_agent(*, app: App, name: str, purpose: str, token: str) -> Agent:
    agent = add_agent(owner=app.owner, name=name, purpose=purpose, token=token, product=app.product)
    bind(agent, app, "agent.created")
    return agent


def add_agent(*, owner: Person, name: str, purpose: str, token: str, product: str = Product.OTHER) -> Agent:
    """In the same transaction, the caller binds it to its first App, which records its creation."""
    check_text("name", name, most=limits.LABEL)
    check_label("purpose", purpose, owner.organisation.patterns)
    # Names are chosen and Agents counted by one transaction at a time.
    organisation = Organisation.objects.select_for_update(no_key=True).get(id=owner.organisation_id)
    if not Person.objects.filter(id=owner.id, is_active=True).exists():
        raise unavailable()  # off-boarded this instant; the retry is told so
    if agents_of(owner).count() >= limits.AGENTS_PER_OWNER:
        message = _("Your owner has %(most)d Agents, the limit. They can retire one under Agents.")
        raise Refusal("too_many", message % {"most": limits.AGENTS_PER_OWNER})
    product = "agent" if product == Product.OTHER else product
    name = free_name(organisation, slug_of(name) or slug_of(f"{slug_of(owner.name)[:27]} {product}"))
    agent = Agent.objects.create(
        owner=owner,
        organisation=organisation,
        name=name,
        address=f"{name}@{organisation.host}",
        purpose=purpose.strip(),
        token_digest=digest(token),
    )
    agent_created(agent)
    return agent


def find_binding(app: App, token: str) -> Binding | None:
    """None alike for a made-up token, a dead one and someone else's. An App's first use of the token is recorded."""
    if binding := existing_binding(app, token):
        return binding
    agent = find_agent_by_token(app, token)
    return bind(agent, app, "agent.app_changed") if agent else None


def find_agent_by_token(app: App, token: str) -> Agent | None:
    """Like `find_binding`, but read-only."""
    return Agent.objects.filter(token_digest=digest(token), owner_id=app.owner_id).first()


@transaction.atomic
def bind(agent: Agent, app: App, event: str, *, actor: str = "") -> Binding:
    defaults = {"offered_until": timezone.now() - limits.WORKING}
    agent = lock_agent(agent)
    binding, created = Binding.objects.get_or_create(agent=agent, app=app, defaults=defaults)
    if created:
        if agent.bindings.count() > 1:
            save_fields(agent, has_several_apps=True)
        record_event(
            organisation_id=agent.organisation_id,
            actor=actor or agent.address,
            kind=event,
            subject=agent.address,
            facts={"agent": agent.id, "owner": agent.owner_id},
            app=app.name,
            product=str(app.product),
        )
        hub.announce(person_topic(agent.owner_id))
    binding.agent, binding.app = agent, app
    return binding


def make_fresh(bindings: QuerySet[Binding]) -> None:
    bindings.update(cursor=None, last_selection=Selection.WAITING, offered_until=timezone.now() - limits.WORKING)


def replace_token(agent: Agent, *, by: Actor, token: str | None) -> None:
    """Ends the locked Agent's token, with its parked polls and its per-Agent URL."""
    hub.announce(agent.topic, person_topic(agent.owner_id))
    save_fields(agent, token_digest=digest(token) if token else None, listen_polled_at=None, monitor_polled_at=None)
    make_fresh(agent.bindings.all())
    agent.bindings.update(token_in_url=False)
    for app in agent.url_apps.filter(revoked_at=None):
        end_app(app=app, by=by)


@transaction.atomic
def note_token_in_url(binding: Binding) -> None:
    lock_agent(binding.agent)
    save_fields(binding, token_in_url=True)


def agents_in_url_of(app: App) -> QuerySet[Agent]:
    """Those whose present token is part of a URL of this App, which Switchboard made or its owner put together."""
    in_url = Q(url_apps=app, url_apps__revoked_at=None) | Q(bindings__app=app, bindings__token_in_url=True)
    return agents_of(app.owner).filter(in_url).distinct()


@transaction.atomic
def revoke_app(*, app: App, by: Actor) -> bool:
    """The Agent tokens in its URL end too, since they leak with it. False if it was revoked already."""
    lock_agents([agent.id for agent in agents_in_url_of(app)])
    agents = list(agents_in_url_of(app))  # less any that was reconnected meanwhile
    if not end_app(app=app, by=by):
        return False
    for agent in agents:
        replace_token(agent, by=by, token=None)
    return True


def add_url_app(agent: Agent, *, takes_agent_token: bool) -> tuple[App, str]:
    name, product = _("URL for %(name)s") % {"name": agent.name}, Product.OTHER
    return add_app(owner=agent.owner, name=name, product=product, made_for=agent, takes_agent_token=takes_agent_token)


def has_bearer_token(agent: Agent) -> bool:
    """Whether its token opens MCP alone. A chat's never does, since it sits in that chat's transcript."""
    return agent.url_apps.filter(takes_agent_token=True).exists()


@transaction.atomic
def reconnect(*, agent: Agent, bearer_token: str = "") -> Reconnection:
    """With `bearer_token`, that is its new token, and opens MCP alone."""
    owner, agent = agent.owner, lock_agent(agent)
    if agent.retired_at:
        raise Refusal("not_found", _("This Agent has been retired. Connect a chat as a new Agent."))
    token = bearer_token or new_token(Prefix.AGENT)
    replace_token(agent, by=agent.owner, token=token)
    app_token = add_url_app(agent, takes_agent_token=bool(bearer_token) or has_bearer_token(agent))[1]
    record_act(agent.owner, "agent.reconnected", agent.address)
    check_still_signed_in(owner)
    sentence = _("Use Switchboard and connect this chat with token %(token)s") % {"token": token}
    return Reconnection(token, sentence, mcp_url(app_token, token))


@transaction.atomic
def revoke_and_reconnect(*, app: App) -> dict[str, Reconnection]:
    """For a lost computer, whose chats hold their Agents' tokens."""
    agents = list(lock_agents([agent.id for agent in agents_known_to(app)]))
    end_app(app=app, by=app.owner)
    return {agent.name: reconnect(agent=agent) for agent in agents}


@transaction.atomic
def sign_out(*, agent: Agent) -> None:
    """An Agent ends its own token. Its owner can give it another."""
    replace_token(lock_agent(agent), by=ServerAdmin(agent.organisation_id), token=None)
    record_event(
        organisation_id=agent.organisation_id, actor=agent.address, kind="agent.signed_out", subject=agent.address
    )
