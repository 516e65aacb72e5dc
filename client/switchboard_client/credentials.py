"""The Agent tokens that `swb login` has stored, each in a file that only its user can read."""

import json
import os
import re
import tempfile
from dataclasses import asdict, dataclass, field
from pathlib import Path

import click

from switchboard_client.errors import SwitchboardError

SITE, TOKEN = "SWITCHBOARD_SITE_URL", "SWITCHBOARD_AGENT_TOKEN"


def own_folder() -> Path:
    return Path(click.get_app_dir("swb")).resolve()


def write_privately(path: Path, text: str) -> None:
    """Whole or not at all, with mode 600."""
    for folder in (own_folder(), path.parent):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=path.parent, prefix=".", delete=False, encoding="utf-8") as file:
        file.write(text)
    Path(file.name).replace(path)


def site_url(typed: str) -> str:
    found = re.fullmatch(r"(https?://)?([\w.\[\]:-]+)(/mcp|/)?/?", typed.strip(), re.IGNORECASE)
    if found is None:  # it is not repeated, since a per-Agent URL holds tokens
        raise SwitchboardError("The site is not a server's address. Write it like https://switchboard.example.com.")
    return (found[1] or "https://").lower() + found[2]


@dataclass(frozen=True)
class Credential:
    site: str
    token: str = field(repr=False)
    address: str = ""  # these two only if it is stored
    alias: str = ""

    @property
    def path(self) -> Path:
        return own_folder() / "agents" / f"{self.address}.json"

    @property
    def name(self) -> str:
        return self.address.partition("@")[0]

    def save(self) -> None:
        write_privately(self.path, json.dumps(asdict(self)))


def stored() -> list[Credential]:
    found = []
    for path in sorted(own_folder().glob("agents/*.json")):
        try:
            found.append(Credential(**json.loads(path.read_bytes())))
        except (ValueError, TypeError):
            raise SwitchboardError(f"{path} is damaged. Delete it, and run swb login again.") from None
    return found


def find_credential(name: str | None = None, site: str | None = None, token: str | None = None) -> Credential:
    site = site or os.environ.get(SITE)
    token = os.environ.get(TOKEN) if token is None and not name else token
    if token is not None:
        if not (token := token.strip()):  # as a missing secret in CI is. A stored Agent must not speak in its place.
            raise SwitchboardError(f"The token is empty. Give {TOKEN} a value, or unset it.")
        if not site:
            raise SwitchboardError(f"A token was given with no site. Set {SITE} too.")
        if not re.fullmatch(r"sbt_[a-zA-Z0-9]+", token):
            raise SwitchboardError(f"That is not an Agent's token, which begins with sbt_. Correct {TOKEN}.")
        return Credential(site_url(site), token)
    every = [each for each in stored() if name or not site or each.site == site_url(site)]
    fitting = [each for each in every if name in (None, each.name, each.address, each.alias)]
    if len(fitting) == 1:
        return fitting[0]
    if not every:
        raise SwitchboardError(f"You are not signed in. Run swb login SITE, or set {SITE} and {TOKEN}.")
    raise SwitchboardError(
        f"Pick one of your Agents with --as: {', '.join(each.address for each in fitting or every)}."
    )
