"""The filters that an index can answer. Any other is refused, so that no look-up reads a whole organisation."""

from django.db.models import Q
from scim2_models.path import CompareOperator, Comparison, FilterNode, LogicalExpr, LogicalOperator, ValuePath

from accounts.events import Provisioner
from core.refusals import Refusal
from core.text import check_storable
from membership.scim.models import ScimUser
from membership.scim.users import ids_with_user_name

_MOST_TERMS = 20


def with_id(text: str) -> Q:
    is_id = text.isascii() and text.isdigit() and len(text) < 18 and not text.startswith("0")
    return Q(id__in=[int(text)] if is_id else [])


def _unsupported() -> Refusal:
    return Refusal(
        "invalid_filter",
        f"Filter with `eq` on userName, externalId, id, emails.value or active, joining up to {_MOST_TERMS} with "
        "`and` or with `or`.",
    )


def _comparison(node: FilterNode, by: Provisioner, within: str = "") -> Q:
    if not isinstance(node, Comparison) or node.op != CompareOperator.eq:
        raise _unsupported()
    path = ".".join(filter(None, [within, node.attr_path.attr, node.attr_path.sub_attr])).lower()
    if isinstance(node.value, str):
        check_storable("filter", node.value)
    match path, node.value:
        case "username", str(value):
            return Q(id__in=ids_with_user_name(by, value))
        case "externalid", str(value):
            # Not a join, which a database may begin from the organisation's people.
            found = ScimUser.objects.filter(organisation_id=by.organisation_id, external_id=value)
            return Q(id__in=found.values("person_id"))
        case "id", str(value):
            return with_id(value)
        case "emails" | "emails.value", str(value):
            return Q(email=value.lower())
        case "emails.type", "work" if within:  # Entra's way to name the account's address
            return Q()
        case "active", bool(value):
            return Q(is_active=value)
    raise _unsupported()


def condition_for(node: FilterNode, by: Provisioner, within: str = "") -> Q:
    if isinstance(node, ValuePath) and not within:
        return condition_for(node.val_filter, by, node.attr_path.attr)
    if not isinstance(node, LogicalExpr):
        return _comparison(node, by, within)
    if len(node.terms) > _MOST_TERMS or any(isinstance(term, LogicalExpr) for term in node.terms):
        raise _unsupported()
    terms = [condition_for(term, by, within) for term in node.terms]
    return Q(*terms, _connector=Q.AND if node.op == LogicalOperator.and_ else Q.OR)
