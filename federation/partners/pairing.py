"""What admins do with partners. One makes a link, and the other completes it, on this server or their own."""

import re
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.events import record_act
from accounts.models import Organisation, Person, Role
from accounts.partners import PartnerLink, Partnership, are_partners, live_partnerships
from accounts.people import check_admin
from agents.names import unwrap
from agents.outsiders import add_outside_organisation
from calls.restores import last_restored_at
from core import limits
from core.refusals import Refusal, invalid
from core.saving import save_fields
from core.secrets import encrypt
from core.sizes import Json
from core.tokens import Prefix, digest, new_token
from federation.partners import schemas
from federation.partners.client import Refused, ask
from federation.partners.endings import end_both_sides, record_partner_event
from federation.partners.health import queue_check, restore_time
from federation.partners.models import CallEvent
from outbox.addresses import check_url
from outbox.failures import Failure
from outbox.queue import retry_now

_LINK = re.compile(rf"(https?://[^/?#\s]+)/partners/join/({Prefix.PAIRING}[a-z2-7]{{32}})/?")


def partnerships_of(admin: Person) -> QuerySet[Partnership]:
    check_admin(admin)
    return live_partnerships().filter(organisation_id=admin.organisation_id).select_related("partner").order_by("-id")


def access_partnership(admin: Person, partnership_id: str) -> Partnership:
    found = partnerships_of(admin).filter(public_id=partnership_id).first()
    if found is None:
        raise Refusal("not_found", _("No such partner. Admin lists yours, under Partners."))
    return found


def _live_links() -> QuerySet[PartnerLink]:
    """A link stops when its maker is no longer an admin."""
    return PartnerLink.objects.filter(expires_at__gt=timezone.now(), made_by__is_active=True, made_by__role=Role.ADMIN)


def open_links(organisation_id: int) -> QuerySet[PartnerLink]:
    return _live_links().filter(made_by__organisation_id=organisation_id).select_related("made_by").order_by("-id")


def link_with_token(token: str) -> PartnerLink | None:
    return _live_links().filter(digest=digest(token)).select_related("made_by__organisation").first()


def _lock(*organisation_ids: int) -> None:
    list(Organisation.objects.select_for_update(no_key=True).filter(id__in=organisation_ids).order_by("id"))


def _check_room(organisation_id: int) -> None:
    if live_partnerships().filter(organisation_id=organisation_id).count() >= limits.PARTNERS:
        message = _("An organisation can have %(most)d partners. End a partnership first.")
        raise Refusal("too_many", message % {"most": limits.PARTNERS})


@transaction.atomic
def make_link(*, by: Person) -> str:
    check_admin(by)
    _lock(by.organisation_id)
    _check_room(by.organisation_id)
    if open_links(by.organisation_id).count() >= limits.PARTNERS:
        raise Refusal("too_many", _("Too many of your links are unused. Withdraw one first."))
    token = new_token(Prefix.PAIRING)
    PartnerLink.objects.create(made_by=by, digest=digest(token), expires_at=timezone.now() + limits.INVITATION_LIFE)
    record_act(by, "partner.link_made")
    return f"{settings.SITE_URL}/partners/join/{token}/"


@transaction.atomic
def withdraw_link(*, by: Person, link_id: str) -> None:
    check_admin(by)
    _use_up(open_links(by.organisation_id).filter(public_id=link_id).first())
    record_act(by, "partner.link_withdrawn")


def _dead_link() -> Refusal:
    return Refusal("not_found", _("This link has been used, was withdrawn or has expired. Ask for a new one."))


def _use_up(link: PartnerLink | None) -> None:
    if link is None or not PartnerLink.objects.filter(id=link.id).delete()[0]:
        raise _dead_link()


def _already_partners() -> Refusal:
    return Refusal("conflict", _("You have a partner with that organisation's code. To pair anew, end that first."))


