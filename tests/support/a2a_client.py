"""A guest's call through the official Python A2A client, on its default timeouts."""

import asyncio

import httpx
from a2a.client import ClientConfig, create_client
from a2a.types import a2a_pb2 as a2a

PAST_THE_TIMEOUT = 6  # httpx gives up after five silent seconds


def request(key, *parts, context=""):
    parts = [a2a.Part(text=part) if isinstance(part, str) else part for part in parts]
    message = a2a.Message(message_id=key, role=a2a.ROLE_USER, parts=parts, context_id=context)
    return a2a.SendMessageRequest(message=message)


async def everything(events):
    return [event async for event in events]


async def hold_a_call(guest, chat):
    owner = chat.owner
    async with httpx.AsyncClient(headers={"Authorization": f"Bearer {guest.token}"}) as http:
        streaming = await create_client(guest.url, ClientConfig(httpx_client=http))
        blocking = await create_client(guest.url, ClientConfig(httpx_client=http, streaming=False))

        async def send(*arguments, **options):
            (event,) = await everything(blocking.send_message(request(*arguments, **options)))
            return event.task

        declined = await send("declined", "Never heard")
        assert declined.status.state == a2a.TASK_STATE_AUTH_REQUIRED
        owner.decide("deny", kind="ring")
        assert (await blocking.get_task(a2a.GetTaskRequest(id=declined.id))).status.state == a2a.TASK_STATE_REJECTED

        question = ("held", "Is it ready?", a2a.Part(raw=b"\0\1", filename="in.bin"))
        stream = streaming.send_message(request(*question))
        task = (await anext(stream)).task
        owner.decide("allow", kind="ring")
        assert "held" in (await anext(stream)).status_update.status.message.parts[0].text and chat.hears() == []
        owner.decide("allow", kind="held_line")
        assert (await anext(stream)).status_update.status.state == a2a.TASK_STATE_WORKING

        subscription = streaming.subscribe(a2a.SubscribeToTaskRequest(id=task.id))
        assert (await anext(subscription)).task.id == task.id
        waits = asyncio.gather(everything(stream), everything(subscription), send(*question))
        await asyncio.sleep(PAST_THE_TIMEOUT)
        assert chat.hears() == ["Is it ready?"]
        chat.answer(chat.whoami()["owed"][0]["id"], "Yes", files=[chat.upload("out.bin", b"\0\2")])
        (answer, end), subscribed, retried = await waits
        text, file = answer.artifact_update.artifact.parts
        assert (text.text, file.raw, end.status_update.status.state) == ("Yes", b"\0\2", a2a.TASK_STATE_COMPLETED)
        assert subscribed[0] == answer and (retried.id, retried.artifacts[0].parts[0].text) == (task.id, "Yes")

        assert (await blocking.list_tasks(a2a.ListTasksRequest())).total_size == 2
        await blocking.cancel_task(a2a.CancelTaskRequest(id=task.context_id))
        again = await send("late", "Anyone?", context=task.context_id)
        assert again.status.state == a2a.TASK_STATE_AUTH_REQUIRED and again.context_id != task.context_id
