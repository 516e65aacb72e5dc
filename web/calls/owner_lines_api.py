"""An owner's own words, on a call or in private."""

from rest_framework import serializers

from calls.minutes import DECISION, STATES, TASK
from calls.models import Outcome
from core import limits
from switchboard_operator.lines.gates import status_of_line, why_held
from switchboard_operator.owner_messages import Spoken
from web.api.base import Shape


class NewMessage(Shape):
    text = serializers.CharField(trim_whitespace=False, allow_blank=True)
    key = serializers.CharField(
        required=False, allow_blank=True, allow_null=True, max_length=limits.LABEL, help_text="Repeat it to retry."
    )


class NewLine(NewMessage):
    text = serializers.CharField(
        required=False, trim_whitespace=False, allow_blank=True, help_text="With `files`, it defaults to their names."
    )
    files = serializers.ListField(
        required=False, child=serializers.CharField(max_length=limits.LABEL), help_text="Ids of your own uploads."
    )
    agent = serializers.CharField(
        required=False, allow_blank=True, allow_null=True, help_text="Needed if several of yours are on the call."
    )
    private = serializers.BooleanField(required=False, help_text="For your own Agent alone.")
    attention = serializers.ListField(required=False, child=serializers.CharField(max_length=limits.LABEL))
    kind = serializers.ChoiceField([DECISION, TASK], required=False, allow_null=True)
    about = serializers.CharField(required=False, allow_null=True, max_length=limits.LABEL)
    state = serializers.ChoiceField(STATES, required=False, allow_null=True)


class Reached(Shape):
    address = serializers.CharField()
    status = serializers.ChoiceField(Outcome.choices)
    reason = serializers.CharField(required=False)


class Said(Shape):
    id = serializers.CharField()
    status = serializers.ChoiceField(Outcome.choices)
    call_id = serializers.CharField(allow_null=True)
    recipients = Reached(many=True)
    repeat = serializers.BooleanField()


def describe_spoken(spoken: Spoken) -> object:
    line = spoken.line
    recipients = [
        {"address": each.listener.address, "status": each.outcome}
        | ({"reason": why_held(each)} if each.outcome == Outcome.HELD else {})
        for each in spoken.deliveries
    ]
    if line.written_for:
        recipients = [{"address": line.written_for.address, "status": Outcome.DELIVERED}]
    return {
        "id": line.public_id,
        "status": status_of_line(spoken.deliveries) if line.is_spoken else Outcome.DELIVERED,
        "call_id": line.call.public_id if line.call else None,
        "recipients": recipients,
        "repeat": spoken.repeat,
    }
