"""Setting up an organisation's provider, and finding it again."""

from django.db import transaction
from django.utils.translation import gettext as _

from accounts.domains import proved_domains
from accounts.events import record_act
from accounts.models import Person
from accounts.people import check_admin, lock_organisation
from core.rate_limits import count_against
from core.refusals import Refusal
from core.saving import save_fields
from core.secrets import decrypt, encrypt
from membership.sign_in.models import Provider

_CHECKS_A_MINUTE = 20


def provider_of(organisation_id: int) -> Provider | None:
    return Provider.objects.filter(organisation_id=organisation_id).select_related("organisation").first()


def access_provider_for(email: str) -> Provider:
    domain = email.rpartition("@")[2].lower()
    proved = proved_domains().filter(name=domain).first()
    if provider := proved and provider_of(proved.organisation_id):
        return provider
    message = _("No organisation has single sign-on for %(domain)s. Check the address, or sign in with a password.")
    raise Refusal("not_found", message % {"domain": domain})


def _check(provider: Provider, callback: str) -> None:
    from membership.sign_in import oidc

    what = _("The provider was checked many times in the last minute.")
    count_against(f"provider-checks:{provider.organisation_id}", most=_CHECKS_A_MINUTE, what=what)
    provider.discovered = oidc.discover(provider.issuer)
    oidc.check_client(provider, callback)


def _changed_meanwhile() -> Refusal:
    return Refusal("conflict", _("Single sign-on was changed meanwhile. Reload the page to see how it is now."))


def save_provider(*, by: Person, issuer: str, client_id: str, secret: str, replaces: str, callback: str) -> None:
    """`replaces` is the id of the provider that the admin was shown. This waits for the network."""
    check_admin(by)
    if not proved_domains().filter(organisation_id=by.organisation_id).exists():
        raise Refusal("conflict", _("Single sign-on works only on domains that you have proved. Prove one first."))
    issuer = issuer.removesuffix("/.well-known/openid-configuration").rstrip("/")
    new = Provider(organisation_id=by.organisation_id, issuer=issuer, client_id=client_id, secret=encrypt(secret))
    _check(new, callback)
    with transaction.atomic():
        lock_organisation(by.organisation_id)
        old = provider_of(by.organisation_id)
        if (old.public_id if old else "") != replaces:
            raise _changed_meanwhile()
        if old and (old.issuer, old.client_id) == (issuer, client_id):
            if decrypt(old.secret) != secret:
                save_fields(old, secret=new.secret, discovered=new.discovered)
                record_act(by, "sso.secret_replaced", issuer=issuer)
            return
        if old:
            old.delete()  # with its identities: a subject means nothing at another issuer, and Entra's vary by client
        new.save()
        record_act(by, "sso.set_up", issuer=issuer, client_id=client_id)


def check_provider(*, by: Person, callback: str) -> None:
    """It also takes up endpoints that have moved."""
    check_admin(by)
    provider = provider_of(by.organisation_id)
    if provider is None:
        raise _changed_meanwhile()
    _check(provider, callback)
    save_fields(provider, discovered=provider.discovered)


@transaction.atomic
def remove_provider(*, by: Person, provider_id: str) -> None:
    check_admin(by)
    organisation = lock_organisation(by.organisation_id)
    provider = provider_of(organisation.id)
    if provider is None or provider.public_id != provider_id:
        raise _changed_meanwhile()
    if organisation.require_sso:
        raise Refusal("conflict", _("Members must use this provider. Stop requiring single sign-on first."))
    provider.delete()
    record_act(by, "sso.removed", issuer=provider.issuer)
