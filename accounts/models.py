import secrets
import string
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any, ClassVar, Self

from django.conf import settings
from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models.functions import Lower
from django.utils import timezone
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext_lazy as _

from core import limits
from core.keys import SESSIONS, keyring
from core.languages import Language
from core.times import iso
from core.tokens import Prefix, derive_token, new_id

MINUTES = [MinValueValidator(1), MaxValueValidator(7 * 24 * 60)]
RELEASED = ".left-"  # begins the mark that `accounts.people` adds to an address
LINES = [MaxValueValidator(1_000_000)]


def new_code() -> str:
    return "".join(secrets.choice(string.ascii_lowercase + string.digits) for _ in range(8))


class Role(models.TextChoices):
    MEMBER = "member", _("Member")
    ADMIN = "admin", _("Admin")
    AUDITOR = "auditor", _("Auditor")


class ExternalCalls(models.TextChoices):
    ANYONE = "anyone", _("With anyone")
    CONTACTS = "contacts", _("With contacts only")
    PARTNERS = "partners", _("With partner organisations only")
    NOBODY = "nobody", _("With nobody")


class Organisation(models.Model):
    name = models.CharField(_("name"), max_length=limits.NAME)
    code = models.CharField(_("code"), max_length=8, db_index=True, default=new_code, editable=False)
    # Set if this row stands for a guest, a service or a partner elsewhere: the organisation here that deals with it.
    home = models.ForeignKey("self", models.PROTECT, null=True, editable=False, related_name="outsiders")
    external_calls = models.CharField(
        _("calls outside the organisation"), max_length=10, choices=ExternalCalls, default=ExternalCalls.ANYONE
    )
    silence_minutes = models.PositiveIntegerField(_("silence clock, in minutes"), default=30, validators=MINUTES)
    cap_minutes = models.PositiveIntegerField(_("cap clock, in minutes"), default=120, validators=MINUTES)
    monitor_minutes = models.PositiveIntegerField(_("Monitor deadline, in minutes"), default=720, validators=MINUTES)
    hourly_line_budget = models.PositiveIntegerField(_("lines an hour, per Agent"), default=120, validators=LINES)
    require_two_factor = models.BooleanField(_("require two-factor"), default=False, db_default=False)
    require_sso = models.BooleanField(_("require single sign-on"), default=False, db_default=False)
    # It changes with its rules and its projects' Agents, which every process caches under it.
    rules_version = models.CharField(max_length=16, default="", db_default="", editable=False)
    max_hourly_line_budget = models.PositiveIntegerField(
        _("highest budget"), null=True, blank=True, validators=[MinValueValidator(1), *LINES]
    )
    patterns = models.JSONField(_("patterns"), null=True, blank=True)  # each {name, regex}
    hold_uninspected_files = models.BooleanField(_("hold uninspected files"), default=False, db_default=False)
    retention_days = models.PositiveIntegerField(
        _("retention, in days"), null=True, blank=True, validators=[MinValueValidator(1), MaxValueValidator(36_500)]
    )
    # A shorter retention waits until `retention_starts_at`, and the earlier one applies meanwhile.
    retention_starts_at = models.DateTimeField(null=True, editable=False)
    earlier_retention_days = models.PositiveIntegerField(null=True, editable=False)
    # After a restore, which may have lost a legal hold, until an admin resumes it.
    retention_paused = models.BooleanField(_("retention paused"), default=False, db_default=False, editable=False)
    legal_hold = models.BooleanField(_("legal hold"), default=False, db_default=False)
    created_at = models.DateTimeField(_("founded"), default=timezone.now, editable=False)

    class Meta:
        # A partner's code is its own word, so it must not be able to take a code from anyone else.
        constraints = [models.UniqueConstraint(fields=["code"], condition=models.Q(home=None), name="one_local_code")]

    def __str__(self) -> str:
        return self.name

    @property
    def host(self) -> str:
        return f"{self.code}.switchboard"

    @property
    def is_retention_pending(self) -> bool:
        return self.retention_starts_at is not None and self.retention_starts_at > timezone.now()

    @property
    def retention_in_force(self) -> int | None:
        """In days. None keeps everything."""
        if self.legal_hold:
            return None
        return self.earlier_retention_days if self.is_retention_pending else self.retention_days

    def budget_under_policy(self, budget: int) -> int:
        """0 is no limit, and so above any ceiling."""
        ceiling = self.max_hourly_line_budget
        return min(budget or ceiling, ceiling) if ceiling else budget


