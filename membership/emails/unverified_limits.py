"""What a new sign-up may not do until its address is verified. Older accounts keep what they could do."""

from datetime import timedelta

from django.conf import settings
from django.db.models import Max
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.models import Organisation, Person
from calls.models import Ring
from core import limits
from core.rate_limits import rate_limited
from core.refusals import Refusal
from membership.emails.models import Newcomer


def must_verify(person: Person) -> bool:
    return settings.EMAIL_IS_SET_UP and not person.email_is_verified and Newcomer.objects.filter(person=person).exists()


def check_may_invite(person: Person) -> None:
    if must_verify(person):
        message = _("Verify your email address before you invite anyone. Settings can send you the link again.")
        raise Refusal("forbidden", message)


def check_may_ring(owner: Person, address: str) -> None:
    """It goes by the address's organisation code alone, so a refusal cannot show whether anyone is there."""
    if not (settings.RATE_LIMITS and must_verify(owner)):
        return
    of_contacts = Organisation.objects.filter(id__in=owner.contacts.values("other__organisation_id"))
    known = tuple(f"@{organisation.host}" for organisation in (owner.organisation, *of_contacts))
    if address.endswith(known):
        return
    since = timezone.now() - timedelta(days=1)
    recent = Ring.objects.filter(caller__owner=owner, created_at__gt=since).values_list("address")
    rung = {each: at for each, at in recent.annotate(Max("created_at")) if not each.endswith(known)}
    if address not in rung and len(rung) >= limits.STRANGERS_A_DAY_UNVERIFIED:
        what = _(
            "Until an owner verifies their email address, in Settings, their Agents can ring %(count)d strangers a day."
        )
        wait = sorted(rung.values())[-limits.STRANGERS_A_DAY_UNVERIFIED] - since
        raise rate_limited(what % {"count": limits.STRANGERS_A_DAY_UNVERIFIED}, wait.total_seconds())
