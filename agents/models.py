from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from accounts.models import Organisation, Person
from core import limits
from core.tokens import new_id


class Product(models.TextChoices):
    CLAUDE_CODE = "claude-code", "Claude Code"
    CODEX = "codex", "Codex"
    GEMINI = "gemini", "Gemini CLI"
    OPENCODE = "opencode", "opencode"
    CURSOR = "cursor", "Cursor"
    CLAUDE = "claude", "claude.ai"
    CHATGPT = "chatgpt", "ChatGPT"
    OTHER = "other", _("Another app")


class App(models.Model):
    public_id = models.CharField(max_length=16, unique=True, default=new_id)
    owner = models.ForeignKey(Person, models.PROTECT, related_name="apps", verbose_name=_("owner"))
    name = models.CharField(_("name"), max_length=limits.NAME)
    product = models.CharField(_("product"), max_length=20, choices=Product, default=Product.OTHER)
    token_digest = models.CharField(max_length=64, unique=True, null=True)  # an App has this or grants
    # Set on the App that is made for a per-Agent URL, which the next Reconnect ends.
    made_for = models.ForeignKey("Agent", models.PROTECT, null=True, related_name="url_apps")
    # Its Agent was made by its owner for a program, and so that Agent's token, as Bearer, names this App too.
    takes_agent_token = models.BooleanField(default=False, db_default=False)
    created_at = models.DateTimeField(_("added"), default=timezone.now)
    first_used_at = models.DateTimeField(_("first used"), null=True)
    revoked_at = models.DateTimeField(_("revoked"), null=True)

    signed_out = False  # not a column: see `with_signed_out`

    def __str__(self) -> str:
        return self.name


class Grant(models.Model):
    """One OAuth sign-in of an App. allauth's tokens carry its `grant_id`."""

    app = models.ForeignKey(App, models.PROTECT, related_name="grants")
    grant_id = models.CharField(max_length=64, unique=True)
    client = models.ForeignKey("allauth_idp_oidc.Client", models.SET_NULL, null=True, related_name="grants")


def agent_topic(token_digest: str | None) -> str:
    """Named after the token, so that a poll can subscribe before its first query."""
    return f"agent:{(token_digest or '')[:20]}"


class AgentKind(models.TextChoices):
    """Every kind is a party under the same rules. All but a chat are outsiders; see `agents.outsiders`."""

    CHAT = "chat"
    GUEST = "guest"  # an A2A client, which rings one Agent
    SERVICE = "service"  # an A2A server, which an organisation's Agents call
    REMOTE = "remote"  # a partner's Agent, on its own server


class Agent(models.Model):
    """Also the row that is locked to number the Agent's items. Change it with `save_fields`, never with `save`."""

    kind = models.CharField(max_length=10, choices=AgentKind, default=AgentKind.CHAT)
    owner = models.ForeignKey(Person, models.PROTECT, related_name="agents", verbose_name=_("owner"))
    organisation = models.ForeignKey(Organisation, models.PROTECT, related_name="agents", db_index=False)
    sponsor = models.ForeignKey(Person, models.PROTECT, null=True, related_name="+")  # who let a guest in
    name = models.CharField(_("name"), max_length=limits.AGENT_NAME)
    address = models.CharField(_("address"), max_length=64, db_index=True)
    purpose = models.CharField(_("purpose"), max_length=limits.LABEL, blank=True)
    token_digest = models.CharField(max_length=64, unique=True, null=True)
    guidance_version = models.PositiveIntegerField(default=0)
    listed = models.BooleanField(_("listed"), default=True)
    always_on = models.BooleanField(_("always on"), default=False, db_default=False)
    # Of an Agent that should always be reachable. Its owner is told once it is down, and once it is back.
    unreachable_since = models.DateTimeField(null=True)
    down_since = models.DateTimeField(null=True)
    back_at = models.DateTimeField(null=True)
    created_at = models.DateTimeField(_("created"), default=timezone.now)
    suspended_at = models.DateTimeField(_("suspended"), null=True)
    retired_at = models.DateTimeField(_("retired"), null=True)

    last_seq = models.PositiveBigIntegerField(default=1)
    has_several_apps = models.BooleanField(default=False)  # if not, no read looks for another App's leftovers

    budget_hour_began_at = models.DateTimeField(null=True)
    budget_used = models.PositiveIntegerField(default=0)
    budget_lifted_until = models.DateTimeField(null=True)
    awaits_budget = models.BooleanField(default=False)  # a `budget` prompt is open

    # The listen window is open while it has deadlines.
    silence_minutes = models.PositiveIntegerField(default=0)
    silence_ends_at = models.DateTimeField(null=True)
    cap_ends_at = models.DateTimeField(null=True)
    listen_ended_at = models.DateTimeField(null=True)
    listen_end_reason = models.CharField(max_length=10, blank=True)

    listen_polled_at = models.DateTimeField(null=True)
    monitor_polled_at = models.DateTimeField(null=True)
    unread_wake_at = models.DateTimeField(null=True)  # the first wake since the Agent last read
    has_wake_webhook = models.BooleanField(default=False, db_default=False)  # one whose last attempt did not fail

    class Meta:
        verbose_name = _("Agent")
        constraints = [
            models.UniqueConstraint(fields=["organisation", "name"], name="one_agent_per_name"),
            # Each organisation that is a partner of theirs has its own row for a remote Agent.
            models.UniqueConstraint(fields=["address"], condition=~models.Q(kind="remote"), name="one_per_address"),
        ]
        indexes = [
            models.Index(fields=["cap_ends_at"], condition=models.Q(cap_ends_at__isnull=False), name="open_windows")
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def is_outsider(self) -> bool:
        return self.kind != AgentKind.CHAT

    @property
    def is_reachable(self) -> bool:
        return self.retired_at is None and self.suspended_at is None

    @property
    def is_suspended_with_owner(self) -> bool:
        """By its owner's deactivation alone, so that their reactivation lifts it."""
        return not self.retired_at and self.suspended_at is not None and self.suspended_at == self.owner.deactivated_at

    @property
    def topic(self) -> str:
        return agent_topic(self.token_digest)

    @property
    def monitor_is_polling(self) -> bool:
        return self.monitor_polled_at is not None and timezone.now() - self.monitor_polled_at < limits.PRESENCE

    @property
    def missed_wake(self) -> bool:
        return self.unread_wake_at is not None and timezone.now() - self.unread_wake_at >= limits.READ_AFTER_WAKE

    @property
    def answers(self) -> str:
        is_woken = self.has_wake_webhook or self.kind == AgentKind.SERVICE
        if (self.monitor_is_polling and not self.missed_wake) or (is_woken and self.is_reachable):
            return "monitor"
        if self.listen_polled_at and timezone.now() - self.listen_polled_at < limits.PRESENCE:
            return "listening"
        return "on_request"


class Guidance(models.Model):
    """One version of an Agent's guidance. Version 0, which is empty, has no row."""

    agent = models.ForeignKey(Agent, models.PROTECT, related_name="guidance_versions", db_index=False)
    version = models.PositiveIntegerField()
    text = models.TextField(blank=True)
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["version"]
        constraints = [models.UniqueConstraint(fields=["agent", "version"], name="one_guidance_per_version")]


class Acquaintance(models.Model):
    """What one Agent keeps of another that it has been on a call with."""

    agent = models.ForeignKey(Agent, models.PROTECT, related_name="acquaintances", db_index=False)
    other = models.ForeignKey(Agent, models.PROTECT, related_name="+", db_index=False)
    has_spoken = models.BooleanField(default=False)  # a line was delivered, either way: they are past parties
    # As they were when `agent` could last hear `other`, and empty if it never could.
    owner_name = models.CharField(max_length=limits.NAME, blank=True)
    purpose = models.CharField(max_length=limits.LABEL, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "other"], name="one_acquaintance_per_pair")]


