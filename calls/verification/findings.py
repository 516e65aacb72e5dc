from typing import Literal, NamedTuple


class Finding(NamedTuple):
    text: str
    # Where to look: an event's link, an Agent's name, or a call's id and perhaps one of its lines.
    about: Literal["event", "agent", "call"]
    name: str
    line: str = ""
