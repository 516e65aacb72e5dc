"""Text with line numbers, a patch's changes and marked findings: a page or an excerpt, and never a whole file."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import IO

from django.utils.html import escape, format_html
from django.utils.safestring import SafeString

from core.inspection import kind_in_words
from core.sizes import Json

_PAGE = 50_000  # characters
_SLACK = 2_000  # how far a page runs on to finish its last line
_AROUND = 60  # characters of an excerpt on each side of its finding
_LONGEST_FINDING = 300  # in an excerpt
_MARK = '<mark class="finding" title="{}" data-start="{}">{}</mark>'
_HUNK = re.compile(r"^@@ -\d+(?:,\d+)? \+\d+(?:,\d+)? @@", re.MULTILINE)


def marked(text: str, findings: Sequence[Json], start: int = 0) -> SafeString:
    """`text` begins at character `start` of what was inspected."""
    pieces, done = [], 0
    for each in findings:
        begin, end = max(each["start"] - start, done), min(each["end"] - start, len(text))
        if begin < end:
            found = format_html(_MARK, kind_in_words(each["kind"]), each["start"], text[begin:end])
            pieces += [escape(text[done:begin]), found]
            done = end
    return SafeString("".join([*pieces, escape(text[done:])]))


def _row(number: int, content: SafeString, change: str = "") -> str:
    # The stylesheet draws the number, so that copying the text leaves it behind.
    return f'<span class="{change}" data-number="{number}">{content}</span>'


def _skip(text: IO[str], count: int) -> int:
    """Gives the number of line ends passed."""
    line_ends = 0
    while count > 0 and (piece := text.read(min(count, _PAGE))):
        count, line_ends = count - len(piece), line_ends + piece.count("\n")
    return line_ends


def _changes(lines: list[str], *, in_hunk: bool) -> Iterator[str]:
    """What each line of a patch is. A removed line can begin with --- too, so a heading is known by its pair."""
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        if _HUNK.match(line):
            in_hunk = True
            yield "hunk"
        elif line.startswith("diff ") or (line.startswith("--- ") and following.startswith("+++ ")):
            in_hunk = False
            yield "names"
        elif line == "-- " and following[:1].isdigit():  # Git signs a mailed patch with its version
            in_hunk = False
            yield ""
        elif in_hunk:
            yield {"+": "added", "-": "removed"}.get(line[:1], "")
        else:
            yield "names" if line.startswith("+++ ") else ""


@dataclass(frozen=True)
class TextPage:
    rows: SafeString
    first_line: int
    last_line: int
    earlier: int | None  # an offset on the page before
    later: int | None


def page_of(text: IO[str], offset: int, findings: Sequence[Json] = ()) -> TextPage:
    """The page that holds character `offset`. Pages break at the first line end after each multiple of `_PAGE`."""
    text.seek(0)
    is_patch = bool(_HUNK.search(text.read(_PAGE)))
    text.seek(0)
    base = offset - offset % _PAGE
    line_ends = _skip(text, base)
    window = text.read(_PAGE + _SLACK + 1)
    begin = window.find("\n", 0, _SLACK) + 1 if base else 0
    if base + begin > offset:
        return page_of(text, base - 1, findings)
    if base and begin == len(window):  # past the end
        return page_of(text, 0, findings)
    end = window.find("\n", _PAGE, _PAGE + _SLACK) + 1 or _PAGE
    lines = window[begin:end].removesuffix("\n").split("\n")
    changes = _changes(lines, in_hunk=base > 0) if is_patch else [""] * len(lines)
    first_line, start, rows = line_ends + bool(begin) + 1, base + begin, []
    findings = [each for each in findings if each["end"] > start and each["start"] < base + end]
    for number, (line, change) in enumerate(zip(lines, changes, strict=True), first_line):
        rows.append(_row(number, marked(line.removesuffix("\r") + "\n", findings, start), change))
        start += len(line) + 1
    earlier, later = base + begin - 1 if base else None, base + end if end < len(window) else None
    return TextPage(SafeString("".join(rows)), first_line, first_line + len(lines) - 1, earlier, later)


def excerpts_of(text: IO[str], findings: Sequence[Json], most: int = 3) -> SafeString:
    """The lines of the first few findings, each cut to what is near it."""
    rows: list[str] = []
    shown_to = 0
    for each in findings:
        if len(rows) == most or each["end"] <= shown_to:
            continue
        start = max(each["start"] - _AROUND, 0)
        text.seek(0)
        _skip(text, start)
        before = text.read(each["start"] - start).rpartition("\n")[2]
        found = text.read(min(each["end"] - each["start"], _LONGEST_FINDING))
        after = text.read(_AROUND).partition("\n")[0].removesuffix("\r")
        content = marked(before + found + after, findings, each["start"] - len(before))
        cut = "…" if start and len(before) == _AROUND else "", "…" if len(after) == _AROUND else ""
        rows.append(_row(each["line"], format_html("{}{}{}\n", cut[0], content, cut[1])))
        shown_to = each["start"] + len(found + after)
    return SafeString("".join(rows))
