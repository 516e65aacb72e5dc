"""The real apps: how each is pointed at the scripted model, installs Switchboard, starts, and calls a tool."""

import json
import re
import shlex

from tests.support.apps.owner import allow, sign_in_recipe, token_recipe

PROMPT = "Use Switchboard and connect this chat."
KEY = "made-up-key-for-the-scripted-model"


def reply_in(shown):
    """The Switchboard reply in what an app showed the model, which may have the app's own words around it."""
    assert "{" in shown, shown
    try:
        reply, _ = json.JSONDecoder().raw_decode(shown, shown.index("{"))
    except ValueError as error:
        raise AssertionError(f"the model was shown no whole reply: {shown}") from error
    return reply.get("structuredContent", reply)


class Client:
    """One app on its owner's computer. The test plays both the owner and the model."""

    product: str
    headless: str  # the command, which takes the prompt last
    interactive: str
    ready: str  # on the screen once the interactive app takes typing

    def __init__(self, computer, model, owner):
        self.computer, self.model, self.owner = computer, model, owner
        self.terminal = self.token = self.name = self.address = self.shown = None
        self.configure()

    def install(self):
        """Follows the Apps page's recipe for an App with a token."""
        for snippet in token_recipe(self.owner, self.product):
            self.follow(snippet)

    def sign_in(self):
        """Follows the Apps page's recipe for signing in."""
        for snippet in sign_in_recipe(self.owner, self.product):
            self.follow(snippet)

    def follow(self, snippet):
        """Does with one of a recipe's snippets what the page says. Those for other ways to install are passed over."""
        if re.match(r"\w+ mcp (login|auth) ", snippet):
            terminal = self.computer.terminal(snippet)
            self.allow_sign_in()
            assert terminal.expect(r"exited with (\d+)")[1] == "0"
        elif re.match(r"\w+ mcp add ", snippet):
            self.computer.run(snippet)

    def allow_sign_in(self):
        allow(self.owner, self.computer.next_opened())

    def start(self, flags="", prompt=PROMPT):
        """Runs the app with no terminal, up to its first request to the model. Gives its process."""
        process = self.computer.spawn(f"{self.headless} {shlex.quote(prompt)} {flags}")
        self.model.next()
        return process

    def open(self, flags="", prompt=PROMPT):
        """Opens the app in a terminal. With a prompt, types it and waits for the request to the model."""
        self.terminal = self.computer.terminal(f"{self.interactive} {flags}")
        self.terminal.expect(self.ready)
        if prompt:
            self.terminal.type(prompt)
            self.model.next()
        return self.terminal

    def invoke(self, tool, arguments):
        return self.model.call(tool, arguments)

    def tool(self, tool, **arguments):
        """The model calls a Switchboard tool, with `token` if it has one. `shown` keeps the text that it got back."""
        self.shown = self.invoke(f"switchboard_{tool}", ({"as": self.token} if self.token else {}) | arguments)
        return reply_in(self.shown)

    def connect(self, name="real"):
        connected = self.tool("connect", attempt=self.tool("connect")["attempt"], intent="new", name=name)
        self.token, self.name, self.address = connected["token"], connected["name"], connected["address"]
        return connected

    def calls(self, other):
        """Rings another owner's Agent, has it answered, and reads both sides' notices."""
        call_id = self.tool("place_call", to=other.address)["call_id"]
        other.owner.decide("always_allow", kind="ring", call_id=call_id)
        assert "call.connected" in [item["source"]["kind"] for item in self.tool("check")["items"]]
        other.check()
        return call_id


