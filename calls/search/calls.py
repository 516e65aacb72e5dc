"""Finds calls. Each word must be somewhere in a call: in a line, its title or a party's name."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from django.db.models import QuerySet

from calls.models import Call
from calls.search.index import Span
from calls.search.searches import SPANS_AT_ONCE, Match, Search

# Given calls' ids, the titles and names that the searcher may see, each with its call's id.
Labels = Callable[[list[int]], Iterable[tuple[int, str]]]

_MATCHES = 3
_CALLS_AT_ONCE = 500
_SPANS_FOR_MORE_MATCHES = 3  # read of a call that is known to match


class _Candidate:
    """A call, and what is known so far of the words in it."""

    def __init__(self, wanted: frozenset[str], labels: list[Match], spans: dict[Span, frozenset[str]]) -> None:
        self._labels, self._spans = labels, spans
        self._unread = sorted(spans, key=lambda span: (len(spans[span]), span.last_id))  # the likeliest last
        self._lines: dict[int, Match] = {}
        self._spare = _SPANS_FOR_MORE_MATCHES
        self.missing = wanted.difference(*(label.words for label in labels))

    @property
    def may_match(self) -> bool:
        return all(any(word in self._spans[span] for span in reversed(self._unread)) for word in self.missing)

    def next_spans(self, most: int) -> list[Span]:
        if not self.missing:
            self._spare -= 1
            return [self._unread.pop()] if self._unread and self._spare >= 0 and len(self._lines) < _MATCHES else []
        spans: list[Span] = []
        if not self.may_match:
            return spans
        while self._unread and len(spans) < most:
            if self._spans[span := self._unread.pop()] & self.missing:
                spans.append(span)
        return spans

    def add(self, match: Match) -> None:
        self._lines[match.line_id] = match
        self.missing -= match.words

    def matches(self) -> list[Match]:
        """The lines with most words, newest first. One that shows a further word goes before one that does not."""
        lines = sorted(self._lines.values(), key=lambda match: (len(match.words), match.line_id), reverse=True)
        telling, shown = [], frozenset[str]()
        for match in [*lines, *self._labels]:
            if match.words - shown:
                telling.append(match)
                shown |= match.words
        best = list(dict.fromkeys([*telling, *lines[:_MATCHES]]))[:_MATCHES]
        return sorted(best, key=lambda match: not match.line_id)


def matching_calls(search: Search, calls: QuerySet[Call], labels: Labels, *, most: int) -> dict[int, list[Match]]:
    """The newest of `calls` that match, by id, newest first."""
    found: dict[int, list[Match]] = {}
    group: dict[int | None, _Candidate] = {}
    for call_id, candidate in _candidates(search, calls, labels):
        group[call_id] = candidate
        if len(group) == min(most - len(found), SPANS_AT_ONCE):
            found |= _confirm(search, group)
            group = {}
            if len(found) == most:
                break
    return found | _confirm(search, group)


def _candidates(search: Search, calls: QuerySet[Call], labels: Labels) -> Iterator[tuple[int, _Candidate]]:
    spans: dict[int | None, dict[Span, frozenset[str]]] = defaultdict(dict)
    for span, words in search.spans_by_word().items():
        spans[span.call_id][span] = words
    rest = newest_first = calls.order_by("-id").values_list("id", "public_id")
    while public_ids := dict(rest[:_CALLS_AT_ONCE]):
        search.check_clock()
        labelled = defaultdict(list)
        for call_id, text in labels(list(public_ids)):
            if words := search.words.found_in(text):
                labelled[call_id].append(Match(public_ids[call_id], text, words))
        for call_id in public_ids:
            candidate = _Candidate(search.words.all, labelled[call_id], spans[call_id])
            if candidate.may_match:
                yield call_id, candidate
        if len(public_ids) < _CALLS_AT_ONCE:
            return
        rest = newest_first.filter(id__lt=min(public_ids))


def _confirm(search: Search, group: dict[int | None, _Candidate]) -> dict[int, list[Match]]:
    """Reads the calls' lines in rounds, with one query for each round."""
    reading, each = list(group.values()), 1
    while reading:
        wanted = {candidate: spans for candidate in reading if (spans := candidate.next_spans(each))}
        if wanted:
            for call_id, match in search.read([span for spans in wanted.values() for span in spans]):
                group[call_id].add(match)
        reading, each = list(wanted), min(2 * each, SPANS_AT_ONCE // max(len(wanted), 1))
    return {call_id: each.matches() for call_id, each in group.items() if call_id and not each.missing}
