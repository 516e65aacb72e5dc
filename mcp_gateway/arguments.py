"""Tool arguments: their flat schemas, and reading them as models really send them."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

from agents.names import unwrap
from core import limits
from core.refusals import invalid
from core.sizes import Json
from core.text import check_storable, check_text, quotable


@dataclass(frozen=True)
class Argument:
    """Text, taken exactly as sent. The function that stores it checks its size."""

    description: str = ""
    required: bool = field(default=False, kw_only=True)
    json_type: ClassVar[str] = "string"

    def schema(self) -> Json:
        return {"type": self.json_type} | ({"description": self.description} if self.description else {})

    def read(self, name: str, value: object) -> Any:
        if not isinstance(value, str):
            raise invalid(name, "must be a string. Put it in quotes.")
        check_storable(name, value)
        return value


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
    json_type = "integer"

    def read(self, name: str, value: object) -> Any:
        number = super().read(name, value)
        if not number.is_integer() or number < self.least:
            raise invalid(name, f"must be a whole number, {self.least} or more.")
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


class Labels(Argument):
    json_type = "array"

    def schema(self) -> Json:
        return super().schema() | {"items": {"type": "string"}}

    def read(self, name: str, value: object) -> Any:
        values = decoded(value)
        if not isinstance(values, list):
            raise invalid(name, 'must be a list of strings, such as ["yes", "later"].')
        return [Label().read(name, each) for each in values]


@dataclass(frozen=True)
class Object(Argument):
    fields: Mapping[str, Argument] = field(kw_only=True)
    ignores_others: bool = field(default=False, kw_only=True)
    json_type = "object"

    def schema(self) -> Json:
        schema = super().schema() | {"properties": {name: each.schema() for name, each in self.fields.items()}}
        required = [name for name, each in self.fields.items() if each.required]
        return schema | ({"required": required} if required else {})

    def read(self, name: str, value: object) -> Any:
        given = decoded(value)
        if not isinstance(given, dict):
            raise invalid(name or "arguments", f"must be an object with {', '.join(self.fields)}.")
        path = f"{name}." if name else ""
        for key in given:
            if key not in self.fields and not self.ignores_others:
                raise invalid(path + quotable(key), f"is not an argument here. There are: {', '.join(self.fields)}.")
        values = {}
        for key, argument in self.fields.items():
            each = given.get(key)
            if argument.required and each is None:
                raise invalid(path + key, "is required. Add it and call again.")
            if argument.required or each not in (None, "", "null"):
                values[key] = argument.read(path + key, each)
        return values
