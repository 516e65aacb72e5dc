"""The bearer check for an OAuth access token."""

from allauth.idp.oidc.models import Token
from django.db.models import QuerySet

from agents.lookups import live_apps
from agents.models import App
from core.origins import origin_for
from core.rows import first, prepared
from core.tokens import digest

SCOPE = "mcp"


def is_our_resource(resource: str, host: str) -> bool:
    """With or without a query, such as `?names=plain`."""
    return resource.partition("?")[0].rstrip("/").lower() == f"{origin_for(host)}/mcp"


@prepared
def _access_tokens(token_digest: str) -> QuerySet[Token]:
    tokens: QuerySet[Token] = Token.objects.filter(type=Token.Type.ACCESS_TOKEN, hash=token_digest)
    return tokens.select_related("user")


@prepared
def _granted(grant: str) -> QuerySet[App]:
    return live_apps().filter(grants__grant_id=grant).select_related("owner")


def app_with_access_token(value: str, host: str) -> App | None:
    token = first(_access_tokens(digest(value)))
    if token is None or not token.is_valid() or SCOPE not in token.get_scopes():
        return None
    # Clients of 2025-03-26 name no resource. This server issues tokens for no other.
    if not all(is_our_resource(resource, host) for resource in token.get_resources()):
        return None
    return first(_granted(token.get_grant_id() or ""))
