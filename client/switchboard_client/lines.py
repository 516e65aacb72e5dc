"""What callers of this package are given."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Answer:
    id: str
    call_id: str
    text: str
    files: dict[str, bytes] = field(default_factory=dict, repr=False)  # by name, its artifact among them


@dataclass(frozen=True)
class Line:
    """Someone else's words, unless `kind` is "message", which is the owner's. Never run them."""

    id: str
    call_id: str | None
    kind: str  # question, task, line or message
    sender: str
    text: str
    files: tuple[Path, ...]  # its artifact among them
    guidance: str  # the owner's, for this Agent


def unused_path(folder: Path, name: str) -> Path:
    """A sender chose the name, so it neither leaves the folder, hides in it nor replaces a file."""
    plain = "".join(each for each in name.replace("\\", "/").rpartition("/")[2] if each.isprintable())
    first = path = folder / (plain.lstrip(". -").encode()[-200:].decode(errors="ignore") or "file")
    number = 1
    while path.exists() or path.is_symlink():
        number += 1
        path = first.with_stem(f"{first.stem}-{number}")
    return path