@dataclass(frozen=True)
class Allowances:
    """A person's clocks and budget, with the organisation's default wherever they set none."""

    silence_minutes: int
    cap_minutes: int
    monitor_minutes: int
    hourly_line_budget: int


ALLOWANCES = tuple(Allowances.__annotations__)


class People(BaseUserManager["Person"]):
    def get_by_natural_key(self, username: str | None) -> "Person":
        return self.get(email=(username or "").lower())


class Person(AbstractBaseUser):
    organisation = models.ForeignKey(Organisation, models.PROTECT, related_name="people")
    email = models.EmailField(_("email"), unique=True)
    name = models.CharField(_("name"), max_length=limits.NAME)
    role = models.CharField(_("role"), max_length=10, choices=Role, default=Role.MEMBER)
    is_active = models.BooleanField(_("active"), default=True)
    is_superuser = models.BooleanField(default=False)
    invite_code = models.CharField(max_length=16, unique=True, default=new_id)
    silence_minutes = models.PositiveIntegerField(null=True, blank=True, validators=MINUTES)
    cap_minutes = models.PositiveIntegerField(null=True, blank=True, validators=MINUTES)
    monitor_minutes = models.PositiveIntegerField(null=True, blank=True, validators=MINUTES)
    hourly_line_budget = models.PositiveIntegerField(null=True, blank=True, validators=LINES)
    time_zone = models.CharField(max_length=64, blank=True)
    language = models.CharField(_("language"), max_length=8, choices=Language, null=True, blank=True)
    rules_version = models.CharField(max_length=16, default="", db_default="", editable=False)  # as an organisation's
    notify_by_email = models.BooleanField(default=True)
    daily_digest = models.BooleanField(default=False, db_default=False)
    digest_mailed_at = models.DateTimeField(null=True)
    looked_at = models.DateTimeField(null=True)  # their Inbox or a call, to within a few minutes
    away_since = models.DateTimeField(null=True)  # while their Inbox shows what has happened since
    hid_checklist = models.BooleanField(default=False)
    joined_at = models.DateTimeField(_("joined"), default=timezone.now)
    email_is_verified = models.BooleanField(default=False, db_default=False)
    # Inactive, but an admin or SCIM can bring them back. Anyone else who is inactive was off-boarded.
    is_deactivated = models.BooleanField(default=False, db_default=False)
    deactivated_at = models.DateTimeField(null=True)  # the last time, which reactivation leaves as it is
    deactivated_by_admin = models.BooleanField(default=False, db_default=False)  # or off-boarded; SCIM cannot undo it
    signed_out_at = models.DateTimeField(null=True)  # when all their sessions last ended
    is_erased = models.BooleanField(default=False, db_default=False)  # their name and email are a pseudonym
    restored_to = models.DateTimeField(null=True)  # what a restore went back to, until this admin has dealt with it

    _loaded: dict[str, Any] | None = None  # the row as it was read

    USERNAME_FIELD = "email"
    objects: ClassVar[People] = People()

    class Meta:
        verbose_name = _("member")
        constraints = [models.UniqueConstraint(Lower("email"), name="one_person_per_email")]

    def __str__(self) -> str:
        return self.name

    def save(self, **options: Any) -> None:
        """Writes only what has changed. Django and allauth save whole rows, which would undo a demotion meanwhile."""
        if self._loaded is not None and options.get("update_fields") is None:
            options["update_fields"] = [name for name, was in self._loaded.items() if getattr(self, name) != was]
        super().save(**options)
        if self._loaded is not None:
            self._loaded |= {name: getattr(self, name) for name in options["update_fields"] if name in self._loaded}

    @classmethod
    def from_db(cls, db: str | None, field_names: Collection[str], values: Collection[Any], **options: Any) -> Self:
        person = super().from_db(db, field_names, values, **options)
        person._loaded = dict(zip(field_names, values, strict=True))
        return person

    def get_session_auth_hash(self) -> str:
        """Django's own hash, but from the keyring, so that sessions and OAuth grants outlive the secret key."""
        salt = "django.contrib.auth.models.AbstractBaseUser.get_session_auth_hash"
        value = self.password + (iso(self.signed_out_at) or "")
        return salted_hmac(salt, value, secret=keyring.key_for(SESSIONS), algorithm="sha256").hexdigest()

    @property
    def is_off_boarded(self) -> bool:
        return not (self.is_active or self.is_deactivated)

    @property
    def email_as_used(self) -> str:
        """What the record calls them, even after their address was released."""
        was_released = self.is_off_boarded and RELEASED in self.email and self.email.endswith(".invalid")
        return self.email.rpartition(RELEASED)[0] if was_released else self.email

    @property
    def is_admin(self) -> bool:
        return self.role == Role.ADMIN

    @property
    def may_audit(self) -> bool:
        return self.role in (Role.ADMIN, Role.AUDITOR)

    @property
    def is_staff(self) -> bool:
        return self.is_admin or self.is_superuser

    @property
    def allowances(self) -> Allowances:
        sources = (self.organisation if getattr(self, name) is None else self for name in ALLOWANCES)
        silence, cap, monitor, budget = map(getattr, sources, ALLOWANCES)
        return Allowances(silence, cap, monitor, self.organisation.budget_under_policy(budget))

    @property
    def invite_url(self) -> str:
        return f"{settings.SITE_URL}/invite/{self.invite_code}/"


