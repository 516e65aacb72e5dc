"""What each kind of event means, in words. Events store only facts, so each reader gets their own language."""

import re
from collections import defaultdict
from typing import Any

from django.db.models import Q
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from accounts.events import OPERATOR
from accounts.models import ALLOWANCES, Event, ExternalCalls, Organisation, Role, TokenScope
from agents.models import Agent
from core.searching import normalise
from switchboard_operator.models import Rule
from switchboard_operator.rules.sentences import attributed
from switchboard_operator.rules.settings import AutoAnswer, ReviewOutgoing
from web.audit.names import Names

SENTENCES = {
    "agent.app_changed": _("%(subject)s was connected from the App “%(app)s”."),
    "webhook.changed": _("%(actor)s changed a webhook to %(host)s."),
    "rule.added": _("%(actor)s added a rule."),
    "rule.removed": _("%(actor)s removed a rule."),
    "rule.declined": _("A rule declined a ring from %(caller)s to %(subject)s."),
    "rule.heard": _("A rule let %(subject)s hear %(caller)s."),
    "rule.unheard": _("A rule kept a line of %(caller)s from %(subject)s."),
    "rule.dropped": _("A rule dropped a held line of %(subject)s."),
    "agent.back": _("%(subject)s could be reached again."),
    "agent.changed": _("%(actor)s changed the settings of %(subject)s."),
    "agent.created": _("The Agent %(subject)s was created from the App “%(app)s”."),
    "agent.down": _("%(subject)s had been unreachable for ten minutes."),
    "agent.guest_added": _("%(actor)s let the A2A guest %(guest)s ring %(subject)s."),
    "agent.guest_revoked": _("%(actor)s revoked %(guest)s, an A2A guest of %(subject)s."),
    "agent.reconnected": _("%(actor)s reconnected %(subject)s, which ended its old token."),
    "agent.resumed": _("%(actor)s lifted the suspension of %(subject)s."),
    "agent.retired": _("%(actor)s retired %(subject)s."),
    "agent.signed_out": _("%(subject)s ended its own token."),
    "agent.suspended": _("%(actor)s suspended %(subject)s."),
    "app.added": _("%(actor)s added the App “%(subject)s”."),
    "app.renewed": _("%(actor)s signed the App “%(subject)s” in again."),
    "app.revoked": _("%(actor)s revoked the App “%(subject)s”, which belonged to %(owner)s."),
    "audit.exported": _("%(actor)s exported from Audit: %(part)s."),
    "audit.read": _("%(actor)s read in Audit: %(part)s."),
    "audit.verified": _("%(actor)s checked the record."),
    "block.added": _("%(actor)s blocked %(subject)s."),
    "block.removed": _("%(actor)s unblocked %(subject)s."),
    "call.auto_answered": _("%(subject)s answered a ring from %(caller)s by itself."),
    "call.everyone_allowed": _("%(actor)s let %(subject)s hear everyone on a call."),
    "call.hung_up": _("%(actor)s took %(subject)s off a call."),
    "call.placed": _("%(actor)s rang %(subject)s."),
    "call.review_changed": _("%(actor)s changed whether the lines of %(subject)s are reviewed on a call."),
    "contact.added": _("%(actor)s and %(subject)s, of %(organisation)s, became contacts."),
    "contact.changed": _("%(actor)s changed how rings from %(subject)s are answered."),
    "contact.erased": _("Someone outside was erased. Earlier events now name them %(subject)s."),
    "contact.removed": _("%(actor)s and %(subject)s are no longer contacts."),
    "contact.requested": _("%(actor)s asked the owner of %(subject)s to be a contact."),
    "domain.claimed": _("%(actor)s added the domain %(subject)s."),
    "domain.lapsed": _("The domain %(subject)s is no longer proved, since its TXT record stayed missing."),
    "domain.proved": _("%(actor)s proved the domain %(subject)s."),
    "domain.record_missing": _("The TXT record of the domain %(subject)s could not be found."),
    "domain.removed": _("%(actor)s removed the domain %(subject)s."),
    "email.change_asked": _("%(actor)s asked to change their email address."),
    "email.changed": _("%(actor)s changed their email address, which was %(old_email)s."),
    "email.freed": _("The owner of %(old_email)s took it back from %(subject)s, who had not verified it."),
    "email.verified": _("%(actor)s verified their email address."),
    "erasure.refused": _("%(actor)s refused the request of %(organisation)s to erase line %(subject)s."),
    "erasure.requested": _("%(organisation)s erased line %(subject)s from its record, and asks you to do the same."),
    "guidance.edited": _("%(actor)s wrote version %(version)s of the guidance of %(subject)s."),
    "invitation.sent": _("%(actor)s invited %(subject)s, with the role %(role)s."),
    "invitation.withdrawn": _("%(actor)s withdrew the invitation of %(subject)s."),
    "line.erased": _("%(actor)s erased line %(subject)s from the record."),
    "minutes.closed": _("%(actor)s closed an entry in the minutes of %(subject)s."),
    "message.sent": _("%(actor)s sent a private message to %(subject)s."),
    "monitor.ended": _("The Monitor of %(subject)s reached its deadline."),
    "monitor.started": _("%(subject)s started a Monitor."),
    "monitor.stopped": _("%(actor)s stopped the Monitor of %(subject)s."),
    "organisation.deleted": _("%(actor)s deleted the organisation."),
    "organisation.exported": _("%(actor)s exported the whole organisation."),
    "organisation.restored": _("This server was restored to %(restored_to)s, which undid all that came later."),
    "partner.added": _("%(name)s (%(subject)s) became a partner."),
    "partner.ended": _("%(actor)s ended the partnership with %(name)s (%(subject)s)."),
    "partner.link_made": _("%(actor)s made a partner link."),
    "partner.link_withdrawn": _("%(actor)s withdrew a partner link."),
    "partner.restored": _("The server of the partner %(name)s (%(subject)s) was restored from a backup."),
    "partner.rotated": _("%(actor)s replaced the credentials for the partner %(name)s (%(subject)s)."),
    "password.changed": _("%(actor)s changed their password."),
    "password.credentials_ended": _("%(actor)s ended all the Apps, tokens and links of %(subject)s."),
    "password.reset": _("%(actor)s reset their password with a link sent by email."),
    "password.set_on_server": _("Whoever runs this server set a new password for %(subject)s."),
    "person.address_released": _("%(actor)s let the off-boarded address %(subject)s join again."),
    "person.deactivated": _("%(actor)s off-boarded %(subject)s."),
    "person.erased": _("%(actor)s erased the name and email of someone who had left, now %(subject)s."),
    "person.joined": _("%(actor)s joined, with the role %(role)s."),
    "person.limits_changed": _("%(actor)s changed their own clocks or budget."),
    "person.provisioned": _("%(actor)s added %(subject)s as a member."),
    "person.reactivated": _("%(actor)s reactivated %(subject)s."),
    "person.readdressed": _("%(actor)s changed the email of %(subject)s, which was %(old_email)s."),
    "person.role_changed": _("%(actor)s changed the role of %(subject)s from %(was)s to %(role)s."),
    "person.suspended": _("%(actor)s deactivated %(subject)s."),
    "person.updated": _("%(actor)s changed the name or the identifiers of %(subject)s."),
    "personal_token.created": _("%(actor)s made the API token “%(name)s”."),
    "personal_token.revoked": _("%(actor)s revoked the API token “%(name)s”."),
    "policy.changed": _("%(actor)s changed the organisation's settings."),
    "project.changed": _("%(actor)s saved the project %(subject)s."),
    "project.created": _("%(actor)s created the project %(subject)s."),
    "project.decision_recorded": _("%(actor)s recorded a decision in the project %(subject)s."),
    "project.leads_changed": _("%(actor)s changed who leads the project %(subject)s."),
    "project.role_changed": _("%(actor)s gave %(agent)s the role “%(role)s” in the project %(subject)s."),
    "prompt.decided": _("%(actor)s decided a prompt for %(subject)s."),
    "scim_token.created": _("%(actor)s made the SCIM token."),
    "scim_token.kept": _("%(actor)s kept the SCIM token of someone who is no longer an admin."),
    "scim_token.replaced": _("%(actor)s replaced the SCIM token."),
    "scim_token.revoked": _("%(actor)s revoked the SCIM token."),
    "service.added": _("%(actor)s registered the service %(subject)s, at %(host)s."),
    "service.deleted": _("%(actor)s deleted the service %(subject)s, at %(host)s."),
    "slack.connected": _("%(actor)s connected the Slack workspace “%(workspace)s”."),
    "slack.disconnected": _("%(actor)s disconnected the Slack workspace “%(workspace)s”."),
    "slack.linked": _("%(actor)s linked the Slack account “%(name)s” (%(user)s)."),
    "slack.secrets_replaced": _("%(actor)s replaced the secrets for the Slack workspace “%(workspace)s”."),
    "slack.unlinked": _("%(actor)s unlinked the Slack account “%(name)s” (%(user)s)."),
    "sso.linked": _("%(actor)s linked their account to single sign-on at %(issuer)s."),
    "sso.removed": _("%(actor)s removed single sign-on at %(issuer)s."),
    "sso.secret_replaced": _("%(actor)s replaced the secret for single sign-on at %(issuer)s."),
    "sso.set_up": _("%(actor)s set up single sign-on at %(issuer)s."),
    "sso.unlinked": _("%(actor)s unlinked %(subject)s from single sign-on."),
    "two_factor.codes_replaced": _("%(actor)s replaced their recovery codes."),
    "two_factor.recovery_code_used": _("%(actor)s used a recovery code."),
    "two_factor.removed_on_server": _("Whoever runs this server turned two-factor off for %(subject)s."),
    "two_factor.reset": _("%(actor)s reset the two-factor of %(subject)s."),
    "two_factor.turned_off": _("%(actor)s turned two-factor off."),
    "two_factor.turned_on": _("%(actor)s turned two-factor on."),
    "webhook.created": _("%(actor)s added a webhook to %(host)s."),
    "webhook.deleted": _("%(actor)s deleted a webhook to %(host)s."),
    "webhook.disabled": _("A webhook of %(subject)s was turned off, since %(host)s said that its address is gone."),
    "webhook.enabled": _("%(actor)s turned a webhook to %(host)s on again."),
    "webhook.rotated": _("%(actor)s replaced the secret of a webhook to %(host)s."),
}

