"""The Inbox's order, and which prompts share a card. It sorts a few columns of each, and loads only those shown."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from django.utils.translation import ngettext

from accounts.models import Person
from accounts.partners import partner_ids
from core import limits
from switchboard_operator.decisions import IN_BULK
from switchboard_operator.models import Decision, Prompt, PromptKind
from switchboard_operator.prompts import live_prompts, prompts_of
from web.calls.prompts import PromptView, views_of

_FEW = 4  # up to this many like prompts keep a card each
_PREVIEWED = 3


class Standing(IntEnum):
    OWN = 0
    KNOWN = 1
    STRANGER = 2


class Likeness(NamedTuple):
    """What prompts on one card have in common: for rings the caller, and for lines the call and both Agents too."""

    kind: str
    caller_id: int  # a person
    where: tuple[int | None, ...]


def _likeness(kind: str, caller_id: int, *where: int | None) -> Likeness:
    return Likeness(kind, caller_id, () if kind == PromptKind.RING else where)


def likeness_of(prompt: Prompt) -> Likeness:
    return _likeness(prompt.kind, prompt.asker.owner_id, prompt.call_id, prompt.asker_id, prompt.agent_id)


@dataclass
class Bundle:
    """Like prompts, oldest first. A bundle of one is shown as that prompt."""

    kind: str
    standing: Standing
    ids: list[str]
    views: list[PromptView] = field(default_factory=list)  # of the first few, once `load` has run

    @property
    def count(self) -> int:
        return len(self.ids)

    @property
    def first(self) -> PromptView:
        return self.views[0]

    @property
    def unseen(self) -> int:
        return self.count - len(self.views)

    @property
    def covered(self) -> list[str]:
        """Those that one press decides."""
        return self.ids[: limits.DECISIONS_AT_ONCE]

    def one_by_one(self) -> list["Bundle"]:
        return [Bundle(self.kind, self.standing, [each]) for each in self.ids]

    def cards(self) -> list["Bundle"]:
        return [self] if self.count > _FEW and self.kind in IN_BULK else self.one_by_one()

    @property
    def buttons(self) -> list[tuple[str, str, str]]:
        """As `PromptView.buttons`."""
        count = len(self.covered)
        if self.kind == PromptKind.RING:
            labels = {Decision.DENY: ngettext("Decline %(count)s ring", "Decline %(count)s rings", count)}
        else:
            allow = ngettext("Allow %(count)s line", "Allow %(count)s lines", count)
            send = ngettext("Send %(count)s line", "Send %(count)s lines", count)
            labels = {
                Decision.ALLOW: send if self.kind == PromptKind.OUTGOING else allow,
                Decision.DENY: ngettext("Drop %(count)s line", "Drop %(count)s lines", count),
            }
        return [
            (decision.value, label % {"count": count}, "danger" if decision == Decision.DENY else "")
            for decision, label in labels.items()
        ]


def bundles_of(owner: Person) -> dict[Likeness, Bundle]:
    """The owner's own Agents, then people they know, then strangers. Each caller's bundles stay together.

    Among equals, rings and questions lead, since an Agent can do nothing until they are answered; then the oldest.
    """
    columns = ("public_id", "asker__organisation_id", "kind", "asker__owner_id", "call_id", "asker_id", "agent_id")
    contact_ids = set(owner.contacts.values_list("other_id", flat=True))
    partners = functools.cache(lambda: partner_ids(owner.organisation_id))
    bundles: dict[Likeness, Bundle] = {}
    rows = live_prompts().filter(owner=owner).order_by("id").values_list(*columns)
    for public_id, organisation_id, kind, caller_id, *where in rows:
        likeness = _likeness(kind, caller_id, *where)
        if likeness not in bundles:
            is_known = (
                organisation_id == owner.organisation_id or caller_id in contact_ids or organisation_id in partners()
            )
            standing = Standing.OWN if caller_id == owner.id else Standing.KNOWN if is_known else Standing.STRANGER
            bundles[likeness] = Bundle(kind, standing, [])
        bundles[likeness].ids.append(public_id)

    def urgency(likeness: Likeness) -> tuple[int, bool]:
        return bundles[likeness].standing, likeness.kind not in (PromptKind.RING, PromptKind.QUESTION)

    by_caller = defaultdict(list)
    for likeness in sorted(bundles, key=urgency):
        by_caller[likeness.caller_id].append(likeness)
    return {likeness: bundles[likeness] for theirs in by_caller.values() for likeness in theirs}


def strangers_rings(bundles: Sequence[Bundle]) -> Bundle:
    theirs = [bundle for bundle in bundles if bundle.kind == PromptKind.RING and bundle.standing == Standing.STRANGER]
    return Bundle(PromptKind.RING, Standing.STRANGER, [each for bundle in theirs for each in bundle.ids])


def load(owner: Person, bundles: Sequence[Bundle]) -> None:
    """Fills in their `views`. A prompt that was closed a moment ago gets none."""
    wanted = {each for bundle in bundles for each in bundle.ids[:_PREVIEWED]}
    views = {view.prompt.public_id: view for view in views_of(prompts_of(owner).filter(public_id__in=wanted))}
    for bundle in bundles:
        bundle.views = [views[each] for each in bundle.ids[:_PREVIEWED] if each in views]
