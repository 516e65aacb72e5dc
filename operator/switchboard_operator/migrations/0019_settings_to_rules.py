from typing import Any

from django.db import migrations
from django.db.models import Q

from core.tokens import new_id

ANSWERED = {"nobody": [], "my_contacts": ["my_organisation", "my_contacts"]}
REVIEWED = {"never": [], "outsiders": ["outsiders"], "always": ["anyone"]}


def make_rules(apps: Any, schema_editor: Any) -> None:
    Organisation, Person, Contact = (apps.get_model("accounts", name) for name in ("Organisation", "Person", "Contact"))
    Agent, Rule, Prompt = (
        apps.get_model("agents.Agent"),
        apps.get_model("operator.Rule"),
        apps.get_model("operator.Prompt"),
    )

    def add(action: str, whom: list[str], **scope: int) -> None:
        effect = "allow" if action == "ring" else "ask"
        Rule.objects.bulk_create(Rule(action=action, effect=effect, who=who, **scope) for who in whom)

    for organisation in Organisation.objects.exclude(review_outgoing="never").only("review_outgoing"):
        add("line", REVIEWED[organisation.review_outgoing], organisation_id=organisation.id)
    for agent in Agent.objects.exclude(auto_answer="nobody", review_outgoing="never").filter(retired_at=None):
        scope = {"organisation_id": agent.organisation_id, "owner_id": agent.owner_id, "agent_id": agent.id}
        add("ring", ANSWERED.get(agent.auto_answer, [agent.auto_answer]), **scope)
        add("line", REVIEWED[agent.review_outgoing], **scope)
    for contact in Contact.objects.filter(auto_answer=True).values("person", "person__organisation", "other"):
        scope = {"organisation_id": contact["person__organisation"], "owner_id": contact["person"]}
        add("ring", [f"person:{contact['other']}"], **scope)
    with_projects = apps.get_model("projects.Project").objects.values("organisation_id")
    ruled = Q(id__in=Rule.objects.filter(owner=None).values("organisation_id")) | Q(id__in=with_projects)
    Organisation.objects.filter(ruled).update(rules_version=new_id())
    Person.objects.filter(id__in=Rule.objects.values("owner_id")).update(rules_version=new_id())
    for rule in Rule.objects.filter(owner=None):
        Prompt.objects.filter(kind="outgoing", state="open", owner__organisation=rule.organisation_id).update(rule=rule)


class Migration(migrations.Migration):
    dependencies = [("operator", "0018_rules"), ("projects", "0002_leads")]

    operations = [migrations.RunPython(make_rules)]
