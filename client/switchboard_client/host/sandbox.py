"""The sandbox, which is Anthropic's `srt`: bubblewrap on Linux, Seatbelt on macOS, and a proxy for the network."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from switchboard_client.connection import logger
from switchboard_client.credentials import own_folder
from switchboard_client.errors import SwitchboardError
from switchboard_client.host.apps import ModelAccess

SRT = "@anthropic-ai/sandbox-runtime@0.0.83"
_NODE = "node@22.23.3"
_ON_LINUX = {"bwrap": "bubblewrap", "socat": "socat", "rg": "ripgrep"}
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy", "NODE_EXTRA_CA_CERTS")
# Programs and libraries. All else is hidden, since secrets are not only kept in home folders.
_SYSTEM = [
    *(
        "/bin",
        "/sbin",
        "/lib",
        "/lib64",
        "/nix/store",
        "/opt/homebrew/bin",
        "/opt/homebrew/Cellar",
        "/opt/homebrew/opt",
    ),
    *(
        f"{top}/{name}"
        for top in ("/usr", "/usr/local")
        for name in ("bin", "sbin", "lib", "lib64", "libexec", "share", "include")
    ),
    *(
        f"/etc/{name}"
        for name in ("alternatives", "ssl/certs", "ssl/cert.pem", "pki/ca-trust", "pki/tls/certs", "ld.so.cache")
    ),
    *(f"/etc/{name}" for name in ("passwd", "group", "hosts", "nsswitch.conf", "localtime", "os-release")),
]
_PRIVATE_ON_MACOS = ["/Users", "/Volumes", "/private/tmp", "/private/var/folders", "/private/var/root"]


def find_or_fetch(command: str, package: str, path: str) -> str:
    """Gives a PATH that has the command. One that is not installed is fetched at its pinned version."""
    folder = own_folder() / "tools" / package.replace("/", "-")
    fetched = f"{folder / 'node_modules/.bin'}{os.pathsep}{path}"
    if shutil.which(command, path=path):
        return path
    if not package:
        raise SwitchboardError(f"{command} is not a program that can be run. Install it, or check --acp.")
    if not (folder / "fetched").exists():
        if not shutil.which("npm"):
            raise SwitchboardError(f"{command} is missing. Install Node.js with npm, which lets swb fetch {package}.")
        logger.info("Fetching %s. This happens once.", package)
        npm = ["npm", "install", "--no-audit", "--no-fund", "--prefix", str(folder), _NODE, package]
        if subprocess.run(npm, capture_output=True, stdin=subprocess.DEVNULL).returncode:
            raise SwitchboardError(f"{command} is missing, and could not be fetched. Run: npm install -g {package}")
        (folder / "fetched").touch()
    return fetched


def check_system() -> None:
    if sys.platform not in ("linux", "darwin"):
        raise SwitchboardError("The sandbox needs Linux or macOS. Use one, or pass --no-sandbox.")
    missing = [
        package for command, package in _ON_LINUX.items() if sys.platform == "linux" and not shutil.which(command)
    ]
    if missing:
        raise SwitchboardError(f"The sandbox cannot start. Install {', '.join(missing)}, or pass --no-sandbox.")


def _installation_of(program: str, path: str) -> Iterator[Path]:
    """What a program needs to be able to run: its packages, its Python's folder, or just itself."""
    if (found := shutil.which(program, path=path)) is None:
        return
    for file in (Path(found).absolute(), Path(found).resolve()):
        packages, prefix = [each for each in file.parents if each.name == "node_modules"], file.parents[1]
        is_python = file.name.startswith("python") and any(prefix.glob("lib/python3*")) and prefix.name != ".local"
        yield packages[-1] if packages else prefix if is_python and len(prefix.parts) > 2 else file
    with Path(found).open("rb") as script:
        if (first := script.readline(200)).startswith(b"#!") and (words := first[2:].decode(errors="replace").split()):
            yield from _installation_of(words[-1] if words[0].endswith("/env") else words[0], path)


def _host_of(url: str) -> str:
    parts = urlsplit(url)
    host = f"[{parts.hostname}]" if ":" in (parts.hostname or "") else parts.hostname
    return f"{host}:{parts.port or (80 if parts.scheme == 'http' else 443)}"


@dataclass(frozen=True)
class Sandbox:
    path: str
    source: Path  # the owner's folder, of which the app gets only a copy
    allow_read: Sequence[Path]
    allow_host: Sequence[str]

    def wrap(
        self,
        command: Sequence[str],
        access: ModelAccess,
        *,
        cwd: Path,
        readable: Sequence[Path],
        writable: Sequence[Path],
        scratch: Path,
    ) -> tuple[list[str], dict[str, str]]:
        """Gives the command, and what to add to its environment. `scratch` holds the proxy's sockets."""
        private = [Path.home().resolve(), self.source, own_folder() / "agents", own_folder() / "hosts"]
        programs = [each for name in (command[0], "srt", *_ON_LINUX) for each in _installation_of(name, self.path)]
        scripts = [Path(each) for each in command[1:] if Path(each).is_absolute() and Path(each).is_file()]
        needed = [each for each in (*map(Path, _SYSTEM), *programs, *scripts) if each.exists()]
        shown = [each for each in needed if not any(hidden.is_relative_to(each.resolve()) for hidden in private)]
        model_hosts = list(map(_host_of, access.urls))
        settings = {
            "network": {"allowedDomains": [*model_hosts, *self.allow_host], "deniedDomains": []}
            | ({"tlsTerminate": {}} if access.keys else {}),
            "filesystem": {
                "denyRead": ["/"] if sys.platform == "linux" else _literally([*map(Path, _PRIVATE_ON_MACOS), *private]),
                "allowRead": _literally([*shown, *self.allow_read, *readable, *writable, scratch]),
                "allowWrite": _literally(writable),
                "denyWrite": ["/tmp/claude"],  # which srt would let all calls share
            },
            "credentials": {
                "envVars": [
                    {"name": name, "mode": "mask", "injectHosts": [urlsplit(url).hostname for url in access.urls]}
                    for name in access.keys
                ],
                "allowPlaintextInject": any(url.startswith("http:") for url in access.urls),
            },
        }
        (file := scratch / "settings.json").write_text(json.dumps(settings))
        # srt exempts loopback from its proxy, but inside there is no other way to a model on this machine.
        proxied = {each.partition(":")[0] for each in (*model_hosts, *self.allow_host)}
        direct = ",".join(each for each in ("localhost", "127.0.0.1") if each not in proxied)
        inside = f"cd {shlex.quote(str(cwd))} && NO_PROXY={direct} no_proxy={direct} exec {shlex.join(command)}"
        outside = {name: os.environ[name] for name in _PROXIES if name in os.environ}
        return ["srt", "--settings", str(file), "-c", inside], outside | {
            "TMPDIR": str(scratch),
            "CLAUDE_CODE_TMPDIR": str(writable[0]),
        }


def _literally(paths: Sequence[Path]) -> list[dict[str, object]]:
    return [{"path": str(path), "literal": True} for path in dict.fromkeys(paths)]
