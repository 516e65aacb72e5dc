"""The one token with which an organisation's identity provider uses SCIM."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.events import Provisioner, record_act
from accounts.models import Person
from accounts.people import check_admin, lock_organisation
from core.refusals import Refusal
from core.saving import save_fields
from core.tokens import Prefix, digest, new_token
from membership.scim.models import ScimToken

_USE_NOTED_EVERY = timedelta(minutes=1)


def scim_token_of(organisation_id: int) -> ScimToken | None:
    return ScimToken.objects.filter(organisation_id=organisation_id).select_related("made_by").first()


def _lock_current(by: Person, seen: str | None) -> ScimToken | None:
    """`seen` is the id of the token that a page showed, or empty if it showed none. The API gives None."""
    check_admin(by)
    lock_organisation(by.organisation_id)
    current = scim_token_of(by.organisation_id)
    if seen not in (None, str(current.id) if current else ""):
        raise Refusal("conflict", _("The SCIM token changed after you opened this page, so nothing was done."))
    return current


@transaction.atomic
def make_scim_token(*, by: Person, seen: str | None = None) -> str:
    """It replaces the last."""
    if current := _lock_current(by, seen):
        current.delete()
    token = new_token(Prefix.SCIM)
    ScimToken.objects.create(organisation_id=by.organisation_id, digest=digest(token), made_by=by)
    record_act(by, "scim_token.replaced" if current else "scim_token.created")
    return token


@transaction.atomic
def revoke_scim_token(*, by: Person, seen: str | None = None) -> None:
    current = _lock_current(by, seen)
    if current is None:
        raise Refusal("not_found", _("There is no SCIM token to revoke."))
    current.delete()
    record_act(by, "scim_token.revoked")


@transaction.atomic
def keep_scim_token(*, by: Person, seen: str) -> None:
    """The admins are asked about it no more."""
    if (current := _lock_current(by, seen)) and current.needs_review:
        save_fields(current, is_kept=True)
        record_act(by, "scim_token.kept")


def find_scim_token(token: str) -> ScimToken | None:
    return ScimToken.objects.filter(digest=digest(token)).first()


def access_provisioner(token: str) -> Provisioner:
    found, now = find_scim_token(token), timezone.now()
    if found is None:
        raise Refusal("unauthorized", "Send the SCIM token as Bearer. An admin makes one under Admin, Sign-in.")
    if found.used_at is None or now - found.used_at > _USE_NOTED_EVERY:
        save_fields(found, used_at=now)
    return Provisioner(found.organisation_id)
