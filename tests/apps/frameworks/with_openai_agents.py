import asyncio
import sys

from agents.mcp import MCPServerStreamableHttp

from agents import Agent, Runner


async def main(url):
    # By default it gives up on a tool after 5 s, which is shorter than a listen.
    async with MCPServerStreamableHttp({"url": url}, client_session_timeout_seconds=60) as switchboard:
        result = await Runner.run(Agent("planner", model="scripted", mcp_servers=[switchboard]), "Use Switchboard.")
    print(result.final_output)


asyncio.run(main(sys.argv[1]))
