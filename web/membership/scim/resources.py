"""The part of SCIM's User that Switchboard keeps, and how it maps to a person."""

from typing import Annotated, Any

from pydantic import Field
from scim2_models import URN, ComplexAttribute, Meta, Name, Required, Resource, Uniqueness

from accounts.models import Person
from accounts.people import is_email_address
from core import limits
from core.refusals import invalid
from core.text import check_text, shorten
from membership.scim.models import LONGEST_VALUE
from membership.scim.users import Profile, modified_at

_MOST_EMAILS = 10
# A PATCH may remove `active`. That changes nothing, and it is left out of replies for as long as this state lasts.
_UNASSIGNED_WHILE = "activeIsUnassignedWhile"


class Email(ComplexAttribute):
    value: str | None = None  # the library's own type refuses domains such as .test and .local
    display: str | None = None
    type: str | None = Field(None, examples=["work", "home", "other"])
    primary: bool | None = None


class User(Resource[Any]):
    """A member of the organisation."""

    __schema__ = URN("urn:ietf:params:scim:schemas:core:2.0:User")

    user_name: Annotated[str | None, Uniqueness.server, Required.true] = None
    name: Name | None = None
    display_name: str | None = None
    emails: list[Email] | None = None
    active: bool | None = None


def user_for(person: Person) -> User:
    if hasattr(person, "scim_user"):
        attributes = dict(person.scim_user.attributes)
    else:
        emails = [{"value": person.email, "type": "work", "primary": True}]
        attributes = {"userName": person.email, "displayName": person.name, "emails": emails}
    if attributes.pop(_UNASSIGNED_WHILE, None) != person.is_active:
        attributes["active"] = person.is_active
    user = User.model_validate(attributes)
    user.id = str(person.id)
    user.meta = Meta(resource_type="User", created=person.joined_at, last_modified=modified_at(person))
    return user


def _email_of(user: User) -> str | None:
    emails = [each for each in user.emails or [] if each.value]
    best = [each.value for each in emails if each.primary] or [each.value for each in emails if each.type == "work"]
    user_name = (user.user_name or "").strip()
    choices = best or ([user_name] if is_email_address(user_name) else [each.value for each in emails])
    return (choices[0] or "").strip().lower() if choices else None


def _name_of(user: User) -> str:
    name = user.name or Name()
    joined = f"{name.given_name or ''} {name.family_name or ''}"
    choices = (user.display_name, name.formatted, joined, (user.user_name or "").partition("@")[0], user.user_name)
    return shorten(next((each.strip() for each in choices if each and each.strip()), ""), limits.NAME)


def profile_of(user: User, *, unassigned_while: bool | None = None) -> Profile:
    attributes = user.model_dump(exclude={"id", "meta", "schemas", "active"})
    if unassigned_while is not None:
        attributes[_UNASSIGNED_WHILE] = unassigned_while
    return Profile(user.user_name or "", user.external_id, _name_of(user), _email_of(user), attributes)


def _check_texts(path: str, value: object) -> None:
    if isinstance(value, str):
        check_text(path, value, most=LONGEST_VALUE)
    elif isinstance(value, list):
        for each in value:
            _check_texts(path, each)
    elif isinstance(value, dict):
        for name, each in value.items():
            _check_texts(f"{path}.{name}".lstrip("."), each)


def check_profile(profile: Profile) -> Profile:
    check_text("userName", profile.user_name.lower(), most=LONGEST_VALUE, required=True)
    if len(profile.attributes.get("emails") or []) > _MOST_EMAILS:
        raise invalid("emails", f"may have {_MOST_EMAILS} entries. Send fewer.")
    _check_texts("", profile.attributes)
    if profile.email is not None and not is_email_address(profile.email):
        raise invalid("emails", "holds something that is not an email address. Write it like ada@example.com.")
    return profile
