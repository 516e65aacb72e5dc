import sys

from pydantic_ai import Agent
from pydantic_ai.mcp import MCPToolset

agent = Agent("openai-chat:scripted", toolsets=[MCPToolset(sys.argv[1])])
print(agent.run_sync("Use Switchboard.").output)
