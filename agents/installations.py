"""Apps: each is one owner's installation of an AI product. (Django reserves the module name `apps`.)"""

from collections.abc import Iterable

from allauth.idp.oidc.models import Token
from django.conf import settings
from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.events import Actor, lock_log, record_act
from accounts.models import Person, person_topic
from accounts.people import check_still_signed_in, clean_name
from agents.models import Agent, App, Binding, Grant, Product
from core.hub import hub
from core.refusals import Refusal
from core.saving import save_fields
from core.tokens import Prefix, digest, new_token

# Most specific first: "claude-code" also contains "claude".
_SIGNS = [
    ("claude-code", Product.CLAUDE_CODE),
    ("claude code", Product.CLAUDE_CODE),
    ("codex", Product.CODEX),
    ("gemini", Product.GEMINI),
    ("opencode", Product.OPENCODE),
    ("cursor", Product.CURSOR),
    ("chatgpt", Product.CHATGPT),
    ("openai", Product.CHATGPT),
    ("claude", Product.CLAUDE),
]


def recognise_product(*hints: str) -> Product:
    text = " ".join(hints).lower()
    return next((product for sign, product in _SIGNS if sign in text), Product.OTHER)


def mcp_url(*tokens: str) -> str:
    return f"{settings.SITE_URL}/mcp" + ("/t/" + "/".join(tokens) if tokens else "")


def apps_of(owner: Person) -> QuerySet[App]:
    return owner.apps.filter(revoked_at=None).order_by("-id")


def with_signed_out(owner: Person, apps: Iterable[App]) -> list[App]:
    """Marks the Apps whose OAuth grants have all ended: revoked by its client, expired, or older than the password."""
    tokens = Token.objects.filter(user=owner).valid().select_related("user")
    live = {token.get_grant_id() for token in tokens if token.is_valid() and not _is_spent_code(token)}
    signed_in = set(Grant.objects.filter(grant_id__in=live).values_list("app_id", flat=True))
    apps = list(apps)
    for app in apps:
        app.signed_out = not app.token_digest and app.id not in signed_in
    return apps


def _is_spent_code(token: Token) -> bool:
    return bool(token.type == Token.Type.AUTHORIZATION_CODE and token.data.get("claimed"))


def access_app(owner: Person, app_id: str) -> App:
    app = apps_of(owner).filter(public_id=app_id).first()
    if app is None:
        raise Refusal("not_found", _("No such App. Apps lists yours."))
    return app


@transaction.atomic
def add_oauth_app(*, owner: Person, name: str, product: str) -> App:
    return _add(App(owner=owner, name=name, product=product))


def renew_app(app: App) -> None:
    record_act(app.owner, "app.renewed", app.name, app=app.public_id)
    hub.announce(person_topic(app.owner_id))


@transaction.atomic
def add_app(
    *, owner: Person, name: str, product: str, made_for: Agent | None = None, takes_agent_token: bool = False
) -> tuple[App, str]:
    token = new_token(Prefix.APP)
    app = App(owner=owner, name=name, product=product, made_for=made_for, takes_agent_token=takes_agent_token)
    app.token_digest = digest(token)
    return _add(app), token


def _add(app: App) -> App:
    app.name = clean_name("name", app.name)
    app.save()
    record_act(app.owner, "app.added", app.name, app=app.public_id, product=str(app.product))
    check_still_signed_in(app.owner)
    hub.announce(person_topic(app.owner_id))
    return app


def note_use(*, app: App, client_name: str = "") -> None:
    """Records an App's first request, and its product if the client names one and the owner did not."""
    if app.product == Product.OTHER and (product := recognise_product(client_name)) != Product.OTHER:
        save_fields(app, product=product)
    if app.first_used_at is None:
        save_fields(app, first_used_at=timezone.now())
        hub.announce(person_topic(app.owner_id))


@transaction.atomic
def end_app(*, app: App, by: Actor) -> bool:
    """Its own token and grants, for `identity.revoke_app`. False if it was revoked already."""
    lock_log(app.owner.organisation_id)  # before the App's row, as off-boarding has it
    if not App.objects.filter(id=app.id, revoked_at=None).update(revoked_at=timezone.now()):
        return False
    if grants := list(app.grants.values_list("grant_id", flat=True)):
        Token.objects.filter(user_id=app.owner_id, data__grant_id__in=grants).delete()
    record_act(by, "app.revoked", app.name, app=app.public_id, owner=app.owner.email)
    bound = Agent.objects.filter(bindings__app=app)
    hub.announce(person_topic(app.owner_id), *(agent.topic for agent in bound))
    return True


def agents_known_to(app: App) -> QuerySet[Agent]:
    """Those whose Agent token this App has used or was made with."""
    known = Agent.objects.filter(Q(bindings__app=app) | Q(url_apps=app), retired_at=None)
    return known.distinct().order_by("id")


def agents_with_an_app() -> QuerySet[Agent]:
    """Only these may run a Monitor, which names no App, so revoking an Agent's last App shuts that door too."""
    bound = Binding.objects.filter(agent=OuterRef("pk"), app__revoked_at=None)
    return Agent.objects.filter(Exists(bound) | Exists(App.objects.filter(made_for=OuterRef("pk"), revoked_at=None)))
