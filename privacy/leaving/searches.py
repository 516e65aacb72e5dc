"""What an audit event keeps of a read's filters. Typed words may quote a line or a name that is erased later."""

import re
from collections.abc import Mapping

from agents.models import Agent

NOT_KEPT = "[not kept]"

_DATE, _NUMBER, _ID = r"\d{4}-\d\d-\d\d([T ][\d:.+ Z-]{1,25})?", r"\d{1,4}", "[a-z2-7]{16}"
# For each filter, the values that are kept.
_KEPT = {
    **dict.fromkeys(["q", "person", "subject", "outsider"], "(?!)"),
    **dict.fromkeys(["call", "artifact", "file", "at", "from"], _ID),
    **dict.fromkeys(["page", "limit"], _NUMBER),
    "after": _DATE,
    "before": f"{_DATE}|{_ID}",
    "external": "(?i)true|false|yes|no|0|1",
    "direction": "in|out",
    "topic": "changes|calls|agents|people|security|partners|policy|audit",
    "agent": r"[a-z0-9-]{1,40}@[a-z0-9]{8}\.switchboard",
}


def kept_filters(organisation_id: int, given: Mapping[str, object]) -> dict[str, str]:
    def is_kept(name: str, value: str) -> bool:
        if re.fullmatch(_KEPT[name], value):
            return True
        is_name = name == "agent" and re.fullmatch("[a-z0-9-]+", value) is not None
        return is_name and Agent.objects.filter(organisation_id=organisation_id, name=value).exists()

    filters = {name: str(value) for name, value in given.items() if value and name in _KEPT}
    return {name: value if is_kept(name, value) else NOT_KEPT for name, value in filters.items()}