class ClaudeCode(Client):
    product = "claude-code"
    interactive = "claude --permission-mode manual"
    headless = f"{interactive} --print"
    ready = "manual mode"

    def configure(self):
        self.computer.environment |= {
            "ANTHROPIC_BASE_URL": self.model.url,
            "ANTHROPIC_API_KEY": KEY,
            "DISABLE_AUTOUPDATER": "1",
            "DISABLE_ERROR_REPORTING": "1",
        }
        past_the_first_run = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": [KEY[-20:]]},
            "projects": {str(self.computer.project): {"hasTrustDialogAccepted": True}},
        }
        self.computer.write(".claude.json", past_the_first_run)

    def follow(self, snippet):
        if snippet.startswith("mcp__"):
            self.allow_tools(snippet)
        else:
            super().follow(snippet)

    def allow_tools(self, *rules):
        """Saves rules where /permissions does."""
        file = self.computer.home / ".claude/settings.json"
        settings = json.loads(file.read_text()) if file.exists() else {}
        settings.setdefault("permissions", {}).setdefault("allow", []).extend(rules)
        self.computer.write(file, settings)

    def load(self, tool):
        """MCP tools, and some of its own, are only names to the model until it has asked ToolSearch for them."""
        if not any(name.endswith(tool) for name in self.model.request.tools):
            self.model.call("ToolSearch", {"query": tool})

    def invoke(self, tool, arguments):
        self.load(tool)
        return super().invoke(tool, arguments)


class Codex(Client):
    """With no model named it takes its default, which calls tools from JavaScript unless the recipe opts out."""

    product = "codex"
    interactive = "codex"
    headless = "codex exec --skip-git-repo-check"
    ready = "Ask Codex"

    def configure(self):
        self.computer.environment["SCRIPTED_KEY"] = KEY
        settings = [
            'model_provider = "scripted"',
            'mcp_oauth_credentials_store = "file"',
            "check_for_update_on_startup = false",
            "analytics.enabled = false",
            "sandbox_workspace_write.exclude_slash_tmp = true",  # or the home folder is writable, unlike a real one
            "[model_providers.scripted]",
            'name = "scripted"',
            f'base_url = "{self.model.url}/v1"',
            'env_key = "SCRIPTED_KEY"',
            'wire_api = "responses"',
            f'[projects."{self.computer.project}"]',
            'trust_level = "trusted"',
        ]
        self.computer.write(".codex/config.toml", "\n".join(settings) + "\n")

    def follow(self, snippet):
        if snippet.startswith("[mcp_servers."):
            file = self.computer.home / ".codex/config.toml"
            self.computer.write(file, f"{file.read_text()}{snippet}\n")
        else:
            super().follow(snippet)

    def script(self, source):
        """Runs JavaScript."""
        return self.once_finished(self.model.call("exec", source))

    def once_finished(self, shown):
        """Codex hands the turn back after 30 s of a script, and the model must then ask to wait."""
        while running := re.match(r"Script running with cell ID (\S+)", shown):
            shown = self.model.call("wait", {"cell_id": running[1]})
        return shown

    def invoke(self, tool, arguments):
        if tool in self.model.request.tools:
            return super().invoke(tool, arguments)
        return self.script(f"text(await tools.mcp__switchboard__{tool}({json.dumps(arguments)}))")


class GeminiCLI(Client):
    product = "gemini"
    interactive = "gemini"
    headless = "gemini --prompt"
    ready = "Type your message"

    def configure(self):
        self.computer.environment |= {
            "GOOGLE_GEMINI_BASE_URL": self.model.url,
            "GEMINI_API_KEY": KEY,
            "GEMINI_FORCE_FILE_STORAGE": "true",
        }
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "model": {"name": "gemini-2.5-pro"},  # or it first asks a model which model to ask
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        }
        self.computer.write(".gemini/settings.json", settings)
        self.computer.write(".gemini/trustedFolders.json", {str(self.computer.project): "TRUST_FOLDER"})

    def follow(self, snippet):
        if snippet.startswith("/mcp auth "):
            self.open(prompt=None).type(snippet)
            self.terminal.expect(r"continue\?")
            self.terminal.press("Enter")
            self.allow_sign_in()
            self.terminal.expect("Successfully authenticated")
            self.terminal.close()
        else:
            super().follow(snippet)


class Opencode(Client):
    product = "opencode"
    interactive = "opencode"
    headless = "opencode run"
    ready = "Ask anything"

    def configure(self):
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{self.model.url}/v1", "apiKey": KEY},
            "models": {"scripted": {}},
        }
        settings = {"model": "scripted/scripted", "provider": {"scripted": provider}, "autoupdate": False}
        self.computer.environment |= {
            "OPENCODE_CONFIG_CONTENT": json.dumps(settings),
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
            "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
            "npm_config_offline": "true",
        }