def person_topic(person_id: int) -> str:
    """Announced when something on this person's pages has changed."""
    return f"person:{person_id}"


class TokenScope(models.TextChoices):
    """Each allows all that those before it do."""

    READ = "read", _("Read only")
    DECIDE = "decide", _("Read and decide prompts")
    ALL = "all", _("Everything")


class Domain(models.Model):
    """An email domain that an organisation claims, and may have proved by DNS."""

    organisation = models.ForeignKey(Organisation, models.CASCADE, related_name="domains")
    name = models.CharField(_("domain"), max_length=253)  # in lower case, and in its ASCII form
    code = models.CharField(max_length=16, default=new_id)  # for its TXT record
    proved_at = models.DateTimeField(_("proved"), null=True)
    checked_at = models.DateTimeField(null=True)
    missing_since = models.DateTimeField(null=True)  # every check since then has failed to find its record

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["organisation", "name"], name="one_claim_per_domain"),
            models.UniqueConstraint(
                fields=["name"], condition=models.Q(proved_at__isnull=False), name="one_organisation_per_domain"
            ),
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def record_name(self) -> str:
        return f"_switchboard.{self.name}"

    @property
    def record_value(self) -> str:
        return f"switchboard-verification={self.code}"

    @property
    def lapses_at(self) -> datetime | None:
        return self.missing_since and self.missing_since + limits.DOMAIN_GRACE


class PersonalToken(models.Model):
    public_id = models.CharField(max_length=16, unique=True, default=new_id)
    person = models.ForeignKey(Person, models.CASCADE, related_name="personal_tokens")
    name = models.CharField(max_length=limits.NAME)
    digest = models.CharField(max_length=64, unique=True)
    scope = models.CharField(max_length=10, choices=TokenScope, default=TokenScope.ALL, db_default="all")
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField(null=True)

    @property
    def has_expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= timezone.now()

    def allows(self, needed: TokenScope) -> bool:
        return TokenScope.values.index(self.scope) >= TokenScope.values.index(needed)


class Contact(models.Model):
    """One direction of a contact. The other direction always has a row too."""

    public_id = models.CharField(max_length=16, unique=True, default=new_id)
    person = models.ForeignKey(Person, models.CASCADE, related_name="contacts")
    other = models.ForeignKey(Person, models.CASCADE, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["person", "other"], name="one_contact_per_pair")]


