"""Who is speaking: the App from the request, and the Agent from the URL or `as`."""

from dataclasses import dataclass
from typing import Self

from agents.identity import check_not_suspended, find_agent_by_token, find_binding, note_token_in_url
from agents.installations import note_use
from agents.lookups import app_with_agent_token, app_with_token, binding_with_tokens
from agents.models import App, Binding
from core.refusals import Refusal
from core.tokens import Prefix
from mcp_gateway.oauth.tokens import app_with_access_token

_OAUTH_TOKEN_LENGTH = 64  # at least; ours are shorter


class NoApp(Exception):
    """Answered with HTTP 401, which starts a client's sign-in."""


@dataclass(frozen=True, repr=False, slots=True)
class Caller:
    host: str
    app_token: str
    url_agent_token: str = ""
    client_name: str = ""

    @classmethod
    def with_bearer(cls, host: str, token: str) -> Self:
        """The token of an Agent that was made for a program stands for both halves of its per-Agent URL."""
        is_agents = token.startswith(Prefix.AGENT) and len(token) < _OAUTH_TOKEN_LENGTH
        return cls(host, token, token if is_agents else "")

    @property
    def is_oauth(self) -> bool:
        return not self.app_token.startswith(Prefix.APP) or len(self.app_token) >= _OAUTH_TOKEN_LENGTH

    def app(self) -> App:
        if self.url_agent_token and self.app_token == self.url_agent_token:
            app = app_with_agent_token(self.app_token)
        else:
            app = app_with_access_token(self.app_token, self.host) if self.is_oauth else app_with_token(self.app_token)
        if app is None:
            raise NoApp
        note_use(app=app, client_name=self.client_name)
        return app

    def known_binding(self, token: str | None) -> Binding | None:
        """The usual case in one query: an App token, and an Agent that has used it before.

        None means only that this is not the usual case. The caller then tries `app` and `binding`.
        """
        agent_token = self.url_agent_token or token
        if self.is_oauth or not agent_token or token not in (None, agent_token):
            return None
        binding = binding_with_tokens(self.app_token, agent_token)
        if binding is None or (self.url_agent_token and not binding.token_in_url):
            return None
        return binding if binding.app.first_used_at and not binding.agent.suspended_at else None

    def bound(self, app: App, also_named: str | None) -> Binding | None:
        """The Agent of a per-Agent URL. With a dead Agent token, that URL acts as the App URL."""
        binding = find_binding(app, self.url_agent_token) if self.url_agent_token else None
        if binding and not binding.token_in_url:
            note_token_in_url(binding)
        if binding and also_named not in (None, self.url_agent_token, binding.agent.name, binding.agent.address):
            raise already_bound(binding)
        return binding

    def url_names_an_agent(self) -> bool:
        return find_agent_by_token(self.app(), self.url_agent_token) is not None

    def binding(self, app: App, token: str | None) -> Binding | None:
        binding = self.bound(app, token) or (find_binding(app, token) if token else None)
        if binding:
            check_not_suspended(binding.agent)
        return binding


def already_bound(binding: Binding) -> Refusal:
    return Refusal(
        "already_bound",
        f"This connection's URL makes it {binding.agent.name}, and it cannot be another Agent. "
        "Leave out the token, or ask your owner to use the App's own URL.",
    )
