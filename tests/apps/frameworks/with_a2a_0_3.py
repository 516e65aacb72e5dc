"""`a2a-sdk` 0.3, with the same two commands as with_adk.py."""

import asyncio
import sys

import httpx
import uvicorn
from a2a.client import ClientConfig, ClientFactory, create_text_message_object
from a2a.server.agent_execution import AgentExecutor
from a2a.server.apps import A2AStarletteApplication
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, TaskState
from a2a.utils import new_agent_text_message, new_task


class Shouting(AgentExecutor):
    """It answers in a status message, and completes with nothing."""

    async def execute(self, context, event_queue):
        await event_queue.enqueue_event(task := new_task(context.message))
        updater = TaskUpdater(event_queue, task.id, task.context_id)
        await updater.update_status(TaskState.working, new_agent_text_message(context.get_user_input().upper()))
        await updater.complete()

    async def cancel(self, context, event_queue):
        pass


async def ask(card_url, token):
    http, context_id = httpx.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=60), None
    client = ClientFactory(ClientConfig(httpx_client=http)).create(AgentCard(**(await http.get(card_url)).json()))
    for question in sys.argv[4:]:
        message = create_text_message_object(content=question).model_copy(update={"context_id": context_id})
        async for task, _update in client.send_message(message):
            context_id = task.context_id
        print(task.artifacts[0].parts[0].root.text, flush=True)
        await asyncio.to_thread(sys.stdin.readline)


if sys.argv[1] == "serve":
    modes = {"default_input_modes": ["text"], "default_output_modes": ["text"], "capabilities": AgentCapabilities()}
    card = AgentCard(
        name="Shouter", description="Shouts", url=f"http://127.0.0.1:{sys.argv[2]}/", version="1", skills=[], **modes
    )
    app = A2AStarletteApplication(card, DefaultRequestHandler(Shouting(), InMemoryTaskStore())).build()
    uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[2]))
else:
    asyncio.run(ask(*sys.argv[2:4]))
