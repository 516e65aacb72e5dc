import re
import secrets
from typing import Any
from urllib.parse import urlsplit

from allauth.idp.oidc.adapter import DefaultOIDCAdapter
from django.core.exceptions import ValidationError

from core.origins import is_loopback, origin_for
from core.tokens import digest
from mcp_gateway.oauth.tokens import is_our_resource

_BROWSERS_OWN = {"", "about", "blob", "data", "file", "ftp", "javascript", "vbscript", "ws", "wss"}


def is_safe_redirect(uri: str) -> bool:
    """HTTPS, HTTP on loopback, or an app's own scheme such as cursor://."""
    try:
        parts = urlsplit(uri)
        _ = parts.port  # raises unless it is a port number
    except ValueError:
        return False
    if (
        parts.scheme in _BROWSERS_OWN
        or parts.fragment
        or "@" in parts.netloc
        or "\\" in uri
        or not re.fullmatch("[!-~]+", uri)
    ):
        return False
    return is_loopback(parts.hostname) if parts.scheme == "http" else bool(parts.hostname) or parts.scheme != "https"


class OAuthAdapter(DefaultOIDCAdapter):  # type: ignore[misc]
    def hash_token(self, token: str) -> str:
        return digest(token)

    def generate_client_secret(self) -> str:
        return secrets.token_urlsafe(32)  # the same whether or not a client URL-encodes it

    def get_issuer(self) -> str:
        return origin_for(self.request.get_host())

    def validate_resource_uris(self, *, uris: list[str], **kwargs: Any) -> None:
        if not all(is_our_resource(uri, self.request.get_host()) for uri in uris):
            raise ValidationError(f"The only resource here is {self.get_issuer()}/mcp.")

    def validate_client_registration(self, *, client: Any, **kwargs: Any) -> None:
        if not all(map(is_safe_redirect, client.get_redirect_uris())):
            raise ValidationError("A redirect must use HTTPS, HTTP on loopback, or the app's own scheme.")