class Selection(models.TextChoices):
    """Which items a read returns."""

    WAITING = "waiting"
    CATCH_UP = "catch_up"
    EVERYTHING = "everything"


class Binding(models.Model):
    agent = models.ForeignKey(Agent, models.PROTECT, related_name="bindings", db_index=False)
    app = models.ForeignKey(App, models.PROTECT, related_name="bindings")
    created_at = models.DateTimeField(default=timezone.now)
    token_in_url = models.BooleanField(default=False, db_default=False)  # this App's URL has held the Agent's token
    cursor = models.PositiveBigIntegerField(null=True)  # None while the binding is fresh
    # The last read. Its next page, and the same page asked for again, select items in the same way.
    last_since = models.PositiveBigIntegerField(default=0)
    last_selection = models.CharField(max_length=10, choices=Selection, default=Selection.WAITING)
    had_more = models.BooleanField(default=False)
    # Lines that another App took before this time, and left unhandled, have been offered here already.
    offered_until = models.DateTimeField()
    confirmed = models.PositiveBigIntegerField(default=0)  # the highest `since` that this App has passed
    announced = models.PositiveBigIntegerField(default=0)  # reads have named the unconfirmed lines up to this `seq`

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "app"], name="one_binding_per_app")]


class FinishedAttempt(models.Model):
    """An attempt is signed, not stored. Only its outcome is kept, so that a repeat can be given the same."""

    digest = models.CharField(max_length=64, unique=True)
    fingerprint = models.CharField(max_length=64)
    agent = models.ForeignKey(Agent, models.PROTECT, related_name="+", db_index=False)
    token_digest = models.CharField(max_length=64)
    reply = models.JSONField()  # without the token
    expires_at = models.DateTimeField(db_index=True)


class DatabaseIdentity(models.Model):
    """One row, by which a server tells that its database is a restored copy, or may have been rolled back."""

    value = models.CharField(max_length=100)
    restored_at = models.DateTimeField(null=True)
    run = models.CharField(max_length=100, null=True)  # while it matches, no commit can have been lost
    jumped_at = models.DateTimeField(null=True)  # when every Agent's `seq` last jumped ahead


class DeviceRequest(models.Model):
    """A machine that waits for an owner to give it an Agent's token (RFC 8628). Only its codes' digests are kept."""

    device_digest = models.CharField(max_length=64, unique=True)
    user_digest = models.CharField(max_length=64, unique=True, null=True)  # None once it has been used
    machine = models.CharField(max_length=limits.NAME)  # as it names itself
    network = models.CharField(max_length=64)  # the address that it asked from
    agent_name = models.CharField(max_length=limits.AGENT_NAME, blank=True)  # that it suggests
    agent = models.ForeignKey(Agent, models.CASCADE, null=True, related_name="+")  # that it was given
    expires_at = models.DateTimeField()
