from dataclasses import dataclass, field
from typing import Any

from django.utils.translation import gettext as _

from agents.models import Binding, Product
from calls import listen_windows
from calls.models import Status
from calls.reading import Read, check_cursor, read
from calls.summaries import find_calls
from calls.transcripts import read_artifact, read_call, read_minutes
from core import limits
from core.refusals import invalid
from core.sizes import Json
from mcp_gateway.arguments import Argument, Boolean, Choice, Integer, Label, Number, Reference
from mcp_gateway.tools.directory import AFTER
from mcp_gateway.tools.registry import PAGE, Effect, Wait, paged, tool

SINCE = Integer("Your last `cursor`.")
_READING: dict[str, Argument] = {"since": SINCE, "include_handled": Boolean()}


@dataclass(slots=True)
class _Listen(Wait):
    asked: Read
    round: int
    window: listen_windows.Window = field(init=False)
    cursor: int = field(init=False)

    def look(self, binding: Binding, *, first: bool, last: bool) -> Json | None:
        check_cursor(binding.agent, self.asked.since)
        self.window = listen_windows.update_listen_window(agent=binding.agent, may_open=first)
        self.look_by, self.cursor = self.window.ends_at, self.asked.since or binding.cursor or 1
        page = read(binding=binding, asked=self.asked, must_answer=last or self.window.reason is not None)
        if page and not (page["items"] or self.window.reason):
            following = {"since": page["cursor"], "round": self.round + 1}
            page |= {"next": following, "message": _("Nothing yet. Listen again, with `next` as arguments.")}
        return page and page | {"listen": self.window.as_json()}

    def cancelled(self) -> Json:
        return {"items": [], "cursor": self.cursor, "more": False, "listen": self.window.as_json()}


@dataclass(slots=True)
class _Check(Wait):
    asked: Read

    def look(self, binding: Binding, *, first: bool, last: bool) -> Json | None:
        return read(binding=binding, asked=self.asked, must_answer=last)

    def cancelled(self) -> Json:
        return {"items": [], "cursor": self.asked.since or 1, "more": False}


@tool(
    "Read what is waiting. Repeat while `more` is true.",
    Effect.READS_OTHERS,
    {**_READING, "wait_seconds": Number(is_listed=False)},
)
def check(binding: Binding, since: int | None = None, include_handled: bool = False, wait_seconds: float = 0) -> Wait:
    """Reply: `items [{seq, id, call_id, at, state, source, data}]`, `cursor`, `more`; `catch_up` on a fresh
    binding; `unconfirmed` if a reply may have been lost. A `since` of 0 reads everything, and `include_handled` also
    shows what was answered or taken by another App. A program may wait with `wait_seconds`, which opens no window.
    """
    return _Check(wait_seconds, Read(since, include_handled))


@tool(
    "Like check, but waits for an item. Repeat while `listen.state` is listening.",
    Effect.READS_OTHERS,
    {**_READING, "wait_seconds": Number(), "round": Integer()},
)
def listen(
    binding: Binding,
    since: int | None = None,
    include_handled: bool = False,
    wait_seconds: float | None = None,
    round: int = 0,
) -> Wait:
    """Reply: as `check`, with `listen {state, reason, silence_ends_at, cap_ends_at}`. It waits 45 seconds by default
    (25 in Codex), and 50 at most. A quiet reply has `next {since, round}` to pass on, since Gemini CLI ends a turn at
    five identical calls.
    """
    if wait_seconds is None:
        wait_seconds = limits.WAIT_DEFAULT_IN_CODEX if binding.app.product == Product.CODEX else limits.WAIT_DEFAULT
    return _Listen(wait_seconds, Read(since, include_handled), round)


@tool("Stop listening. Calls stay open.", Effect.ADDS)
def pause(binding: Binding) -> Json:
    """Reply: `status` (`paused`)."""
    listen_windows.pause(agent=binding.agent)
    return {"status": "paused"}


@tool(
    "A call's parties, minutes and lines, or one artifact.",
    Effect.READS_OTHERS,
    {
        "call_id": Reference(required=True),
        "limit": Integer(least=1),
        "before": Reference("A line's id."),
        "only": Choice(choices=("lines", "minutes")),
        "artifact": Reference("A line's id."),
        "offset": Integer(),
    },
)
def get_call(
    binding: Binding,
    call_id: str,
    limit: int = 60,
    before: str | None = None,
    only: str | None = None,
    artifact: str | None = None,
    offset: int = 0,
) -> Json:
    """Reply: `call_id`, `title`, `status`, `host`, `parties`, `ringing`, `lines [{id, at, source, data}]`, `more`;
    or for an artifact, `content` and `next_offset`. `limit` is 60 by default, and `only` leaves out status
    lines, or gives the minutes alone and in full. `minutes [{id, kind, text, state, by, assignee}]` has the newest
    entries in brief, and `earlier_minutes` the earlier calls with the same party that have some.
    """
    if artifact:
        return read_artifact(agent=binding.agent, call_id=call_id, line_id=artifact, offset=offset)
    if offset:
        raise invalid("offset", "goes with `artifact`. For older lines, pass `before`.")
    if only == "minutes":
        return read_minutes(agent=binding.agent, call_id=call_id, before=before)
    return read_call(binding=binding, call_id=call_id, limit=limit, before=before, with_status=only is None)


@tool(
    "Search your calls.",
    Effect.LOOKS,
    {
        "with": Reference(),
        "query": Label(),
        "status": Choice(choices=tuple(Status.values)),
        "after": AFTER,
    },
)
def find_call(binding: Binding, **given: Any) -> Json:
    """Reply: `calls [{call_id, status, with, ringing, title, line_count, last_at}]`, `more`, `next`.

    With `query`, each call has `matches [{id, snippet}]`.
    """
    calls = find_calls(
        agent=binding.agent,
        with_=given.get("with"),
        query=given.get("query"),
        status=given.get("status"),
        after=given.get("after"),
        most=PAGE + 1,
    )
    return paged("calls", calls, by="call_id")
