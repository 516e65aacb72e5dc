"""The pane beside a call's lines, which shows an artifact or a file."""

import io
import re
from typing import Any
from urllib.parse import urlencode

from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext as _

from calls.access import access_artifact
from calls.files.access import no_such_file
from calls.files.texts import text_of
from calls.models import Gate, Line, kept_by
from core.refusals import Refusal
from web.files.findings import artifact_findings
from web.files.numbered_text import page_of


def viewer_context(request: HttpRequest, lines: QuerySet[Line], organisation_id: int) -> dict[str, Any]:
    """`lines` are those that the reader may see whole, unless their organisation has erased them."""
    try:
        return _viewed(request, lines.filter(kept_by(organisation_id)), organisation_id)
    except Refusal:
        line = lines.filter(public_id=request.GET.get("at", "")).first()
        if line and (line.gate == Gate.ERASED or (line.facts or {}).get("redacted") or line.has_left(organisation_id)):
            return {"viewed_is_gone": True}
        raise


def _viewed(request: HttpRequest, lines: QuerySet[Line], organisation_id: int) -> dict[str, Any]:
    given = request.GET.get("offset", "")
    offset = int(given) if re.fullmatch("[0-9]{1,12}", given) else 0
    if line_id := request.GET.get("artifact"):
        line = access_artifact(lines, line_id, organisation_id)
        text_page = page_of(io.StringIO(line.artifact.content, newline=""), offset, artifact_findings(line))
        query = urlencode({"artifact": line_id, "at": line_id})
        return {"viewed": {"line": line, "name": line.artifact_name, "page": text_page, "query": query}}
    if file_id := request.GET.get("file"):
        return {"viewed": _viewed_file(lines, file_id, request.GET.get("at", ""), offset)}
    return {}


def _viewed_file(lines: QuerySet[Line], file_id: str, line_id: str, offset: int) -> dict[str, Any]:
    having = lines.filter(attached__public_id=file_id)
    line = having.filter(public_id=line_id).first() or having.first()
    file = line.attached.filter(public_id=file_id).first() if line else None
    if line is None or file is None:
        raise no_such_file()
    query = urlencode({"file": file_id, "at": line.public_id})
    viewed = {"line": line, "file": file, "name": file.name, "query": query}
    if not file.encoding:
        return viewed
    try:
        with text_of(file) as text:
            return viewed | {"page": page_of(text, offset, file.findings if line.is_withheld else [])}
    except FileNotFoundError:
        raise Refusal("not_found", _("This file's bytes are missing. Tell whoever runs the server.")) from None
