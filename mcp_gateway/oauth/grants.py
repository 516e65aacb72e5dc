"""Which App a new grant belongs to."""

from allauth.idp.oidc.models import Client, Token
from django.db import transaction

from accounts.events import lock_log
from agents.installations import add_oauth_app, recognise_product, renew_app
from agents.models import Grant
from mcp_gateway.oauth.clients import without_loopback_port


@transaction.atomic
def record_grant(code: Token) -> None:
    """Renews the owner's App for this client, or adds one. Its other grants stay: they may be another computer's."""
    owner, client, redirect = code.user, code.client, code.get_redirect_uri()
    lock_log(owner.organisation_id)  # so that a second Allow, or a Revoke, comes wholly before or after
    earlier = Grant.objects.filter(app__owner=owner, app__revoked_at=None).select_related("app", "client")
    app = next((each.app for each in earlier.order_by("-id") if _is_same_app(each.client, client, redirect)), None)
    if app:
        renew_app(app)
    else:
        product = recognise_product(client.id, client.name, redirect)
        app = add_oauth_app(owner=owner, name=client.name.strip() or str(product.label), product=product)
    Grant.objects.create(app=app, client=client, grant_id=code.get_grant_id())


def _is_same_app(earlier: Client | None, client: Client, redirect: str) -> bool:
    """Many apps register afresh at each sign-in, so a new client with the same name and redirect counts too."""
    if earlier is None:
        return False
    if earlier.id == client.id:
        return True
    redirects = map(without_loopback_port, earlier.get_redirect_uris())
    return bool(client.name) and earlier.name == client.name and without_loopback_port(redirect) in redirects
