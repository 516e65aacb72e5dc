"""One organisation's members, as scim2-server reads and writes them. Each request has an instance of its own."""

from typing import Any

from django.db.models import Q
from scim2_models import Resource, ResourceType, SearchRequest
from scim2_models.path import CompareOperator, Comparison, FilterNode, LogicalExpr, LogicalOperator, ValuePath
from scim2_server.storage import ScimStorage, SearchPage

from accounts.events import Provisioner
from accounts.models import Person
from core.refusals import Refusal
from core.text import check_storable
from membership.admin_actions import deactivate, off_board, reactivate
from membership.scim.models import ScimUser
from membership.scim.users import ids_with_user_name, provision, update_profile, users_of
from web.membership.scim.resources import User, check_profile, profile_of, user_for

_MOST_TERMS = 20


class Members(ScimStorage):
    _read: Person  # as `get` last found them. The library calls it before `update` and `delete`.

    def __init__(self, by: Provisioner, *, is_patch: bool) -> None:
        self._by, self._is_patch = by, is_patch

    def get(self, resource_type: ResourceType, resource_id: str, *, response_parameters: Any = None) -> User:
        person = users_of(self._by).filter(with_id(resource_id)).first()
        if person is None:
            raise Refusal("not_found", "No such User. GET /Users lists this organisation's.")
        self._read = person
        return user_for(person)

    def search(
        self, resource_types: list[ResourceType], search_request: SearchRequest[Any], *, position: Any = None
    ) -> SearchPage:
        people = users_of(self._by).order_by("id")
        if search_request.filter:
            people = people.filter(condition_for(search_request.filter.ast, self._by))
        total = people.count()
        start = min((search_request.start_index or 1) - 1, total)
        page = people[start : min(start + (search_request.count or 0), total)]
        return SearchPage(total, [user_for(person) for person in page])

    def create(self, resource_type: ResourceType, resource: Resource[Any]) -> User:
        assert isinstance(resource, User)
        profile = check_profile(profile_of(resource))
        person = provision(profile=profile, is_active=resource.active is not False, by=self._by)
        if resource.active is False and person.is_active:  # a member whom it has adopted
            deactivate(person=person, by=self._by)
        return self.get(resource_type, str(person.id))

    def update(self, resource_type: ResourceType, resource: Resource[Any], *, expected_version: Any = None) -> User:
        assert isinstance(resource, User)
        person, by = self._read, self._by
        # First, and by itself: a leaver is shut out even if the rest of the request is refused.
        if resource.active is False and person.is_active:
            deactivate(person=person, by=by)
        is_unassigned = self._is_patch and resource.active is None
        profile = check_profile(profile_of(resource, unassigned_while=person.is_active if is_unassigned else None))
        update_profile(person=person, was=profile_of(user_for(person)), profile=profile, by=by)
        # Only if this request changed it, or a PATCH of a name would undo a deactivation made meanwhile.
        if resource.active and not person.is_active:
            reactivate(person=person, by=by)
        return self.get(resource_type, str(person.id))

    def delete(self, resource_type: ResourceType, resource_id: str, *, expected_version: Any = None) -> None:
        off_board(person=self._read, by=self._by)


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
    """Only what an index can answer, so that no look-up reads a whole organisation."""
    if isinstance(node, ValuePath) and not within:
        return condition_for(node.val_filter, by, node.attr_path.attr)
    if not isinstance(node, LogicalExpr):
        return _comparison(node, by, within)
    if len(node.terms) > _MOST_TERMS or any(isinstance(term, LogicalExpr) for term in node.terms):
        raise _unsupported()
    terms = [condition_for(term, by, within) for term in node.terms]
    return Q(*terms, _connector=Q.AND if node.op == LogicalOperator.and_ else Q.OR)
