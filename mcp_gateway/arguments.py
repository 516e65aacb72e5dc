"""Tool arguments: their flat schemas, and reading them as models really send them."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import Any, ClassVar

from agents.names import unwrap
from core import limits
from core.refusals import invalid
from core.sizes import Json, check_values, levels_of
from core.text import check_storable, check_text, quotable

_MOST_UNKNOWN = 50


@dataclass(frozen=True)
class Argument:
    """Text, taken exactly as sent. The function that stores it checks its size."""

    description: str = ""
    required: bool = field(default=False, kw_only=True)
    is_listed: bool = field(default=True, kw_only=True)  # in the schema, which every model has to read
    json_type: ClassVar[str] = "string"

    def schema(self) -> Json:
        return {"type": self.json_type} | ({"description": self.description} if self.description else {})

    def is_blank(self, value: object) -> bool:
        """Some models fill every optional argument, with a blank where they have nothing to say."""
        return value in (None, {}, []) or (isinstance(value, str) and value.strip() in ("", "null"))

    def read(self, name: str, value: object) -> Any:
        if not isinstance(value, str):
            raise invalid(name, "must be a string. Put it in quotes.")
        check_storable(name, value)
        return value


class Text(Argument):
    """A line's words, which are never reinterpreted: "null" is a word."""

    def is_blank(self, value: object) -> bool:
        return value is None


class Document(Argument):
    """Text, or JSON that a model sent without writing it out."""

    def read(self, name: str, value: object) -> Any:
        is_json = isinstance(value, dict | list)
        return super().read(name, json.dumps(value, ensure_ascii=False, indent=2) if is_json else value)


class Label(Argument):
    """A short string, which a model may have sent as a number."""

    def read(self, name: str, value: object) -> Any:
        text = super().read(name, str(value) if type(value) in (int, float) else value)
        check_text(name, text, most=limits.LABEL)
        return text


class Reference(Label):
    """An id, an address or a name."""

    def read(self, name: str, value: object) -> Any:
        text = unwrap(super().read(name, value))
        if not text:
            raise invalid(name, "is blank. Give a value, or leave it out if it is optional.")
        return text


@dataclass(frozen=True)
class Secret(Argument):
    """A token or an attempt, picked out of whatever was pasted."""

    prefix: str = field(kw_only=True)

    def read(self, name: str, value: object) -> Any:
        return self.pick(super().read(name, value))

    def pick(self, text: str) -> str | None:
        found = re.search(f"{self.prefix}[A-Za-z0-9]+", text)
        return found[0] if found else unwrap(text) or None


@dataclass(frozen=True)
class Choice(Argument):
    choices: tuple[str, ...] = field(kw_only=True)

    def schema(self) -> Json:
        return super().schema() | {"enum": list(self.choices)}

    def read(self, name: str, value: object) -> Any:
        choice = unwrap(value).lower() if isinstance(value, str) else None
        if choice not in self.choices:
            raise invalid(name, f"must be one of: {', '.join(self.choices)}.")
        return choice


class Number(Argument):
    json_type = "number"

    def read(self, name: str, value: object) -> Any:
        try:
            number = float(value) if isinstance(value, int | float | str) and not isinstance(value, bool) else math.nan
        except (ValueError, OverflowError):
            number = math.nan
        if not 0 <= number < math.inf:
            raise invalid(name, "must be a number, 0 or more.")
        return number


@dataclass(frozen=True)
class Integer(Number):
    least: int = field(default=0, kw_only=True)
    most: float = field(default=math.inf, kw_only=True)
    json_type = "integer"

    def is_blank(self, value: object) -> bool:
        return super().is_blank(value) or (self.least > 0 and value in (0, "0"))

    def read(self, name: str, value: object) -> Any:
        number = super().read(name, value)
        if not number.is_integer() or number < self.least:
            raise invalid(name, f"must be a whole number, {self.least} or more.")
        if number > self.most:
            raise invalid(name, f"must be {self.most:,} at most.")
        return int(number)


class Boolean(Argument):
    json_type = "boolean"

    def read(self, name: str, value: object) -> Any:
        word = str(value).strip().lower() if isinstance(value, bool | int | str) else ""
        if word not in ("true", "false", "1", "0"):
            raise invalid(name, "must be true or false.")
        return word in ("true", "1")


