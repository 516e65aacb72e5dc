"""Each server makes the token that the other presents to it, and can replace it without a moment's gap.

A new token is only ever sent to the partner's own address, never given in a reply. So whoever steals one cannot
trade it for the next.
"""

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.models import Person
from accounts.partners import Partnership, live_partnerships
from accounts.people import check_admin
from core import limits
from core.rate_limits import count_against
from core.refusals import Refusal
from core.rows import first, prepared
from core.saving import save_fields
from core.secrets import encrypt
from core.tokens import Prefix, digest, new_token
from federation.partners.endings import queue_request, record_partner_event
from outbox.models import Message
from outbox.queue import retry_now


@prepared
def _with_digest(token_digest: str) -> QuerySet[Partnership]:
    presented = Q(their_digest=token_digest) | Q(next_digest=token_digest)
    return Partnership.objects.filter(presented).select_related("organisation", "partner")


def partnership_with_token(token: str) -> Partnership | None:
    """An ended one too, so that its server can be told so."""
    return first(_with_digest(digest(token)))


@transaction.atomic
def rotate_credentials(*, partnership: Partnership, by: Person | None, renew: bool = True) -> None:
    """With `renew`, the other server is asked to replace its token too. Without `by`, no admin here asked."""
    if by:
        check_admin(by)
    locked = live_partnerships().select_for_update(no_key=True).filter(id=partnership.id).exclude(url="").first()
    if locked is None:
        raise Refusal("conflict", _("Only a partner on another server has credentials to replace."))
    if is_new := not locked.next_digest:
        token = new_token(Prefix.PARTNER)
        save_fields(locked, next_digest=digest(token), next_token=encrypt(token))
        record_partner_event(locked, "partner.rotated", by)
    if is_new or not Message.objects.filter(destination=locked.destination, data__renew=renew).exists():
        queue_request(locked, {"op": "credential", "renew": renew})
    transaction.on_commit(lambda: retry_now(locked.destination))


def finish_rotation(partnership: Partnership, token: str) -> None:
    """The other server has the new token, so the old one stops."""
    rotating = Partnership.objects.filter(id=partnership.id, next_digest=digest(token))
    rotating.update(their_digest=digest(token), next_digest=None, next_token="", rotated_at=timezone.now())


def count_change(partnership: Partnership) -> None:
    """Or a partner could fill our event log, which nothing can be taken out of."""
    key = f"partner-changes:{partnership.public_id}"
    count_against(key, most=limits.PARTNER_CHANGES_A_MINUTE, what=_("That is too many restores and new tokens."))


@transaction.atomic
def take_credential(*, partnership: Partnership, token: str, renew: bool) -> None:
    save_fields(partnership, our_token=encrypt(token), reached_at=timezone.now())
    if renew:
        count_change(partnership)
        rotate_credentials(partnership=partnership, by=None, renew=False)
