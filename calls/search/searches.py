"""One person's or Agent's search: where its words may be, and reading those places."""

import heapq
import time
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _

from calls.models import AWAITS_INDEX, WRITTEN_BY_SOMEONE, Gate, Line
from calls.search.index import Span, spans_holding, texts_of
from core import limits
from core.database import check_not_cancelled
from core.refusals import Refusal
from core.searching import Words, grams_needed
from core.sizes import Json

SPANS_AT_ONCE = 32
_UNINDEXED_SPAN = 100  # lines
_WORDS_LOOKED_UP = 8  # the longest; the others are only checked in the lines that are read


@dataclass(frozen=True)
class Match:
    id: str  # a line's public id; or the call's, for its title or a party's name
    text: str
    words: frozenset[str]
    line_id: int = 0

    def as_json(self, words: Words) -> Json:
        return {"id": self.id, "snippet": words.snippet(self.text)}


class Search:
    """`lines` are those that the searcher may see, and nothing else is ever matched or quoted.

    `key` and `within` only save work: the searcher's key in the index, and the calls that `lines` can be on.
    """

    def __init__(self, words: Words, *, lines: QuerySet[Line], key: int, within: Q) -> None:
        self.words, self._lines, self._key, self._within = words, lines, key, within
        self._longest = sorted(words.all, key=lambda word: (-len(word), word))[:_WORDS_LOOKED_UP]
        self._deadline = time.thread_time() + limits.SEARCH_CPU_SECONDS

    def lift_limit(self) -> None:
        self._deadline = float("inf")

    def check_clock(self) -> None:
        check_not_cancelled()
        if time.thread_time() > self._deadline:
            message = _("This search has too much to read. Use longer or rarer words, or add a filter.")
            raise Refusal("unavailable", message)

    def spans_by_word(self) -> dict[Span, frozenset[str]]:
        """Each span that may hold any of the words, with those that it may."""
        unindexed = self._unindexed()
        spans: dict[Span, frozenset[str]] = {}
        for group in [*([word] for word in self._longest), self.words.all.difference(self._longest)]:
            if words := frozenset(group):
                found = self._indexed(words)
                spans |= dict.fromkeys(found, words) | {span: spans[span] | words for span in found & spans.keys()}
        return spans | dict.fromkeys(unindexed, self.words.all)

    def _indexed(self, words: frozenset[str]) -> set[Span]:
        """The blocks that may hold all of these. A word that is not looked up may be in any of the searcher's."""
        self.check_clock()
        grams = {gram for word in words.intersection(self._longest) for gram in grams_needed(word)}
        return spans_holding(grams | {self._key})

    def _unindexed(self) -> list[Span]:
        """Ask before the index, so that a line that is indexed in between is found twice and not missed."""
        by_call = defaultdict(list)
        waiting = Line.objects.filter(AWAITS_INDEX, self._within).order_by("call_id", "id")
        for call_id, line_id, gate in waiting.values_list("call_id", "id", "gate"):
            by_call[call_id, line_id if gate == Gate.SECRET else 0].append(line_id)  # it may lie far from the rest
        parts = (
            (call_id, ids[start : start + _UNINDEXED_SPAN])
            for (call_id, _), ids in by_call.items()
            for start in range(0, len(ids), _UNINDEXED_SPAN)
        )
        return [Span(call_id, ids[0], ids[-1]) for call_id, ids in parts]

    def read(self, spans: Collection[Span]) -> Iterator[tuple[int | None, Match]]:
        """The visible lines in these spans that hold any of the words, each with its call's id."""
        self.check_clock()
        ranges: list[Any] = [Q(call_id=span.call_id, id__range=(span.first_id, span.last_id)) for span in spans]
        lines = self._lines.filter(Q(*ranges, _connector=Q.OR), WRITTEN_BY_SOMEONE)
        for line_id, public_id, call_id, text in texts_of(lines):
            if found := self.words.found_in(text):
                self.check_clock()
                yield call_id, Match(public_id, text, found, line_id)

    def matching_lines(self, *, newest_first: bool, beyond: int | None = None) -> Iterator[Match]:
        """The lines that hold all the words, in order, from the one after the id `beyond`."""
        sign = -1 if newest_first else 1
        done = sign * beyond if beyond else float("-inf")
        ahead = []  # each span under the place in the order where it starts, the next one last
        for span in [*self._unindexed(), *self._indexed(self.words.all)]:
            start, end = sorted((sign * span.first_id, sign * span.last_id))
            if end > done:
                ahead.append((start, span))
        ahead.sort(key=lambda each: -each[0])
        found: dict[int, Match] = {}
        places: list[int] = []
        at_once = 2
        while ahead:
            for _span, match in self.read([span for _place, span in ahead[-at_once:]]):
                place = sign * match.line_id
                if match.words == self.words.all and place > done and place not in found:
                    found[place] = match
                    heapq.heappush(places, place)
            del ahead[-at_once:]
            at_once = min(2 * at_once, SPANS_AT_ONCE)
            # Calls' spans interleave, so a line is next only once no unread span starts before it.
            while places and (not ahead or places[0] < ahead[-1][0]):
                yield found.pop(done := heapq.heappop(places))