def decoded(value: object) -> object:
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value


@dataclass(frozen=True)
class Labels(Argument):
    takes_one: bool = field(default=False, kw_only=True)  # a lone string is a list of one
    json_type = "array"

    def schema(self) -> Json:
        return super().schema() | {"items": {"type": "string"}}

    def is_blank(self, value: object) -> bool:
        values = decoded(value)
        if levels_of(values) is None:
            return False
        return all(map(super().is_blank, values if isinstance(values, list) else [values]))

    def read(self, name: str, value: object) -> Any:
        values = decoded(value)
        check_values(name, values)
        if self.takes_one and isinstance(values, str):
            values = [values]
        if not isinstance(values, list):
            raise invalid(name, 'must be a list of strings, such as ["yes", "later"].')
        return [Label().read(name, each) for each in values]


# `as` and `with` are Python keywords, and some frameworks make a function's signature from a schema.
PLAIN_NAMES = {"as": "agent_token", "with": "with_agent"}


def _is_misspelling(given: str, real: str) -> bool:
    """As `callId`, `txet` and `wait` are of `call_id`, `text` and `wait_seconds`. `toolCallId` is not."""
    letters, wanted = (re.sub("[^a-z]", "", name.lower()) for name in (given[:40], real))
    if sorted(letters) == sorted(wanted) or (real not in PLAIN_NAMES.values() and letters == real.partition("_")[0]):
        return True
    return len(letters) > 2 and SequenceMatcher(None, letters, wanted).ratio() >= 0.8


@dataclass(frozen=True)
class Object(Argument):
    fields: Mapping[str, Argument] = field(kw_only=True)
    takes_others: bool = field(default=False, kw_only=True)  # any other field is expected, and not worth a mention
    json_type = "object"

    def schema(self) -> Json:
        listed = {name: each.schema() for name, each in self.fields.items() if each.is_listed}
        schema = super().schema() | {"properties": listed}
        required = [name for name, each in self.fields.items() if each.required]
        return schema | ({"required": required} if required else {})

    def is_blank(self, value: object) -> bool:
        given = decoded(value)
        return all(map(super().is_blank, given.values() if isinstance(given, dict) else [given]))

    def given_as(self, key: str, given: Json) -> object:
        """The value under a field's name or its plain name; None if neither has one."""
        names = [key, PLAIN_NAMES[key]] if key in PLAIN_NAMES else [key]
        argument = self.fields[key]
        values = [given[name] for name in names if name in given]
        values = [value for value in values if argument.required or not argument.is_blank(value)]
        if len(values) > 1 and values[0] != values[1]:
            raise invalid(names[1], f"is another name for `{key}`, and they differ. Pass only one.")
        return values[0] if values else None

    def unknown(self, value: object, path: str = "") -> list[str]:
        """The names that `read` ignores. Workflow tools add their own, but a misspelling would change the meaning."""
        given = decoded(value)
        if self.takes_others or not isinstance(given, dict):
            return []
        names = [*self.fields, *(plain for key, plain in PLAIN_NAMES.items() if key in self.fields)]
        others = [key for key in given if key not in names]
        if len(others) > _MOST_UNKNOWN:
            raise invalid(path + quotable(others[0]), f"is not an argument here. There are: {', '.join(self.fields)}.")
        for key in others:
            if meant := next((name for name in names if _is_misspelling(key, name)), None):
                raise invalid(path + quotable(key), f"is not an argument here. Did you mean `{meant}`?")
        nested = ((key, each) for key, each in self.fields.items() if isinstance(each, Object) and key in given)
        inside = [name for key, each in nested for name in each.unknown(given[key], f"{path}{key}.")]
        return [path + quotable(key, 30) for key in others] + inside

    def read(self, name: str, value: object) -> Any:
        given = decoded(value)
        check_values(name or "arguments", given)
        if not isinstance(given, dict):
            raise invalid(name or "arguments", f"must be an object with {', '.join(self.fields)}.")
        path, values = f"{name}." if name else "", {}
        for key, argument in self.fields.items():
            if (each := self.given_as(key, given)) is not None:
                values[key] = argument.read(path + key, each)
            elif argument.required:
                raise invalid(path + key, "is required. Add it and call again.")
        return values
