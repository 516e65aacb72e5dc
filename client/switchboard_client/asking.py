"""Asking one question: it rings if it must, waits for that question's own answer, and never hangs up."""

import asyncio
import contextlib
import uuid
from collections.abc import Sequence
from pathlib import Path

from switchboard_client.connection import WAIT_SECONDS, Connection, Json, connect, logger
from switchboard_client.content import as_arguments, check_size, read_content
from switchboard_client.credentials import Credential
from switchboard_client.errors import NoAnswer, SwitchboardError
from switchboard_client.lines import Answer

_WITHDRAWING_SECONDS = 5
_OPEN = ("open", "accepted")
_ENDINGS = {
    "declined": "The question was declined.",
    "unanswered": "The question will not be answered: it was dropped, or the call ended.",
}


async def ask(credential: Credential, to: str, text: str, paths: Sequence[Path], timeout: float) -> Answer:
    if not text.strip() and not paths:
        raise SwitchboardError("The question is empty. Write one.")
    deadline = asyncio.get_running_loop().time() + timeout
    async with connect(credential, timeout) as connection:
        files: dict[str, bytes] = {}
        for number, path in enumerate(paths):
            check_size(connection, path.name, path.stat().st_size)
            files[f"{number}-{path.name}" if path.name in files else path.name] = path.read_bytes()
        line: Json = {"kind": "question", "key": uuid.uuid4().hex}
        try:
            async with asyncio.timeout_at(deadline):
                line |= await as_arguments(
                    connection, text if text.strip() else ", ".join(files), files, "question.txt"
                )
                question = await _outcome(connection, to, line)
        except (TimeoutError, asyncio.CancelledError) as ending:
            question = await _withdraw(connection, line)
            if isinstance(ending, asyncio.CancelledError):
                raise
            if question.get("state") != "answered":
                waiting = "The question had no answer" if "call_id" in line else "Nobody answered the ring"
                raise NoAnswer(f"{waiting} in {timeout:g} seconds. Ask again, or allow longer.", "timeout") from None
        if question["state"] != "answered":
            said = _ENDINGS.get(question["state"], f"The question was {question['state']}.")
            raise NoAnswer(f"{said} {question.get('reason', {}).get('text', '')}".strip(), question["state"])
        answer = question["answer"]
        fetching = read_content(connection, answer["id"], line["call_id"], answer, "answer.txt")
        try:
            return Answer(answer["id"], line["call_id"], *await asyncio.wait_for(fetching, max(timeout, 30)))
        except TimeoutError:
            raise NoAnswer("The answer's files could not be fetched in time. Ask again.", "timeout") from None


async def _outcome(connection: Connection, to: str, line: Json) -> Json:
    """It notes in `line` where the question is said, so that it can be withdrawn."""
    line |= await _own_call(connection, to)
    logger.info("Asking %s.", line["to"])
    while True:
        try:
            question = (await connection.tool("talk", **line, wait_seconds=WAIT_SECONDS)).get("question")
        except SwitchboardError as error:
            if error.code != "call_ended":  # before the question was said, since its key outranks this
                raise
            line |= await _own_call(connection, to)
            continue
        if question and question["state"] not in _OPEN:
            return dict(question)
        logger.info("Still waiting: the question is %s.", question["state"] if question else "open")


async def _own_call(connection: Connection, to: str) -> Json:
    """Not a group's, where others would hear. It rings once, since ringing again would ask the owner again."""
    try:
        placed = await connection.tool("place_call", to=to)
    except SwitchboardError as error:
        if error.code == "not_found":
            raise SwitchboardError("No Agent that you can see has that name. Run swb agents.", error.code) from None
        raise
    status = placed["status"]
    if status == "ringing":
        logger.info("%s", placed["message"])
    while status == "ringing":
        await asyncio.sleep(1)
        status = (await connection.tool("get_call", call_id=placed["call_id"], limit=1, only="lines"))["status"]
    if status != "connected":
        raise NoAnswer("The ring was not answered. Ask that Agent's owner.", "unanswered")
    return {"call_id": placed["call_id"], "to": placed["to"]}


async def _withdraw(connection: Connection, line: Json) -> Json:
    """Gives the question as it stood, since it may have been answered this instant."""
    question: Json = {}
    with contextlib.suppress(TimeoutError, SwitchboardError):
        async with asyncio.timeout(_WITHDRAWING_SECONDS):
            question = (await connection.tool("talk", **line)).get("question", {}) if "call_id" in line else {}
            if question.get("state") in _OPEN:
                move = {"about": question["id"], "state": "withdrawn", "key": f"{line['key']}-withdrawn"}
                await connection.tool("talk", call_id=line["call_id"], **move)
    return question
