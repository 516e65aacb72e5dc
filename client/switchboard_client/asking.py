"""Asking one question: it rings if it must, waits for that question's own answer, and never hangs up."""

import asyncio
import contextlib
import math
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
_HELD = {
    "secret": "It was held as a possible secret, for this Agent's owner to decide on. Take the secret out.",
    "outgoing": "It was held for this Agent's owner to review. Have them decide in time, or change their rule.",
    "budget": "It was held because this Agent's hourly budget is spent. Its owner can lift that.",
    "permission": "It was held for the other Agent's owner to allow. Ask them, or allow longer.",
    "queued": "It waited behind an earlier line that is held. Look in the Inbox.",
}
_ENDINGS = {
    "declined": "The question was declined.",
    "unanswered": "The question will not be answered: it was dropped, or the call ended.",
}


async def ask(credential: Credential, to: str, text: str, paths: Sequence[Path], timeout: float) -> Answer:
    if not text.strip() and not paths:
        raise SwitchboardError("The question is empty. Write one.")
    if not 0 < timeout < math.inf:
        raise SwitchboardError("The timeout must be a number of seconds above 0.")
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
                advice = _HELD.get(question.get("held", ""), "Ask again, or allow longer.")
                raise NoAnswer(f"{waiting} in {timeout:g} seconds. {advice}", "timeout") from None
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
            question = _question_in(await connection.tool("talk", **line, wait_seconds=WAIT_SECONDS))
        except SwitchboardError as error:
            if error.code != "call_ended":  # before the question was said, since its key outranks this
                raise
            line |= await _own_call(connection, to)
            continue
        if question.get("state", "open") not in _OPEN:
            return question
        logger.info(
            "Still waiting: the question is %s.", "held" if "held" in question else question.get("state", "open")
        )


def _question_in(said: Json) -> Json:
    """With `held`, the reason, while a gate holds it."""
    reasons = [each["reason"] for each in said["recipients"] if "reason" in each]
    return {**said.get("question", {}), **({"held": reasons[0]} if reasons else {})}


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
            question = _question_in(await connection.tool("talk", **line)) if "call_id" in line else {}
            if question.get("state") in _OPEN:
                move = {"about": question["id"], "state": "withdrawn", "key": f"{line['key']}-withdrawn"}
                await connection.tool("talk", call_id=line["call_id"], **move)
    return question
