"""Makes invisible and direction-changing characters visible, on every page at once."""

import re

_JOINERS = "\u200c\u200d"
_SELECTORS = "\u180b-\u180d\ufe00-\ufe0f\U000e0100-\U000e01ef"
_UNSEEN = (
    "\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180e\u200b-\u200f\u2028-\u202e"
    f"\u2060-\u206f\u3164\ufeff\uffa0\ufff9-\ufffb\U0001d173-\U0001d17a\U000e0000-\U000e007f{_SELECTORS}"
)
_FLAGS = ("".join(chr(0xE0000 + ord(letter)) for letter in region) for region in ("gbeng", "gbsct", "gbwls"))
_KEPT = [
    r"<textarea\b[^>]*>[^<]*|<input\b[^>]*>",  # what is being edited must come back as it was
    f"\U0001f3f4(?:{'|'.join(_FLAGS)})\U000e007f",
    "(?<=[0-9#*])\ufe0f(?=\u20e3)",
    # One selector and one joiner after a letter or emoji outside ASCII. A longer run can hide a message.
    f"(?<=[^\x00-\x7f{_UNSEEN}])(?:[{_SELECTORS}][{_JOINERS}]?|[{_JOINERS}])",
]
_ANY = re.compile(f"[{_UNSEEN}]")
_PATTERN = re.compile(f"{'|'.join(_KEPT)}|([{_UNSEEN}])")


def reveal(html: str) -> str:
    if not _ANY.search(html):
        return html
    return _PATTERN.sub(lambda found: f"⟨U+{ord(found[1]):04X}⟩" if found[1] else found[0], html)