# By the prompt's kind and the decision. For a prompt that has no "always", `always_allow` is `allow`.
DECISIONS = {
    ("ring", "allow"): _("%(actor)s answered a ring from %(asker)s for %(subject)s, to review each line."),
    ("ring", "always_allow"): _("%(actor)s answered a ring from %(asker)s for %(subject)s, and allowed all its lines."),
    ("ring", "deny"): _("%(actor)s declined a ring from %(asker)s for %(subject)s."),
    ("held_line", "allow"): _("%(actor)s let %(subject)s hear one line from %(asker)s."),
    ("held_line", "always_allow"): _("%(actor)s let %(subject)s hear a line from %(asker)s, and all later ones."),
    ("held_line", "deny"): _("%(actor)s kept a line from %(asker)s from reaching %(subject)s."),
    ("secret", "allow"): _("%(actor)s released a line from %(subject)s that seemed to hold a secret."),
    ("secret", "redact"): _("%(actor)s released a line from %(subject)s with its secrets redacted."),
    ("secret", "deny"): _("%(actor)s dropped a line from %(subject)s that seemed to hold a secret."),
    ("outgoing", "allow"): _("%(actor)s reviewed a line from %(subject)s, and released it."),
    ("outgoing", "deny"): _("%(actor)s reviewed a line from %(subject)s, and dropped it."),
    ("budget", "allow"): _("%(actor)s let %(subject)s go past its hourly budget."),
    ("budget", "deny"): _("%(actor)s dropped the lines that took %(subject)s past its hourly budget."),
    ("question", "allow"): _("%(actor)s answered a question from %(subject)s."),
    ("question", "deny"): _("%(actor)s said no to a question from %(subject)s."),
    ("contact", "allow"): _("%(actor)s accepted a contact request from the owner of %(asker)s."),
    ("contact", "deny"): _("%(actor)s declined a contact request from the owner of %(asker)s."),
}

