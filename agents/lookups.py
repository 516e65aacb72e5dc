"""The queries with which every tool call finds out who is speaking."""

from django.db.models import F, QuerySet

from agents.models import App, Binding
from core.inspection import Patterns
from core.refusals import unavailable
from core.rows import first, prepared
from core.tokens import digest


def live_apps() -> QuerySet[App]:
    return App.objects.filter(revoked_at=None, owner__is_active=True)


@prepared
def _apps_by_token(token_digest: str) -> QuerySet[App]:
    return live_apps().filter(token_digest=token_digest).select_related("owner")


def app_with_token(token: str) -> App | None:
    return first(_apps_by_token(digest(token)))


@prepared
def _apps_by_agent_token(token_digest: str) -> QuerySet[App]:
    return live_apps().filter(made_for__token_digest=token_digest, takes_agent_token=True).select_related("owner")


def app_with_agent_token(token: str) -> App | None:
    return first(_apps_by_agent_token(digest(token)))


def _with_patterns() -> QuerySet[Binding]:
    return Binding.objects.annotate(patterns=F("agent__organisation__patterns"))


def patterns_for(found: Binding) -> Patterns:
    """Its organisation's. They come with a binding that was found here, which spares `talk` a query."""
    is_loaded = "patterns" in vars(found)
    patterns: Patterns = vars(found)["patterns"] if is_loaded else found.agent.organisation.patterns
    return patterns


@prepared
def _bindings(token_digest: str, app_id: int) -> QuerySet[Binding]:
    return _with_patterns().filter(agent__token_digest=token_digest, app_id=app_id).select_related("agent")


def existing_binding(app: App, token: str) -> Binding | None:
    if binding := first(_bindings(digest(token), app.id)):
        binding.app = app
    return binding


@prepared
def _bindings_by_tokens(app_digest: str, agent_digest: str) -> QuerySet[Binding]:
    live = _with_patterns().filter(app__revoked_at=None, app__owner__is_active=True).select_related("agent", "app")
    live = live.defer("created_at", "agent__created_at", "app__created_at")
    live = live.annotate(owner_language=F("app__owner__language"))  # one column of a row that is joined anyway
    return live.filter(app__token_digest=app_digest, agent__token_digest=agent_digest)


def binding_with_tokens(app_token: str, agent_token: str) -> Binding | None:
    return first(_bindings_by_tokens(digest(app_token), digest(agent_token)))


def owner_language(found: Binding) -> str | None:
    """For what `binding_with_tokens` found, with no query."""
    language: str | None = vars(found)["owner_language"]
    return language


@prepared
def _lock_binding(binding_id: int, agent_digest: str) -> QuerySet[Binding]:
    # The Agent first, as everywhere. Locking the binding too makes PostgreSQL read it afresh after any wait.
    locking = Binding.objects.select_for_update(no_key=True, of=["agent", "self"]).select_related("agent")
    return locking.filter(id=binding_id, agent__token_digest=agent_digest, agent__suspended_at=None)


@prepared
def _live_app(app_id: int) -> QuerySet[App]:
    return live_apps().filter(id=app_id).only("id")


def lock_binding(binding: Binding) -> Binding:
    """Locks its Agent too. A Reconnect, revocation or suspension meanwhile fails it; the retry is told which."""
    current = first(_lock_binding(binding.id, binding.agent.token_digest or ""))
    # The App has a statement of its own, since a join would see it as it was before the wait.
    if current is None or not _live_app(binding.app_id):
        raise unavailable()
    return current
