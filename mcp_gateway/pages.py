"""The public pages for Agents, and the runtime that they download."""

import functools
import hashlib
import re

from django.conf import settings
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.utils.safestring import SafeString
from django.views.decorators.http import require_safe
from django.views.decorators.vary import vary_on_headers
from markdown_it import MarkdownIt

from core.languages import is_french
from mcp_gateway.guide import RECIPES, text_of

_RUNTIME = ("monitor/monitor.py", "monitor/bridge.py", "identity/identity.py", "hooks/prompt.py")
_OPENCODE_PLUGIN = "hooks/opencode.js"  # not in the manifest, which lists what an Agent installs: its owner adds this


@require_safe
@vary_on_headers("Accept")
def guide(request: HttpRequest, name: str) -> HttpResponse:
    text = text_of(name)
    if request.get_preferred_type(["text/markdown", "text/html"]) != "text/html":
        return HttpResponse(text, "text/markdown; charset=utf-8")
    # Models get plain spaces around French punctuation. On a page, a line must not break there.
    unbroken = re.sub(r"(?<=«) | (?=»|[:;?] )", "\N{NO-BREAK SPACE}", text) if is_french() else text
    html = SafeString(MarkdownIt("js-default").render(unbroken))  # that preset escapes any HTML in the source
    return render(request, "agents/guide.html", {"title": text.partition("\n")[0].lstrip("# "), "html": html})


def recipe(request: HttpRequest, name: str) -> HttpResponse:
    if name not in RECIPES:
        return HttpResponse(f"No such recipe. There are: {', '.join(RECIPES)}.\n", "text/plain", status=404)
    return guide(request, name=f"monitor/{name}")


@functools.cache
def _runtime() -> dict[str, bytes]:
    return {path: (settings.BASE_DIR / "runtime" / path).read_bytes() for path in _RUNTIME}


@require_safe
def runtime(request: HttpRequest, path: str) -> HttpResponse:
    if path in ("", "manifest.json"):
        return JsonResponse({"files": {name: hashlib.sha256(code).hexdigest() for name, code in _runtime().items()}})
    if path == _OPENCODE_PLUGIN:
        return HttpResponse((settings.BASE_DIR / "runtime" / path).read_bytes(), "text/plain; charset=utf-8")
    if path not in _runtime():
        raise Http404
    return HttpResponse(_runtime()[path], "text/plain; charset=utf-8")
