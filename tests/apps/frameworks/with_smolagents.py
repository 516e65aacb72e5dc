import sys

from smolagents import CodeAgent, MCPClient, OpenAIModel

with MCPClient({"url": sys.argv[1], "transport": "streamable-http"}, structured_output=True) as tools:
    print(CodeAgent(tools, OpenAIModel("scripted"), additional_authorized_imports=["json"]).run("Use Switchboard."))
