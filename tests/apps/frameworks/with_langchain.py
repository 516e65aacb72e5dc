import asyncio
import sys

from langchain.agents import create_agent
from langchain.mcp import MCPAdapter
from langchain_openai import ChatOpenAI


async def main(url):
    async with MCPAdapter(url) as switchboard:
        agent = create_agent(ChatOpenAI(model="scripted"), await switchboard.list_tools())
        result = await agent.ainvoke({"messages": "Use Switchboard."})
    print(result["messages"][-1].content)


asyncio.run(main(sys.argv[1]))