def complete_link(*, by: Person, link: str) -> Partnership:
    """It may wait on the network, so call it outside any transaction."""
    check_admin(by)
    parts = _LINK.fullmatch(unwrap(link))
    if parts is None:
        raise invalid("link", _("is not a partner link. Paste the whole of it, which has /partners/join/ in it."))
    server, token = parts.groups()
    if local := link_with_token(token):
        return _pair_here(by, local)
    if server == settings.SITE_URL:
        raise _dead_link()
    _check_room(by.organisation_id)
    check_url(server, "link")
    theirs = new_token(Prefix.PARTNER)
    request = {"op": "pair", "url": settings.SITE_URL, **_introduce(by.organisation, theirs)}
    try:
        paired = schemas.read_reply(schemas.Paired, ask(server, token, request))
    except Failure as failure:
        raise _not_paired(failure) from None
    with transaction.atomic():
        return _add_remote(by, server, paired, theirs)


def _not_paired(failure: Failure) -> Refusal:
    reason = failure.reason if isinstance(failure, Refused) else failure.detail
    if reason in ("not_found", "HTTP 401"):
        return _dead_link()
    if reason == "conflict":
        return Refusal("conflict", _("They have a partner with your code already. Their admin must end that first."))
    if reason == "invalid_argument":
        problem = _(
            "Their server will not send to this one at %(url)s. SWITCHBOARD_SITE_URL here must be a public HTTPS "
            "address, or SWITCHBOARD_PRIVATE_HOSTS there must list its host."
        )
        return Refusal("conflict", problem % {"url": settings.SITE_URL})
    problem = _("Their server did not complete the link. %(cause)s Try again, or ask them for a new link.")
    return Refusal("conflict", problem % {"cause": failure.explanation})


def _introduce(organisation: Organisation, token: str) -> Json:
    return {"code": organisation.code, "name": organisation.name, "token": token, "restored_at": restore_time()}


@transaction.atomic
def _pair_here(by: Person, link: PartnerLink) -> Partnership:
    admins = sorted([by, link.made_by], key=lambda admin: admin.organisation_id)
    if by.organisation_id == link.made_by.organisation_id:
        raise invalid("link", _("was made in your own organisation. Send it to an admin of the other one."))
    _lock(*(admin.organisation_id for admin in admins))
    _use_up(link)
    if are_partners(by.organisation_id, link.made_by.organisation_id):
        raise _already_partners()
    sides = {admin: _add(admin, other.organisation) for admin, other in (admins, admins[::-1])}
    return sides[by]


def accept_pairing(*, link: PartnerLink, request: schemas.Pair) -> Json:
    """Another server has completed one of our links. It may wait for DNS."""
    check_url(request.url)
    theirs = new_token(Prefix.PARTNER)
    with transaction.atomic():
        _lock(link.made_by.organisation_id)
        _use_up(link)
        _add_remote(link.made_by, request.url, request, theirs)
    return _introduce(link.made_by.organisation, theirs)


def _add_remote(by: Person, server: str, paired: schemas.Paired, their_token: str) -> Partnership:
    _lock(by.organisation_id)
    ours = Partnership.objects.filter(organisation_id=by.organisation_id, partner__code=paired.code)
    if ours.filter(ended_at=None).exists() or Organisation.objects.filter(code=paired.code, home=None).exists():
        raise _already_partners()
    # The same server keeps its earlier rows, and with them its members' blocks.
    if earlier := ours.filter(url=server).last():
        partner = earlier.partner
        save_fields(partner, name=paired.name)
    else:
        partner = add_outside_organisation(home=by.organisation, name=paired.name, code=paired.code)
    tokens = {"our_token": encrypt(paired.token), "their_digest": digest(their_token)}
    restores = {"our_restore": last_restored_at(), "their_restore": paired.restored_at}
    return _add(by, partner, url=server, reached_at=timezone.now(), **tokens, **restores)


def _add(by: Person, partner: Organisation, **remote: Any) -> Partnership:
    _check_room(by.organisation_id)
    partnership = Partnership.objects.create(organisation=by.organisation, partner=partner, **remote)
    record_partner_event(partnership, "partner.added", by)
    return partnership


@transaction.atomic
def check_now(*, partnership: Partnership) -> None:
    if partnership.url:
        retry_now(partnership.destination)
        queue_check(partnership)


def count_waiting(partnership: Partnership) -> int:
    return CallEvent.objects.filter(remote_call__partnership=partnership).count()


def end_partnership(*, partnership: Partnership, by: Person) -> None:
    """Call it outside a transaction, since each call ends in one of its own."""
    check_admin(by)
    end_both_sides(partnership, by)
