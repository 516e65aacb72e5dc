"""An admin deletes their whole organisation. This stops it at once, and `dismantling` then removes it."""

from django.db import models, transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts import chains
from accounts.events import record_act
from accounts.invitations import open_invitations
from accounts.leaving.models import Deletion
from accounts.leaving.seals import deletion_facts, was_deleted
from accounts.models import Organisation, Person, person_topic
from accounts.partners import live_partnerships
from accounts.people import check_admin
from agents.models import Agent, agent_topic
from agents.outsiders import with_outsiders
from calls.models import Party
from core.hub import hub
from core.refusals import invalid
from federation.partners.endings import end_both_sides
from privacy.leaving.cascade import references_to
from privacy.leaving.organisation_deletion import STAGES
from privacy.leaving.people import check_no_hold
from switchboard_operator.retirement import retire_agent

_STAYS_AT_ONCE = 50  # on open calls, ended while the admin waits; the worker begins with the rest


def delete_organisation(*, by: Person, code: str) -> None:
    """`code` is the organisation's, as the admin typed it. The door has had them confirm their sign-in."""
    if _stop(by, code):
        for partnership in live_partnerships().filter(organisation_id=by.organisation_id).order_by("id"):
            end_both_sides(partnership, by)
        stays = Party.objects.filter(agent__organisation__in=with_outsiders(by.organisation_id), left_at=None)
        for agent in Agent.objects.filter(id__in=list(stays.values_list("agent_id", flat=True)[:_STAYS_AT_ONCE])):
            retire_agent(agent=agent, by=by)


@transaction.atomic
def _stop(by: Person, code: str) -> bool:
    """False if it has been deleted already."""
    organisation = Organisation.objects.select_for_update(no_key=True).get(id=by.organisation_id)
    check_admin(Person.objects.get(id=by.id))
    if was_deleted(organisation.id):
        return False
    check_no_hold(organisation)
    if code.strip().lower() != organisation.code:
        raise invalid("code", _("is not this organisation's code. Type it as it is shown."))

    now = timezone.now()
    # Every session and token is checked against its person's row.
    people = list(organisation.people.select_for_update(no_key=True).order_by("id").values_list("id", flat=True))
    organisation.people.update(is_active=False, is_deactivated=False)
    agents = Agent.objects.filter(organisation__in=with_outsiders(organisation.id), retired_at=None)
    tokens = list(agents.select_for_update(no_key=True).order_by("id").values_list("token_digest", flat=True))
    agents.update(suspended_at=now, monitor_polled_at=None)
    open_invitations().filter(organisation=organisation).update(expires_at=now)
    for field in references_to(Organisation, models.CASCADE):  # its domains, Slack app, provider and SCIM token
        field.model._base_manager.filter((field.name, organisation.id)).delete()

    deletion = Deletion(organisation=organisation, by=by, at=now, stage=next(iter(STAGES)))
    chains.seal(deletion, deletion_facts(deletion), "")
    deletion.save()
    record_act(by, "organisation.deleted", organisation.code)
    hub.announce(*map(person_topic, people), *map(agent_topic, tokens))
    return True
