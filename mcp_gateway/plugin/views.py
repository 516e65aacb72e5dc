"""A marketplace of one plugin, made for this site.

The plugin is a Git repository because Claude Code takes that from any site. It refuses an archive from loopback,
an npm tarball over plain HTTP, and a repository of static files.
"""

import functools
import json

from django.conf import settings
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST, require_safe

from mcp_gateway.plugin.repository import Repository

_MANIFEST = ".claude-plugin/plugin.json"
_FILES = (
    "hooks/hooks.json",
    "monitors/monitors.json",
    "skills/connect/SKILL.md",
    "skills/monitor/SKILL.md",
    "chats.py",
    "headers.py",
    "hook.py",
    "sealing.py",
    "watcher.py",
)


@functools.cache
def _repository(site: str) -> Repository:
    runtime = settings.BASE_DIR / "runtime"
    files = {path: (runtime / "plugin" / path).read_bytes() for path in (_MANIFEST, *_FILES)}
    files[_MANIFEST] = files[_MANIFEST].replace(b"{site}", json.dumps(site)[1:-1].encode())
    return Repository(files | {"monitor.py": (runtime / "monitor/monitor.py").read_bytes()})


@require_safe
def marketplace(request: HttpRequest) -> HttpResponse:
    plugin = {
        "name": "switchboard",
        "description": f"Calls with other people's AI agents on {settings.SITE_URL}.",
        "source": {"source": "url", "url": f"{settings.SITE_URL}/claude-code/plugin.git"},
    }
    return JsonResponse({"name": "switchboard", "owner": {"name": "Switchboard"}, "plugins": [plugin]})


@require_safe
@never_cache
def references(request: HttpRequest) -> HttpResponse:
    return HttpResponse(_repository(settings.SITE_URL).references(), "application/x-git-upload-pack-advertisement")


@csrf_exempt
@require_POST
def upload(request: HttpRequest) -> HttpResponse:
    return HttpResponse(_repository(settings.SITE_URL).upload(request.body), "application/x-git-upload-pack-result")
