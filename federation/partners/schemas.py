"""What a partner's server may send. It is untrusted, so every field is bounded and an unknown one is refused."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from agents.names import ADDRESS
from core import limits
from core.refusals import Refusal
from core.sizes import check_values
from core.text import check_storable, quotable
from federation.partners.client import unreadable

EVENTS_AT_ONCE = 20
CALLS_AT_ONCE = 1_000

S = TypeVar("S", bound=BaseModel)


def _storable(text: str) -> str:
    check_storable("text", text)
    return text


def _text(most: int, least: int = 0) -> Any:
    return Field(min_length=least, max_length=most)


Storable = AfterValidator(_storable)
Id = Annotated[str, Field(pattern="^[a-z2-7]{16}$")]
IdOrNone = Annotated[str, Field(pattern="^([a-z2-7]{16})?$")]
Address = Annotated[str, Field(pattern=f"^{ADDRESS.pattern}$")]
Token = Annotated[str, Field(pattern="^[A-Za-z0-9_-]{24,200}$")]
Number = Annotated[int, Field(ge=0, lt=2**53)]
# Near either end of the calendar, a change of time zone overflows.
Moment = Annotated[AwareDatetime, Field(gt=datetime(2000, 1, 1, tzinfo=UTC), lt=datetime(3000, 1, 1, tzinfo=UTC))]
Label = Annotated[str, _text(limits.LABEL), Storable]
Name = Annotated[str, _text(limits.NAME, 1), Storable, AfterValidator(lambda name: " ".join(name.split()) or "?")]


class Shape(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class Owner(Shape):
    id: Annotated[str, Field(pattern="^[A-Za-z0-9_-]{1,64}$")]
    name: Name


class Event(Shape):
    id: Id


class Ring(Event):
    type: Literal["ring"]
    caller: Address
    to: Address
    owner: Owner
    title: Label = ""


class Answer(Event):
    type: Literal["answer"]
    owner: Owner


class Artifact(Shape):
    name: Label
    media_type: Label
    content: Annotated[str, _text(limits.ARTIFACT_BYTES), Storable]


class Line(Event):
    type: Literal["line"]
    line: Id
    text: Annotated[str, _text(limits.TEXT), Storable]  # empty in a line that only moves a state
    artifact: Artifact | None = None
    files: Annotated[list[Id], Field(max_length=limits.FILES_PER_LINE)] = []
    person: bool = False
    redacted: bool = False
    attention: Annotated[list[Address], Field(max_length=1)] = []
    kind: Literal["decision", "task", "question"] | None = None
    due: Label | None = None
    replaces: Id | None = None
    answer: Id | None = None
    about: Id | None = None
    state: Annotated[str, Field(pattern="^[a-z]{1,20}$")] | None = None


class Outcome(Event):
    type: Literal["outcome"]
    line: Id
    status: Literal["held", "delivered", "undelivered"]
    reason: Literal["denied", "expired", "hang_up", "refused"] = "refused"


class Receipt(Event):
    type: Literal["receipt"]
    lines: Annotated[list[Id], Field(min_length=1, max_length=200)]


class Plain(Event):
    type: Literal["hang_up", "nothing"]


AnyEvent = Annotated[Ring | Answer | Line | Outcome | Receipt | Plain, Field(discriminator="type")]


class Events(Shape):
    op: Literal["events"]
    call: Id
    after: Number
    after_id: IdOrNone
    events: Annotated[list[AnyEvent], Field(min_length=1, max_length=EVENTS_AT_ONCE)]


class Received(Shape):
    received: Number
    received_id: IdOrNone


class File(Shape):
    op: Literal["file"]
    call: Id
    name: Label
    media_type: Label
    size: Number
    sha256: Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


class Upload(Shape):
    id: Id
    path: Annotated[str, Field(pattern=r"^/bytes/[A-Za-z0-9_][A-Za-z0-9_.:-]{0,500}$")] | None


class Position(Shape):
    call: Id
    received: Number
    acknowledged: Number


class Check(Shape):
    op: Literal["check"]
    restored_at: Moment | None
    calls: Annotated[list[Position], Field(max_length=CALLS_AT_ONCE)]


class Checked(Shape):
    restored_at: Moment | None
    out_of_step: Annotated[list[Id], Field(max_length=CALLS_AT_ONCE)]


class Close(Shape):
    op: Literal["close"]
    call: Id
    cause: Literal["out_of_step", "unreachable"]


class Credential(Shape):
    op: Literal["credential"]
    token: Token
    renew: bool


class End(Shape):
    op: Literal["end"]


class Paired(Shape):
    code: Annotated[str, Field(pattern="^[a-z0-9]{8}$")]
    name: Name
    token: Token
    restored_at: Moment | None


class Pair(Paired):
    op: Literal["pair"]
    url: Annotated[str, Field(pattern=r"^https?://[^/?#\s]{1,300}$"), Storable]


Request = Events | File | Check | Close | Credential | End | Pair
_REQUEST: TypeAdapter[Request] = TypeAdapter(
    Annotated[Request, Field(discriminator="op")], config=ConfigDict(defer_build=True)
)


def read_request(data: object) -> Request:
    check_values("data", data)
    try:
        return _REQUEST.validate_python(data)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        where = quotable(".".join(map(str, first["loc"])))
        raise Refusal("invalid_argument", f"`{where}` cannot be used ({first['type']}). Nothing was changed.") from None


def read_reply(shape: type[S], data: object) -> S:
    try:
        return shape.model_validate(data)
    except (ValidationError, Refusal):
        raise unreadable() from None
