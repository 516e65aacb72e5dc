from django.db import models
from django.db.models.functions import Lower
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from accounts.models import Organisation, Person
from agents.models import Agent
from core import limits


class Project(models.Model):
    organisation = models.ForeignKey(Organisation, models.PROTECT, related_name="projects")
    name = models.CharField(_("name"), max_length=limits.NAME)
    plan = models.TextField(_("plan"), blank=True)
    leads = models.ManyToManyField(
        Person,
        related_name="led_projects",
        blank=True,
        verbose_name=_("leads"),
        help_text=_("They may copy an agreed decision from one of their calls into this project."),
    )
    archived = models.BooleanField(
        _("archived"),
        default=False,
        db_default=False,
        help_text=_("Its Agents can no longer read it or call each other by its name. Its record stays."),
    )
    created_at = models.DateTimeField(_("created"), default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(Lower("name"), "organisation", name="one_project_per_name")]

    def __str__(self) -> str:
        return self.name

    @property
    def policies(self) -> str:
        newest = self.policy_versions.order_by("version").last()
        return newest.text if newest else ""


class PolicyVersion(models.Model):
    project = models.ForeignKey(Project, models.PROTECT, related_name="policy_versions", db_index=False)
    version = models.PositiveIntegerField()
    text = models.TextField(blank=True)
    by = models.ForeignKey(Person, models.PROTECT, related_name="+")
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["-version"]
        constraints = [models.UniqueConstraint(fields=["project", "version"], name="one_policy_per_version")]


class ProjectDecision(models.Model):
    project = models.ForeignKey(Project, models.PROTECT, related_name="decisions")
    copied_from = models.CharField(max_length=16, null=True)  # the id of a decision in a call's minutes
    text = models.TextField()
    by = models.ForeignKey(Person, models.PROTECT, related_name="+")
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["-id"]
        constraints = [models.UniqueConstraint(fields=["project", "copied_from"], name="one_copy_per_project")]


class Member(models.Model):
    project = models.ForeignKey(Project, models.PROTECT, related_name="members", db_index=False)
    agent = models.ForeignKey(Agent, models.PROTECT, related_name="memberships", verbose_name=_("Agent"))
    role = models.CharField(_("role"), max_length=limits.LABEL, blank=True)

    class Meta:
        ordering = ["id"]
        verbose_name = _("Agent on the project")
        verbose_name_plural = _("Agents on the project")
        constraints = [models.UniqueConstraint(fields=["project", "agent"], name="one_role_per_agent")]

    def __str__(self) -> str:
        return self.agent.name
