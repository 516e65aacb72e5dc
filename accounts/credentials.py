"""How a feature describes a credential that a person holds. `membership/credentials.py` ends them."""

import enum
from collections.abc import Callable
from dataclasses import dataclass

from django.db import models

from accounts.events import Actor
from accounts.models import Person


class Ending(enum.Flag):
    DEMOTION = enum.auto()
    DEACTIVATION = enum.auto()
    PASSWORD_CHANGE = enum.auto()
    TWO_FACTOR_RESET = enum.auto()  # their phone is lost, with whatever was signed in on it
    PASSWORD_RESET = enum.auto()  # someone else may have had the account
    LEAVING = enum.auto()  # off-boarded, or their organisation is deleted


ALL_ACCESS_ENDS = Ending.PASSWORD_RESET | Ending.LEAVING
BROWSERS_SIGN_OUT = ALL_ACCESS_ENDS | Ending.PASSWORD_CHANGE | Ending.TWO_FACTOR_RESET


@dataclass(frozen=True)
class Credential:
    name: object  # a lazy translation
    tables: list[type[models.Model]]  # a test fails if a table that could hold one is under no kind
    ended_by: Ending
    end: Callable[[Person, Actor], object]  # true if they held any

    def end_if_due(self, person: Person, ending: Ending, by: Actor, ended: list[str]) -> None:
        """Adds its name to `ended` if they held any."""
        if ending in self.ended_by and self.end(person, by):
            ended.append(str(self.name))