_PARTS = {
    "lines": _("Lines"),
    "calls": _("Calls"),
    "titles": _("Titles"),
    "agents": _("Guidance"),
    "events": _("Events"),
    "rules": _("Rules"),
    "files": _("Files"),
}
# Someone chose these subjects, and may have made one look like a member's email or an Agent's address.
_SUBJECT_AS_TYPED = ("app.", "invitation.", "project.", "contact.added", "contact.changed", "contact.removed")
_NAMED_DETAILS = ("asker", "caller", "owner")
_NAMED_LISTS = {"speakers": _("Speakers"), "leads": _("Leads")}
_CHOICES: dict[str, Any] = {
    "auto_answer": AutoAnswer,
    "review_outgoing": ReviewOutgoing,
    "external_calls": ExternalCalls,
}
# The events whose details are settings, and the model whose fields have their labels.
_SETTINGS: dict[str, type[Agent | Organisation]] = {
    "agent.changed": Agent,
    "person.limits_changed": Organisation,
    "policy.changed": Organisation,
}


def details_of(event: Event) -> dict[str, Any]:
    """Findings link to events that were edited in the database, so these may have any shape."""
    return event.details if isinstance(event.details, dict) else {}


def _listed(event: Event, detail: str) -> list[str]:
    value = details_of(event).get(detail)
    return list(map(str, value)) if isinstance(value, list) else []


