"""The coding apps: how each is started, and the little of its owner's settings that it needs to reach its model."""

import json
import os
import re
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomli_w

from switchboard_client.errors import SwitchboardError


@dataclass
class ModelAccess:
    """No refresh token that rotates is in it: using a copy would sign the owner out."""

    urls: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    keys: dict[str, str] = field(default_factory=dict)  # variables whose values stay outside a sandbox
    files: dict[str, str] = field(default_factory=dict)  # in its home
    secrets: list[str] = field(default_factory=list)  # in those files


@dataclass(frozen=True)
class App:
    command: tuple[str, ...]
    package: str = ""
    access: Callable[[], ModelAccess] = ModelAccess
    variables: tuple[str, ...] = ()  # that `access` reads
    careful_modes: tuple[str, ...] = ("read-only", "manual", "default")
    sandboxed_modes: tuple[str, ...] = ("manual", "default")  # in which it asks us, and we say yes


def _settings(path: Path, *names: str) -> dict[str, Any]:
    """Only the named ones, if any are."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        found = tomllib.loads(text) if path.suffix == ".toml" else json.loads(text)
    except FileNotFoundError:
        return {}
    except ValueError:
        raise SwitchboardError(
            f"{path} is not plain {path.suffix[1:].upper()}. Mend it, and take out any comments."
        ) from None
    return _only(found, *names) if names else dict(found)


def _only(values: Mapping[str, Any], *names: str) -> dict[str, Any]:
    return {name: values[name] for name in names if values.get(name)}


def _home_of(variable: str, usual: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / usual)


_CLAUDE_KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN")
_CLAUDE_MODEL = ("ANTHROPIC_BASE_URL", "ANTHROPIC_MODEL")


def _claude() -> ModelAccess:
    home = _home_of("CLAUDE_CONFIG_DIR", ".claude")
    settings = _settings(home / "settings.json", "model", "env")
    given = {**os.environ, **settings.pop("env", {})}
    signed_in = _settings(home / ".credentials.json").get("claudeAiOauth", {}).get("accessToken")
    if not (keys := _only(given, *_CLAUDE_KEYS) or _only({"CLAUDE_CODE_OAUTH_TOKEN": signed_in}, *_CLAUDE_KEYS)):
        raise SwitchboardError(
            "Claude Code has no sign-in that can be used. Set ANTHROPIC_API_KEY, or run claude setup-token."
        )
    return ModelAccess(
        urls=[given.get("ANTHROPIC_BASE_URL", "https://api.anthropic.com")],
        variables=_only(given, *_CLAUDE_MODEL) | {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"},
        keys=keys,
        files={".claude/settings.json": json.dumps(settings), ".claude.json": '{"hasCompletedOnboarding": true}'},
    )


_CODEX_KEYS = ("OPENAI_API_KEY", "CODEX_API_KEY")


def _codex() -> ModelAccess:
    home = _home_of("CODEX_HOME", ".codex")
    settings = _settings(home / "config.toml")
    kept = _only(settings, "model", "model_provider", "model_reasoning_effort", "openai_base_url")
    kept |= {"check_for_update_on_startup": False, "web_search": "disabled", "analytics": {"enabled": False}}
    if provider := settings.get("model_providers", {}).get(kept.get("model_provider")):
        kept["model_providers"] = {kept["model_provider"]: provider}
        secrets = [*_only(provider, "experimental_bearer_token").values(), *provider.get("http_headers", {}).values()]
        keys = _only(os.environ, provider.get("env_key", ""))
        return ModelAccess([provider["base_url"]], {}, keys, {".codex/config.toml": tomli_w.dumps(kept)}, secrets)
    auth = _settings(home / "auth.json", "auth_mode", "OPENAI_API_KEY", "tokens", "last_refresh")
    access = ModelAccess(
        [kept.get("openai_base_url", "https://api.openai.com")], files={".codex/config.toml": tomli_w.dumps(kept)}
    )
    access.keys = _only({**auth, **os.environ}, *_CODEX_KEYS)
    if not access.keys and (tokens := auth.get("tokens")):
        access.files[".codex/auth.json"] = json.dumps(auth | {"tokens": tokens | {"refresh_token": ""}})
        access.urls, access.secrets = ["https://chatgpt.com"], [*_only(tokens, "access_token", "id_token").values()]
    return access


_GEMINI_KEYS = ("GEMINI_API_KEY", "GOOGLE_API_KEY")
_GEMINI_MODEL = ("GOOGLE_GEMINI_BASE_URL", "GEMINI_MODEL", "GOOGLE_CLOUD_PROJECT")


def _gemini() -> ModelAccess:
    home = _home_of("GEMINI_CLI_HOME", "") / ".gemini"
    keys, signed_in = _only(os.environ, *_GEMINI_KEYS), _settings(home / "oauth_creds.json")
    settings = _settings(home / "settings.json", "model") | {
        "security": {
            "auth": {"selectedType": "gemini-api-key" if keys else "oauth-personal"},
            "folderTrust": {"enabled": False},
        },
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    }
    access = ModelAccess(
        urls=[os.environ.get("GOOGLE_GEMINI_BASE_URL", "https://generativelanguage.googleapis.com")],
        variables=_only(os.environ, *_GEMINI_MODEL) | {"GEMINI_FORCE_FILE_STORAGE": "true"},
        keys=keys,
        files={".gemini/settings.json": json.dumps(settings)},
    )
    if signed_in and not keys:  # Google's refresh tokens do not rotate
        access.files[".gemini/oauth_creds.json"] = json.dumps(signed_in)
        access.urls = ["https://cloudcode-pa.googleapis.com", "https://oauth2.googleapis.com"]
        access.secrets = [*_only(signed_in, "access_token", "refresh_token", "id_token").values()]
    return access


_PROVIDERS = {
    "anthropic": ("ANTHROPIC_API_KEY", "https://api.anthropic.com"),
    "openai": ("OPENAI_API_KEY", "https://api.openai.com"),
    "google": ("GOOGLE_GENERATIVE_AI_API_KEY", "https://generativelanguage.googleapis.com"),
    "openrouter": ("OPENROUTER_API_KEY", "https://openrouter.ai"),
    "opencode": ("OPENCODE_API_KEY", "https://opencode.ai"),
}


def _opencode() -> ModelAccess:
    settings = _settings(_home_of("XDG_CONFIG_HOME", ".config") / "opencode/opencode.json")
    settings |= json.loads(os.environ.get("OPENCODE_CONFIG_CONTENT", "{}"))
    name = settings.get("model", "opencode/").partition("/")[0]
    provider, (variable, url) = _only(settings.get("provider", {}), name), _PROVIDERS.get(name, ("", ""))
    options = provider.get(name, {}).get("options", {})
    saved = _settings(_home_of("XDG_DATA_HOME", ".local/share") / "opencode/auth.json").get(name, {}).get("key")
    keys = _only({variable: saved, **os.environ}, *filter(None, [variable, *re.findall(r"\{env:(\w+)}", str(options))]))
    if (key := options.get("apiKey", saved)) and not key.startswith("{"):
        keys["MODEL_API_KEY"] = key
        provider[name] = provider.get(name, {}) | {"options": options | {"apiKey": "{env:MODEL_API_KEY}"}}
    kept = _only(settings, "model") | {
        "provider": provider,
        "autoupdate": False,
        "share": "disabled",
        "permission": "ask",
    }
    offline = {
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
        "npm_config_offline": "true",
    }
    urls = list(filter(None, [options.get("baseURL", url)]))
    return ModelAccess(urls, offline, keys, {".config/opencode/opencode.json": json.dumps(kept)})


APPS = {
    "claude": App(
        ("claude-agent-acp",),
        "@agentclientprotocol/claude-agent-acp@0.117.1",
        _claude,
        (*_CLAUDE_KEYS, *_CLAUDE_MODEL, "CLAUDE_CONFIG_DIR"),
    ),
    "codex": App(
        ("codex-acp",),
        "@agentclientprotocol/codex-acp@2.13.0",
        _codex,
        (*_CODEX_KEYS, "CODEX_HOME"),
        sandboxed_modes=("agent-full-access",),  # its own sandbox cannot start inside another
    ),
    "gemini": App(
        ("gemini", "--acp"), "@google/gemini-cli@0.72.0", _gemini, (*_GEMINI_KEYS, *_GEMINI_MODEL, "GEMINI_CLI_HOME")
    ),
    "opencode": App(
        ("opencode", "acp", "--hostname", "localhost"),  # it calls its own server, which must not go by the proxy
        "opencode-ai@1.19.5",
        _opencode,
        ("OPENCODE_CONFIG_CONTENT", "XDG_DATA_HOME"),
    ),
}
