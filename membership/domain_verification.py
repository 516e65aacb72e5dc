"""Claiming a domain, proving it by a TXT record, and looking at that record again."""

import re
from typing import Any

from django.conf import settings
from django.db import IntegrityError, transaction
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.domains import in_ascii, proved_domains
from accounts.events import OPERATOR, record_act, record_event
from accounts.models import Domain, Organisation, Person
from accounts.people import check_admin, lock_organisation
from core import limits
from core.rate_limits import count_against
from core.refusals import Refusal, invalid
from core.saving import save_fields

_LABEL = "[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?"
_DOMAIN = re.compile(rf"(?:{_LABEL}\.)+(?![0-9]+$){_LABEL}")
_LONGEST = 240  # so that the record's name fits in DNS's 253
_RECHECKS_AT_ONCE = 25
_LOOKUP_SECONDS = 4


def _access_domain(by: Person, code: str) -> Domain:
    check_admin(by)
    domain = Domain.objects.filter(organisation_id=by.organisation_id, code=code).first()
    if domain is None:
        raise Refusal("not_found", _("That domain has been removed. Add it again if you need it."))
    return domain


@transaction.atomic
def claim_domain(*, by: Person, name: str) -> Domain:
    """Any number of organisations may claim one, so a claim neither blocks its owner nor shows who has it."""
    check_admin(by)
    name = in_ascii(name.strip().removeprefix("@").removesuffix("."))
    if len(name) > _LONGEST or not _DOMAIN.fullmatch(name):
        raise invalid("domain", _("is not a domain. Write what follows the @ in your addresses, like example.com."))
    domains = lock_organisation(by.organisation_id).domains
    if domains.filter(name=name).exists():
        raise invalid("domain", _("is in the list already."))
    if domains.count() >= limits.DOMAINS:
        message = _("An organisation can have %(most)d domains. Remove one first.")
        raise Refusal("too_many", message % {"most": limits.DOMAINS})
    domain = domains.create(name=name)
    record_act(by, "domain.claimed", name)
    return domain


def prove_domain(*, by: Person, code: str) -> Domain:
    domain = _access_domain(by, code)
    count_against(f"dns:{by.organisation_id}", most=limits.DNS_CHECKS_A_MINUTE, what=_("That is too many checks."))
    if not settings.DNS_RESOLVER_IS_ON:
        raise Refusal(
            "conflict", _("This server makes no DNS lookups. Whoever runs it can set SWITCHBOARD_DNS_RESOLVER.")
        )
    try:
        records = txt_records(domain.record_name)  # before the transaction, so that no lock waits for the network
    except NoAnswer:
        message = _("DNS gave no answer for %(name)s. Try again in a few minutes.")
        raise Refusal("unavailable", message % {"name": domain.record_name}) from None
    if domain.record_value not in records:
        if records:
            message = _("%(name)s has a TXT record, but not with this value. Copy the value again.")
        else:
            message = _("%(name)s has no TXT record yet. A new one can take an hour to show, so check again later.")
        raise Refusal("conflict", message % {"name": domain.record_name})
    try:
        return _mark_proved(by, code)
    except IntegrityError:
        message = _(
            "Another organisation here has proved %(name)s. Ask it to remove the domain, or delete its TXT record "
            "and check again in %(days)d days."
        )
        raise Refusal("conflict", message % {"name": domain.name, "days": limits.DOMAIN_GRACE.days + 1}) from None


@transaction.atomic
def _mark_proved(by: Person, code: str) -> Domain:
    lock_organisation(by.organisation_id)
    domain, now = _access_domain(by, code), timezone.now()
    if domain.proved_at is None:
        save_fields(domain, proved_at=now, checked_at=now, missing_since=None)
        record_act(by, "domain.proved", domain.name)
    elif domain.missing_since:
        save_fields(domain, checked_at=now, missing_since=None)
    return domain


@transaction.atomic
def remove_domain(*, by: Person, code: str) -> Domain:
    organisation = lock_organisation(by.organisation_id)
    domain = _access_domain(by, code)
    if domain.proved_at and organisation.require_sso:
        members = organisation.people.filter(is_active=True, email__endswith=f"@{domain.name}")
        if members.exists() or proved_domains().filter(organisation=organisation).count() == 1:
            message = _("Single sign-on is required, and needs %(name)s. Stop requiring it first.")
            raise Refusal("conflict", message % {"name": domain.name})
    domain.delete()
    record_act(by, "domain.removed", domain.name)
    return domain


def recheck_due_domains() -> None:
    if not settings.DNS_RESOLVER_IS_ON:
        return
    due = proved_domains().filter(Q(checked_at=None) | Q(checked_at__lte=timezone.now() - limits.DOMAIN_RECHECK))
    for domain in due.order_by("checked_at", "id")[:_RECHECKS_AT_ONCE]:
        try:
            is_there = domain.record_value in txt_records(domain.record_name)
        except NoAnswer:
            is_there = False
        _note_recheck(domain, is_there)


@transaction.atomic
def _note_recheck(seen: Domain, is_there: bool) -> None:
    """The grace period starts at the first miss, so a worker that was stopped for a month ends no proof."""
    Organisation.objects.select_for_update(no_key=True).filter(id=seen.organisation_id).first()
    domain, now = proved_domains().filter(id=seen.id, checked_at=seen.checked_at).first(), timezone.now()
    if domain is None:  # removed or checked during the lookup
        return
    about: dict[str, Any] = {"organisation_id": domain.organisation_id, "actor": OPERATOR, "subject": domain.name}
    if is_there:
        save_fields(domain, checked_at=now, missing_since=None)
    elif domain.missing_since is None:
        save_fields(domain, checked_at=now, missing_since=now)
        record_event(kind="domain.record_missing", **about)
    elif now < domain.missing_since + limits.DOMAIN_GRACE:
        save_fields(domain, checked_at=now)
    else:
        save_fields(domain, checked_at=now, proved_at=None)
        record_event(kind="domain.lapsed", **about)


class NoAnswer(Exception):
    """The lookup failed, which says nothing of whether the record is there."""


def txt_records(name: str) -> list[str]:
    """Through the resolver that SWITCHBOARD_DNS_RESOLVER names, or else the system's."""
    import dns.exception  # few servers ever look one up
    import dns.resolver

    try:
        resolver = dns.resolver.Resolver(configure=settings.DNS_RESOLVER is None)
        if settings.DNS_RESOLVER:
            address, resolver.port = settings.DNS_RESOLVER
            resolver.nameservers = [address]
        answer = resolver.resolve(f"{name}.", "TXT", lifetime=_LOOKUP_SECONDS)
    except (dns.resolver.NXDOMAIN, dns.resolver.NoAnswer):
        return []
    except (dns.exception.DNSException, OSError):
        raise NoAnswer from None
    return [b"".join(record.strings).decode(errors="replace").strip() for record in answer]