def addresses_in(event: Event) -> list[str]:
    named = [str(details_of(event).get(detail)) for detail in _NAMED_DETAILS]
    subject = "" if event.kind.startswith(_SUBJECT_AS_TYPED) else event.subject
    return [event.actor, subject, *named, *(each for detail in _NAMED_LISTS for each in _listed(event, detail))]


def _wording(event: Event) -> object:
    details = details_of(event)
    match event.kind:
        case "prompt.decided":
            prompt, decision = str(details.get("prompt")), str(details.get("decision"))
            for key in [(prompt, decision), (prompt, decision.removeprefix("always_"))]:
                if key in DECISIONS:
                    return DECISIONS[key]
        case "agent.created" if event.actor != event.subject:
            return _("%(actor)s made the Agent %(subject)s, for a program or a web chat.")
        case "call.hung_up" if event.actor == event.subject:
            return _("%(subject)s hung up.")
        case "monitor.stopped" if event.actor == event.subject:
            return _("%(subject)s stopped its Monitor.")
        case "call.review_changed" if details.get("on"):
            return _("%(actor)s began to review what %(subject)s says on a call.")
        case "call.review_changed" if details.get("on") is False:
            return _("%(actor)s stopped reviewing what %(subject)s says on a call.")
        case "contact.changed" if details.get("auto_answer"):
            return _("%(actor)s turned auto-answer on for rings from %(subject)s.")
        case "contact.changed" if details.get("auto_answer") is False:
            return _("%(actor)s turned auto-answer off for rings from %(subject)s.")
        case "partner.ended" if event.actor == OPERATOR:
            return _("%(name)s (%(subject)s) ended the partnership.")
        case "partner.rotated" if event.actor == OPERATOR:
            return _("The credentials for the partner %(name)s (%(subject)s) were replaced.")
        case "partner.restored" if details.get("whose") == "ours":
            return _("This server was restored from a backup, which the partner %(name)s (%(subject)s) is told.")
        case "project.role_changed" if details.get("role") is None:
            return _("%(actor)s took %(agent)s off the project %(subject)s.")
        case "project.role_changed" if not details["role"]:
            return _("%(actor)s put %(agent)s on the project %(subject)s, with no role.")
    return SENTENCES.get(event.kind, _("%(actor)s did something of an unknown kind, “%(kind)s”, to %(subject)s."))


