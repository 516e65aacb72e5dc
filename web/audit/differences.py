"""What changed between two versions of an Agent's guidance."""

import re

from rapidfuzz.distance import Indel

_MOST_RUNS = 200  # more would be slow to render, and nobody could read them


def differences(old: str, new: str) -> list[tuple[str, str]]:
    """Runs of words, each `same`, `removed` or `added`.

    difflib takes cubic time on repetitive text. This comparison takes about the same time for any text of one length.
    """
    before, after = (re.findall(r" ?\w+|\W", text) for text in (old, new))
    kept = [(block.a, block.b, block.size) for block in Indel.editops(before, after).as_matching_blocks()]
    if 3 * len(kept) > _MOST_RUNS:  # keep the longest unchanged runs, and the empty one that marks the end
        kept = [*sorted(sorted(kept, key=lambda block: -block[2])[: _MOST_RUNS // 3 - 1]), kept[-1]]
    runs, old_at, new_at = [], 0, 0
    for old_start, new_start, size in kept:
        runs += [("removed", before[old_at:old_start]), ("added", after[new_at:new_start])]
        old_at, new_at = old_start + size, new_start + size
        runs.append(("same", after[new_start:new_at]))
    return [(change, "".join(words)) for change, words in runs if words]
