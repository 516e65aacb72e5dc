"""`swb answer --install`: the same command, as a systemd or launchd service of this user's."""

import json
import os
import plistlib
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from switchboard_client.connection import connect
from switchboard_client.credentials import SITE, TOKEN, Credential, own_folder, write_privately
from switchboard_client.errors import SwitchboardError
from switchboard_client.host.responders import Responder

_KEPT = ("PATH", "XDG_CONFIG_HOME", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS")


async def install_service(credential: Credential, responder: Responder, variables: Sequence[str], pointer: str) -> str:
    """Its variables go in a private file, which `pointer` names, since anyone may read a unit. Gives what to print."""
    await responder.check()
    async with connect(credential) as connection:
        me = connection.me
    name = "swb-" + re.sub(r"[^a-z0-9-]", "-", me["address"].removesuffix(".switchboard"))
    kept = {each: os.environ[each] for each in (*_KEPT, *variables) if each in os.environ}
    saved, arguments = own_folder() / "agents" / f"{name}.environment", sys.argv[2:]
    write_privately(
        saved, json.dumps(kept | ({} if credential.address else {SITE: credential.site, TOKEN: credential.token}))
    )
    arguments.remove("--install")
    as_agent = ["--as", credential.address] if credential.address else []
    command = [sys.executable, "-I", "-m", "switchboard_client", "answer", *as_agent, *arguments]
    said = (_launchd if sys.platform == "darwin" else _systemd)(name, command, {pointer: str(saved)})
    warning = "" if me["always_on"] else "\nIt stops at its Monitor's deadline, unless you tick Always on, on its page."
    return f"{me['name']} is now answering. {said}{warning}"


def _manage(file: Path, *command: str) -> None:
    try:
        subprocess.run(command, check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        raise SwitchboardError(f"{file} is written, but `{' '.join(command)}` failed. Run it to see why.") from None


def _systemd(name: str, command: list[str], environment: dict[str, str]) -> str:
    def quoted(text: str) -> str:
        return json.dumps(text, ensure_ascii=False).replace("%", "%%")

    unit = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "systemd/user", f"{name}.service")
    lines = [
        *("[Unit]", f"Description=Switchboard host {name}", "", "[Service]"),
        f"ExecStart={' '.join(quoted(word).replace('$', '$$') for word in command)}",
        f"WorkingDirectory={str(Path.cwd()).replace('%', '%%')}",
        *(f"Environment={quoted(f'{key}={value}')}" for key, value in environment.items()),
        *("Restart=on-failure", "RestartSec=30", "", "[Install]", "WantedBy=default.target", ""),
    ]
    unit.parent.mkdir(parents=True, exist_ok=True)
    unit.write_text("\n".join(lines))
    for action in (["daemon-reload"], ["enable", name], ["restart", name]):
        _manage(unit, "systemctl", "--user", *action)
    return f"To stop it: systemctl --user disable --now {name}\nTo keep it on after you log out: loginctl enable-linger"


def _launchd(name: str, command: list[str], environment: dict[str, str]) -> str:
    file, domain = Path.home() / "Library/LaunchAgents" / f"{name}.plist", f"gui/{os.getuid()}"
    job = {
        "Label": name,
        "ProgramArguments": command,
        "WorkingDirectory": str(Path.cwd()),
        "EnvironmentVariables": environment,
    }
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(plistlib.dumps(job | {"RunAtLoad": True, "KeepAlive": {"SuccessfulExit": False}}))
    subprocess.run(["launchctl", "bootout", f"{domain}/{name}"], capture_output=True)  # an earlier one, if there is one
    _manage(file, "launchctl", "bootstrap", domain, str(file))
    return f"To stop it: launchctl bootout {domain}/{name} && rm {file}"
