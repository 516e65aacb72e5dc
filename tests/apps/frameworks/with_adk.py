"""Google's ADK. `serve PORT` is a service with a scripted model; `ask CARD_URL TOKEN QUESTION…` is a guest."""

import asyncio
import sys

import httpx
import uvicorn
from google.adk.a2a.utils.agent_to_a2a import to_a2a
from google.adk.agents import Agent
from google.adk.agents.remote_a2a_agent import RemoteA2aAgent
from google.adk.models import BaseLlm, LlmResponse
from google.adk.runners import InMemoryRunner
from google.genai import types


class Shouting(BaseLlm):
    async def generate_content_async(self, llm_request, stream=False):
        parts = [types.Part(text="Hmm", thought=True), types.Part(text=llm_request.contents[-1].parts[0].text.upper())]
        yield LlmResponse(content=types.Content(role="model", parts=parts))


async def ask(card_url, token):
    http = httpx.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=60)
    runner = InMemoryRunner(RemoteA2aAgent(name="remote", agent_card=card_url, httpx_client=http))
    session = await runner.session_service.create_session(app_name=runner.app_name, user_id="user")
    for question in sys.argv[4:]:
        message = types.Content(role="user", parts=[types.Part(text=question)])
        async for event in runner.run_async(user_id="user", session_id=session.id, new_message=message):
            print(event.error_message or [part.text for part in (event.content.parts if event.content else [])])
        sys.stdout.flush()
        await asyncio.to_thread(sys.stdin.readline)


if sys.argv[1] == "serve":
    port = int(sys.argv[2])
    agent = Agent(name="shouter", description="Shouts", model=Shouting(model="scripted"))
    uvicorn.run(to_a2a(agent, host="127.0.0.1", port=port), host="127.0.0.1", port=port)
else:
    asyncio.run(ask(*sys.argv[2:4]))
