"""A form that edits something notices what others changed after it was shown.

It carries a snapshot: a digest of each value that it showed. Bind it while its subject is locked, with the subject's
present values as `initial`, and write before letting go.
"""

import re
from typing import Any

from django import forms
from django.utils.html import format_html
from django.utils.translation import gettext as _

from core.tokens import digest

SNAPSHOT = "snapshot"


def _digest_of(field: forms.Field, value: Any) -> str:
    """The same for a stored value and for what a browser sends back of it."""
    if isinstance(field, forms.BooleanField):
        value = bool(value)
    texts = [str(each) for each in _as_list(field.prepare_value(value))]
    line_break = "\n" if isinstance(field.widget, forms.Textarea) else ""
    texts = [re.sub(r"\r\n?|\n", line_break, text) for text in texts]
    return digest(repr(sorted(text.strip() if getattr(field, "strip", False) else text for text in texts)))[:16]


def _as_list(value: Any) -> list[Any]:
    return [each for each in (value if isinstance(value, list | tuple) else [value]) if each not in (None, "")]


def _read_snapshot(data: Any, name: str) -> dict[str, str]:
    return dict(re.findall(r"(\w+):(\w+)", data.get(name, "")))


def _in_words(field: forms.Field, value: Any) -> str:
    values = _as_list(field.prepare_value(value))
    if isinstance(field, forms.ModelChoiceField) and field.queryset is not None:
        values = [field.label_from_instance(each) for each in field.queryset.filter(pk__in=values)]
    elif isinstance(field, forms.ChoiceField):
        choices: Any = field.choices
        groups = [label if isinstance(label, list | tuple) else [(key, label)] for key, label in choices]
        labels = {key: label for group in groups for key, label in group}
        values = [labels.get(each, each) for each in values]
    return ", ".join(map(str, values)) or _("(Empty)")


class NoticesChanges(forms.BaseForm):
    """A field left alone takes the newer value. One that both changed is refused once, and shows the newer value."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.clashes: list[str] = []
        for name, shown in _read_snapshot(self.data, self.add_prefix(SNAPSHOT)).items():
            if name in self.fields:
                self._merge(self[name], shown)

    def _merge(self, bound: forms.BoundField, shown: str) -> None:
        now, typed = _digest_of(bound.field, bound.initial), _digest_of(bound.field, bound.data)
        if now in (shown, typed):
            return
        if typed != shown:
            bound.field.widget.attrs["autofocus"] = not self.clashes  # it may be far down the page
            self.clashes.append(bound.name)
            return
        data: Any = self.data
        self.data = data = data.copy()
        data.setlist(bound.html_name, [str(each) for each in _as_list(bound.field.prepare_value(bound.initial))])

    def full_clean(self) -> None:
        super().full_clean()
        for name in self.clashes:
            words = _("This was changed while you were editing it. Save again to replace it with yours. It is now:")
            newer = _in_words(self.fields[name], self[name].initial)
            self.add_error(name, format_html('{} <bdi class="newer">{}</bdi>', words, newer))

    def snapshot(self) -> str:
        """The hidden input. It is always of the present values, so a form that comes back can be saved."""
        digests = " ".join(f"{each.name}:{_digest_of(each.field, each.initial)}" for each in self.visible_fields())
        return format_html('<input type="hidden" name="{}" value="{}">', self.add_prefix(SNAPSHOT), digests)


class NoticesRemovals(forms.BaseInlineFormSet):  # type: ignore[type-arg]
    """A row that someone else removed stays removed. If it was edited here, it comes back once as a new row."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.returned = range(0)
        if self.is_bound and any(name.endswith(f"-{SNAPSHOT}") for name in self.data):
            self._leave_out_removed_rows()

    def _leave_out_removed_rows(self) -> None:
        data: Any = self.data
        rows: dict[int, dict[str, str]] = {}
        others = data.copy()
        for name in data:
            if found := re.fullmatch(rf"{self.prefix}-([0-9]{{1,4}})-(\w+)", name):
                rows.setdefault(int(found[1]), {})[found[2]] = others.pop(name)[-1]
        ids = {str(each.pk) for each in self.get_queryset()}
        ordered = [rows[number] for number in sorted(rows)]
        kept, new = [row for row in ordered if row.get("id") in ids], [row for row in ordered if not row.get("id")]
        removed = [row for row in ordered if row.get("id") and row["id"] not in ids]
        if not removed:
            return
        edited = [row | {"id": "", SNAPSHOT: ""} for row in removed if self._was_edited(row)]
        for number, row in enumerate(kept + edited + new):
            others.update({f"{self.prefix}-{number}-{name}": value for name, value in row.items()})
        others[f"{self.prefix}-INITIAL_FORMS"] = str(len(kept))
        others[f"{self.prefix}-TOTAL_FORMS"] = str(len(kept + edited + new))
        self.data, self.returned = others, range(len(kept), len(kept + edited))

    def _was_edited(self, row: dict[str, str]) -> bool:
        shown, fields = _read_snapshot(row, SNAPSHOT), self.form.base_fields
        changed = (_digest_of(fields[name], row.get(name)) != shown[name] for name in fields if name in shown)
        return not row.get("DELETE") and any(changed)

    def full_clean(self) -> None:
        super().full_clean()
        for number in self.returned:
            self.forms[number].add_error(None, _("This was removed while you were editing it. Save again to add it."))