def sentence_for(event: Event, names: Names) -> str:
    """`names` has learnt `addresses_in(event)`."""
    facts: dict[str, object] = defaultdict(lambda: "?", details_of(event))
    facts.update({detail: names.label(str(facts[detail])) for detail in _NAMED_DETAILS})
    facts.update(kind=event.kind, actor=names.label(event.actor), subject=event.subject)
    if not event.kind.startswith(_SUBJECT_AS_TYPED):
        facts["subject"] = names.label(event.subject)
    if event.kind.startswith(("person.", "invitation.")):
        facts.update({detail: dict(Role.choices).get(str(facts[detail]), facts[detail]) for detail in ("was", "role")})
    part = re.search("/audit/([a-z]+)", event.subject)
    facts["part"] = _PARTS.get(part[1], part[1]) if part else _("Overview")
    return str(_wording(event)) % facts


def worded_with(word: str) -> Q:
    """Events whose kind, or its usual sentence, holds this normalised word."""

    def holds(sentence: object) -> bool:
        return word in normalise(re.sub(r"%\(\w+\)s", "", str(sentence)))

    found = Q(kind__in=[kind for kind, sentence in SENTENCES.items() if word in kind or holds(sentence)])
    for (prompt, decision), sentence in DECISIONS.items():
        if holds(sentence):
            found |= Q(details__prompt=prompt, details__decision=decision)
    return found


def _setting_in_words(name: str, value: object) -> str:
    if isinstance(value, bool):
        return gettext("Yes") if value else gettext("No")
    if value is None:
        return gettext("The organisation's default") if name in ALLOWANCES else gettext("None")
    if name == "patterns" and isinstance(value, list):
        return "; ".join(f"{each.get('name')}: {each.get('regex')}" for each in value if isinstance(each, dict))
    choices = dict(_CHOICES[name].choices) if name in _CHOICES else {}
    return str(choices.get(str(value), value)) or gettext("(Empty)")


def particulars_of(event: Event, names: Names) -> list[tuple[str, str]]:
    """What the sentence leaves out and a reader would ask, as labels and values."""
    details = details_of(event)
    if model := _SETTINGS.get(event.kind):
        labels = {field.name: str(field.verbose_name) for field in model._meta.fields}
        labels |= {"auto_answer": gettext("auto-answer"), "review_outgoing": gettext("review what it says")}
        return [(labels.get(name, name), _setting_in_words(name, value)) for name, value in details.items()]
    found = [
        (str(label), "; ".join(map(names.label, _listed(event, detail))) or gettext("Nobody"))
        for detail, label in _NAMED_LISTS.items()
        if detail in details
    ]
    if event.kind == "personal_token.created" and "scope" in details:
        scope = str(details["scope"])
        found.append((gettext("Scope"), str(dict(TokenScope.choices).get(scope, scope))))
        found.append((gettext("Expires"), str(details.get("expires_at") or gettext("Never"))))
    if details.get("rule"):
        named = Rule.objects.filter(organisation_id=event.organisation_id, public_id=str(details["rule"]))
        found += [(gettext("Rule"), attributed(rule)) for rule in named]
    if "policies_version" in details:
        found.append((gettext("Version of its policies"), str(details["policies_version"])))
    if event.kind.startswith("audit.") and re.search("/audit/[a-z]+/.", event.subject):
        found.append((gettext("Page"), event.subject))
    return found
