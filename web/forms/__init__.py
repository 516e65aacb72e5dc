"""What the pages' forms share."""

import contextlib
from collections.abc import Iterator
from typing import Any

from django import forms
from django.contrib import messages
from django.forms.renderers import TemplatesSetting
from django.http import HttpRequest

from core.refusals import Refusal
from web.forms.wording import in_plain_words


class Renderer(TemplatesSetting):
    form_template_name = "forms/form.html"


class Paragraphs(forms.CharField):
    def __init__(self, *, rows: int, **options: Any) -> None:
        super().__init__(widget=forms.Textarea({"rows": rows}), strip=False, **options)

    def to_python(self, value: Any) -> str:
        # Browsers send CRLF, which would make an untouched text a new version.
        return (super().to_python(value) or "").replace("\r\n", "\n")


@contextlib.contextmanager
def refusals_on(form: forms.BaseForm) -> Iterator[None]:
    """Shows a refusal beside the field that it names, so the form comes back with what was typed."""
    try:
        yield
    except Refusal as refusal:
        field = refusal.details.get("argument")
        if field in form.fields:
            form.add_error(field, in_plain_words(refusal, beside=field))
        else:
            form.add_error(None, in_plain_words(refusal))


@contextlib.contextmanager
def refusals_as_warnings(request: HttpRequest) -> Iterator[None]:
    """For a button with no form to come back to. The next page shows the refusal."""
    try:
        yield
    except Refusal as refusal:
        messages.warning(request, in_plain_words(refusal))
