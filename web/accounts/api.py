"""`me`, contacts and blocks."""

from typing import Any

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.contacts import access_contact
from accounts.models import LINES, MINUTES, Role
from accounts.people import change_settings
from core.languages import Language
from switchboard_operator.calls.blocks import access_block, block_owner_of, blocks_of, unblock
from switchboard_operator.consent_rules import set_auto_answer
from switchboard_operator.contacts import ask_for_contact, remove_contact
from switchboard_operator.rules.settings import is_auto_answered
from web.api.base import Route, Shape, documented, listing, page, read
from web.api.plumbing import has_full_access


class Organisation(Shape):
    name = serializers.CharField()
    code = serializers.CharField()


def _allowance(name: str, validators: list[Any], least: int) -> serializers.IntegerField:
    return serializers.IntegerField(
        source=f"allowances.{name}",
        allow_null=True,
        min_value=least,
        max_value=validators[-1].limit_value,
        help_text="Set null to follow the organisation's default.",
    )


class Me(Shape):
    name = serializers.CharField()
    email = serializers.CharField(read_only=True)
    email_verified = serializers.BooleanField(source="email_is_verified", read_only=True)
    role = serializers.ChoiceField(Role.choices, read_only=True)
    organisation = Organisation(read_only=True)
    invite_url = serializers.CharField(
        read_only=True, allow_null=True, help_text="Null unless the token's scope is `all`, since it makes contacts."
    )
    silence_minutes = _allowance("silence_minutes", MINUTES, 1)
    cap_minutes = _allowance("cap_minutes", MINUTES, 1)
    monitor_minutes = _allowance("monitor_minutes", MINUTES, 1)
    hourly_line_budget = _allowance("hourly_line_budget", LINES, 0)
    time_zone = serializers.CharField(allow_blank=True)
    language = serializers.ChoiceField(
        Language.choices, allow_null=True, help_text="With null, pages follow the browser and all else is in English."
    )
    notify_by_email = serializers.BooleanField()
    daily_digest = serializers.BooleanField(help_text="Mail the digest's counts each morning.")


class MeRoute(Route):
    @documented("Read yourself", gives=Me)
    def get(self, request: Request) -> Response:
        return Response({**Me(self.person).data, **({} if has_full_access(request) else {"invite_url": None})})

    @documented("Change your settings", takes=Me, gives=Me)
    def patch(self, request: Request) -> Response:
        changes = read(Me, request.data, partial=True)
        allowances = changes.pop("allowances", {})
        change_settings(person=self.person, **changes, **allowances)
        return self.get(request)


class AutoAnswered(serializers.BooleanField):
    def get_attribute(self, instance: Any) -> bool:
        return is_auto_answered(instance)


class Contact(Shape):
    id = serializers.CharField(source="public_id", read_only=True)
    name = serializers.CharField(source="other.name", read_only=True)
    organisation = serializers.CharField(source="other.organisation.name", read_only=True)
    auto_answer = AutoAnswered(help_text="All your Agents answer this person's by themselves.")
    created_at = serializers.DateTimeField(read_only=True)


class ContactRequest(Shape):
    address = serializers.CharField(help_text="Of an Agent that one of yours has exchanged a line with.")
    status = serializers.ChoiceField(
        ["asked", "added"], read_only=True, help_text="`added` if they had asked you too, or are a contact already."
    )


class Contacts(Route):
    @listing("List contacts", Contact)
    def get(self, request: Request) -> Response:
        return page(request, self.person.contacts.select_related("other__organisation"), Contact)

    @documented("Ask a past party's owner to be a contact", takes=ContactRequest, gives=ContactRequest, status=201)
    def post(self, request: Request) -> Response:
        address = read(ContactRequest, request.data)["address"]
        added = ask_for_contact(owner=self.person, address=address)
        return Response({"address": address, "status": "added" if added else "asked"}, 201)


class OneContact(Route):
    @documented("Change a contact", takes=Contact, gives=Contact)
    def patch(self, request: Request, id: str) -> Response:
        contact = access_contact(self.person, id)
        set_auto_answer(contact=contact, on=read(Contact, request.data)["auto_answer"])
        return Response(Contact(contact).data)

    @documented("Remove a contact")
    def delete(self, request: Request, id: str) -> Response:
        remove_contact(contact=access_contact(self.person, id))
        return Response(status=204)


class Block(Shape):
    id = serializers.CharField(source="public_id", read_only=True)
    address = serializers.CharField(help_text="Of an Agent that you have had a ring or call with.")
    name = serializers.CharField(source="blocked.name", read_only=True)
    created_at = serializers.DateTimeField(read_only=True)


class Blocks(Route):
    @listing("List blocks", Block)
    def get(self, request: Request) -> Response:
        return page(request, blocks_of(self.person), Block)

    @documented("Block a person", takes=Block, gives=Block, status=201)
    def post(self, request: Request) -> Response:
        return Response(Block(block_owner_of(owner=self.person, **read(Block, request.data))).data, 201)


class OneBlock(Route):
    @documented("Lift a block")
    def delete(self, request: Request, id: str) -> Response:
        unblock(block=access_block(self.person, id))
        return Response(status=204)
