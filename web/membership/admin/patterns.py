"""An organisation's patterns as text: one on each line, as `name: regex`."""

from typing import Any

from django import forms
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from core.inspection.patterns import MOST_PATTERNS, check_patterns
from core.refusals import Refusal
from core.sizes import Json
from web.forms.wording import in_plain_words


def _as_text(patterns: list[Json] | None) -> str:
    # The API allows a colon in a name, and a line break or an outer space in a regex, which a line here cannot hold.
    return "\n".join(f"{each['name'].replace(':', '')}: {_on_one_line(each['regex'])}" for each in patterns or [])


def _on_one_line(regex: str) -> str:
    regex = regex.replace("\n", r"\n").replace("\r", r"\r")
    return regex if regex == regex.strip() else f"(?:{regex})"


class PatternsField(forms.Field):
    widget = forms.Textarea(
        {"rows": 4, "spellcheck": "false", "placeholder": gettext_lazy("a customer number: CUST-[0-9]+")}
    )

    def prepare_value(self, value: Any) -> str:
        return value if isinstance(value, str) else _as_text(value)

    def has_changed(self, initial: Any, data: Any) -> bool:
        return not self.disabled and _as_text(initial) != (data or "").strip().replace("\r\n", "\n")

    def to_python(self, value: Any) -> list[Json] | None:
        patterns: list[Json] = []
        for number, line in enumerate(self.prepare_value(value).split("\n"), 1):
            if len(patterns) > MOST_PATTERNS:
                break  # enough to be refused
            name, colon, regex = line.partition(":")
            if colon:
                patterns.append({"name": " ".join(name.split()), "regex": regex.strip()})
            elif line.strip():
                problem = _("Line %(number)d has no colon. Write a name, a colon, and then the pattern.")
                raise forms.ValidationError(problem % {"number": number})
        try:
            check_patterns(patterns)
        except Refusal as refusal:
            raise forms.ValidationError(in_plain_words(refusal, beside="patterns")) from None
        return patterns or None
