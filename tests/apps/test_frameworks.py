"""Agent frameworks load the tools through their own MCP clients, and say a line."""

from pathlib import Path

import pytest

from tests.support.apps.clients import KEY, Client, reply_in

PROGRAMS = Path(__file__).with_name("frameworks")


class Framework(Client):
    """A program in frameworks/, whose agent is given the tools as functions."""

    def configure(self):
        self.computer.environment |= {
            "OPENAI_BASE_URL": f"{self.model.url}/v1",
            "OPENAI_API_KEY": KEY,
            "OPENAI_AGENTS_DISABLE_TRACING": "1",
        }

    def run(self, environments, name, url):
        process = self.computer.spawn(f"{environments}/{name}/bin/python {PROGRAMS}/with_{name}.py '{url}'")
        self.model.next()
        return process


class CodeAgent(Framework):
    """smolagents shows its model the tools as Python signatures, and runs the code that it answers with."""

    def tool(self, tool, **arguments):
        arguments |= {"agent_token": self.token} if self.token else {}
        keywords = ", ".join(f"{name}={value!r}" for name, value in arguments.items())
        self.model.say(f"<code>\nimport json\nprint(json.dumps(switchboard_{tool}({keywords})))\n</code>")
        return reply_in(self.model.next())


def tool_names(app):
    return [
        tool["name"] for tool in app.post({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}).json()["result"]["tools"]
    ]


def say_a_line(framework, callee):
    framework.connect()
    framework.calls(callee)
    assert framework.tool("talk", text="Is the build green?")["status"] == "delivered"
    assert callee.hears() == ["Is the build green?"]


@pytest.mark.parametrize("name", ["langchain", "openai_agents", "pydantic_ai"])
def test_a_framework_that_calls_functions(name, frameworks, site, computer, model, maya, callee):
    app, framework = maya.add_app(product="other"), Framework(computer, model, maya)
    process = framework.run(frameworks, name, site.url + app.path)
    assert sorted(model.request.tools) == sorted(tool_names(app))
    say_a_line(framework, callee)
    model.say("I have asked.")
    assert "I have asked." in computer.finish(process)


def test_smolagents_writes_python_with_the_plain_names(frameworks, site, computer, model, maya, callee):
    app, framework = maya.add_app(product="other"), CodeAgent(computer, model, maya)
    model.answers_asides = False  # no request of a CodeAgent lists tools
    process = framework.run(frameworks, "smolagents", f"{site.url}{app.path}?names=plain")
    for tool in tool_names(app):
        signature = next(line for line in model.request.news.splitlines() if line.startswith(f"def {tool}("))
        compile(f"{signature} ...", tool, "exec")
    say_a_line(framework, callee)
    model.say("<code>\nfinal_answer('I have asked.')\n</code>")
    assert "I have asked." in computer.finish(process)
