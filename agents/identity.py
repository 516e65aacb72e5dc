"""Making an Agent, knowing it by its token, and giving it a new one."""

from dataclasses import dataclass

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from accounts.events import record_act, record_event
from accounts.models import Organisation, Person, person_topic
from agents.installations import add_app, agents_known_to, live_apps, mcp_url, revoke_app
from agents.models import Agent, App, Binding, Product, Selection
from agents.names import free_name, slug_of
from core import limits
from core.hub import hub
from core.inspection import check_label
from core.refusals import Refusal, unavailable
from core.rows import first, prepared, update
from core.text import check_text
from core.tokens import Prefix, digest, new_token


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
        raise Refusal("not_found", "You have no Agent of that name. Agents lists yours.")
    return agent


@prepared
def lock_agents(agent_ids: list[int]) -> QuerySet[Agent]:
    """In id order, and without the key lock that would clash with inserting rows that refer to them."""
    locking = Agent.objects.select_for_update(no_key=True, of=["self"]).filter(id__in=agent_ids)
    return locking.select_related("owner__organisation").order_by("id")


@prepared
def _lock_agent(agent_id: int) -> QuerySet[Agent]:
    return Agent.objects.select_for_update(no_key=True).filter(id=agent_id)


def lock_agent(agent: Agent) -> Agent:
    return _lock_agent(agent.id)[0]


def check_not_suspended(agent: Agent) -> None:
    if agent.suspended_at:
        raise Refusal("suspended", "An admin has suspended this Agent. Tell your owner, who can ask them to lift it.")


@transaction.atomic
def create_agent(*, app: App, name: str, purpose: str, token: str) -> Agent:
    check_text("name", name, most=limits.LABEL)
    check_label("purpose", purpose)
    owner = app.owner
    # Names are chosen and Agents counted by one transaction at a time.
    organisation = Organisation.objects.select_for_update(no_key=True).get(id=owner.organisation_id)
    if agents_of(owner).count() >= limits.AGENTS_PER_OWNER:
        message = f"Your owner has {limits.AGENTS_PER_OWNER} Agents, the limit. They can retire one under Agents."
        raise Refusal("too_many", message)
    product = "agent" if app.product == Product.OTHER else app.product
    name = free_name(organisation, slug_of(name) or slug_of(f"{slug_of(owner.name)[:27]} {product}"))
    agent = Agent.objects.create(
        owner=owner,
        organisation=organisation,
        name=name,
        address=f"{name}@{organisation.host}",
        purpose=purpose.strip(),
        token_digest=digest(token),
    )
    _bind(agent, app, "agent.created")
    return agent


@prepared
def _bindings(token_digest: str, app_id: int) -> QuerySet[Binding]:
    return Binding.objects.filter(agent__token_digest=token_digest, app_id=app_id).select_related("agent")


def find_binding(app: App, token: str) -> Binding | None:
    """None alike for a made-up token, a dead one and someone else's."""
    token_digest = digest(token)
    if binding := first(_bindings(token_digest, app.id)):
        binding.app = app
        return binding
    agent = Agent.objects.filter(token_digest=token_digest, owner_id=app.owner_id).first()
    return _bind(agent, app, "agent.app_changed") if agent else None


@prepared
def _bindings_by_tokens(app_digest: str, agent_digest: str) -> QuerySet[Binding]:
    live = Binding.objects.filter(app__revoked_at=None, app__owner__is_active=True).select_related("agent", "app")
    return live.filter(app__token_digest=app_digest, agent__token_digest=agent_digest)


def binding_with_tokens(app_token: str, agent_token: str) -> Binding | None:
    return first(_bindings_by_tokens(digest(app_token), digest(agent_token)))


@prepared
def _lock_binding(binding_id: int, agent_digest: str) -> QuerySet[Binding]:
    # The Agent first, as everywhere. Locking the binding too makes PostgreSQL read it afresh after any wait.
    locking = Binding.objects.select_for_update(no_key=True, of=["agent", "self"]).select_related("agent")
    return locking.filter(id=binding_id, agent__token_digest=agent_digest, agent__suspended_at=None)


@prepared
def _live_app(binding_id: int) -> QuerySet[App]:
    return live_apps().filter(bindings__id=binding_id).only("id")


def lock_live_binding(binding_id: int, agent_digest: str) -> Binding | None:
    """None after a Reconnect, a revocation or a suspension. Off-boarding is the first two."""
    locked = _lock_binding.ahead(binding_id, agent_digest)
    # A statement of its own: a join would see the App as it was before any wait for the lock.
    return first(locked()) if _live_app(binding_id) else None


def lock_binding(binding: Binding) -> Binding:
    current = lock_live_binding(binding.id, binding.agent.token_digest or "")
    if current is None:
        raise unavailable()  # the retry is told what came between
    return current


def names_agent(app: App, token: str) -> Agent | None:
    """Like `find_binding`, but leaves no trace."""
    return Agent.objects.filter(token_digest=digest(token), owner_id=app.owner_id).first()


@transaction.atomic
def _bind(agent: Agent, app: App, event: str) -> Binding:
    defaults = {"offered_until": timezone.now() - limits.WORKING}
    agent = lock_agent(agent)
    binding, created = Binding.objects.get_or_create(agent=agent, app=app, defaults=defaults)
    if created:
        if agent.bindings.count() > 1:
            update(agent, has_several_apps=True)
        record_event(
            organisation_id=agent.organisation_id,
            actor=agent.address,
            kind=event,
            subject=agent.address,
            app=app.name,
            product=str(app.product),
        )
        hub.announce(person_topic(agent.owner_id))
    binding.agent, binding.app = agent, app
    return binding


def make_fresh(bindings: QuerySet[Binding]) -> None:
    bindings.update(cursor=None, last_selection=Selection.WAITING, offered_until=timezone.now() - limits.WORKING)


def replace_token(agent: Agent, *, by: Person, token: str | None) -> None:
    """Ends the locked Agent's token, with its parked polls and its per-Agent URL."""
    hub.announce(agent.topic, person_topic(agent.owner_id))
    update(agent, token_digest=digest(token) if token else None, listen_polled_at=None, monitor_polled_at=None)
    make_fresh(agent.bindings.all())
    for app in agent.url_apps.filter(revoked_at=None):
        revoke_app(app=app, by=by)


@transaction.atomic
def reconnect(*, agent: Agent) -> Reconnection:
    agent = lock_agent(agent)
    if agent.retired_at:
        raise Refusal("not_found", "This Agent has been retired. Connect a chat as a new Agent.")
    token = new_token(Prefix.AGENT)
    replace_token(agent, by=agent.owner, token=token)
    _, app_token = add_app(owner=agent.owner, name=f"URL for {agent.name}", product=Product.OTHER, made_for=agent)
    record_act(agent.owner, "agent.reconnected", agent.address)
    return Reconnection(token, f"Use Switchboard and connect this chat with token {token}", mcp_url(app_token, token))


@transaction.atomic
def revoke_and_reconnect(*, app: App) -> dict[str, Reconnection]:
    """For a leaked URL, whose Agent token would still start a Monitor after a plain Revoke."""
    agents = list(lock_agents([agent.id for agent in agents_known_to(app)]))
    revoke_app(app=app, by=app.owner)
    return {agent.name: reconnect(agent=agent) for agent in agents}