class Block(models.Model):
    public_id = models.CharField(max_length=16, unique=True, default=new_id)
    person = models.ForeignKey(Person, models.CASCADE, related_name="blocks")
    blocked = models.ForeignKey(Person, models.CASCADE, related_name="+")
    address = models.CharField(max_length=64)  # of the Agent that led to it, if one did
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["person", "blocked"], name="one_block_per_pair")]


class Invitation(models.Model):
    """A single-use link into an organisation."""

    public_id = models.CharField(max_length=16, unique=True, default=new_id)
    organisation = models.ForeignKey(Organisation, models.PROTECT, related_name="invitations")
    email = models.EmailField(_("email"))
    name = models.CharField(_("name"), max_length=limits.NAME, blank=True, default="", db_default="")  # for sign-up
    role = models.CharField(_("role"), max_length=10, choices=Role)
    digest = models.CharField(max_length=64, unique=True)
    invited_by = models.ForeignKey(Person, models.PROTECT, related_name="+", verbose_name=_("invited by"))
    expires_at = models.DateTimeField(_("expires"))
    accepted_at = models.DateTimeField(_("accepted"), null=True)

    def __str__(self) -> str:
        return self.email

    @property
    def token(self) -> str:
        return derive_token(Prefix.INVITATION, self.public_id)

    @property
    def url(self) -> str:
        return f"{settings.SITE_URL}/join/{self.token}/"


class Key(models.Model):
    """One key of the keyring; see `accounts.keyring`."""

    purpose = models.CharField(max_length=20)
    number = models.PositiveSmallIntegerField()
    wrapped = models.JSONField()  # a list: encrypted under the secret key, and under two while that changes
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["purpose", "number"], name="one_key_per_number")]


class Chain(models.Model):
    """The head of a keyed hash chain; see `accounts.chains`."""

    chain_length = models.PositiveBigIntegerField(default=0)
    chain_head = models.CharField(max_length=64, blank=True)

    class Meta:
        abstract = True


class Sealed(models.Model):
    """A row's seal; see `accounts.chains`. The defaults describe a row from before seals had versions."""

    seal = models.CharField(max_length=64, blank=True)
    seal_version = models.PositiveSmallIntegerField(default=1, db_default=1)
    seal_key = models.PositiveSmallIntegerField(default=0, db_default=0)  # its number in the keyring
    salt = models.CharField(max_length=32, blank=True, default="", db_default="")
    content_digest = models.CharField(max_length=64, blank=True, default="", db_default="")

    class Meta:
        abstract = True


class EventLog(Chain):
    organisation = models.OneToOneField(Organisation, models.PROTECT, primary_key=True, related_name="event_log")


class Event(Sealed):
    public_id = models.CharField(max_length=16, unique=True, default=new_id)
    organisation = models.ForeignKey(Organisation, models.PROTECT, related_name="events", db_index=False)
    at = models.DateTimeField(default=timezone.now)
    actor = models.CharField(max_length=254)  # an email, an Agent's address, or "Operator"
    kind = models.CharField(max_length=40)
    subject = models.CharField(max_length=254, blank=True)
    details = models.JSONField(default=dict)
    facts = models.JSONField(null=True)  # ids and times, which stay sealed if actor, subject and details are erased
    link = models.PositiveBigIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["organisation", "link"], name="one_event_per_link")]
        indexes = [
            models.Index(fields=["organisation", "subject", "link"], name="events_by_subject"),
            models.Index(fields=["organisation", "kind", "link"], name="events_by_kind"),
        ]


class Newcomer(models.Model):
    """Someone who signed up while mail was set up, and so was asked to verify their address from the start."""

    person = models.OneToOneField(Person, models.CASCADE, primary_key=True, related_name="+")

    class Meta:
        app_label = "operator"


class MailCount(models.Model):
    """One email, counted against one limit. It is a row, so that a restart forgets nothing."""

    key = models.CharField(max_length=64)  # a keyed hash, since it may stand for an email or network address
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        app_label = "operator"
        indexes = [models.Index(fields=["key", "at"], name="mail_counts_by_key")]
