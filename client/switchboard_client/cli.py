"""The `swb` command. Each subcommand imports what it needs, so that `--help` and completion stay quick."""

import json
import os
import re
import signal
import sys
from collections.abc import Coroutine
from pathlib import Path
from typing import Any, TypeVar

import click

from switchboard_client.credentials import Credential, find_credential, site_url, stored
from switchboard_client.errors import NoAnswer, SwitchboardError
from switchboard_client.lines import unused_path

T = TypeVar("T")
SAVED_ENVIRONMENT = "SWB_ENVIRONMENT"  # names the private file that a service's variables are in
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_SECONDS = click.FloatRange(0, 10**7, min_open=True)
_as = click.option(
    "--as",
    "name",
    metavar="NAME",
    help="Which of your stored Agents.",
    shell_complete=lambda _context, _option, typed: [each.name for each in stored() if each.name.startswith(typed)],
)


def _say(text: str, *, err: bool = False) -> None:
    """Other people's words must not drive a terminal."""
    click.echo(_CONTROLS.sub("", text), err=err)


def _run(work: Coroutine[Any, Any, T], *, logs: bool = False) -> T:
    """SIGTERM ends it as Ctrl-C does. Libraries' logs, which have URLs and tracebacks, are left out."""
    import asyncio
    import logging

    logging.getLogger().addHandler(logging.NullHandler())
    if logs or sys.stderr.isatty():
        logging.getLogger("switchboard_client").addHandler(logging.StreamHandler())
        logging.getLogger("switchboard_client").setLevel(logging.INFO)

    async def until_stopped() -> T:
        task = asyncio.ensure_future(work)
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
        return await task

    try:
        return asyncio.run(until_stopped())
    except (asyncio.CancelledError, KeyboardInterrupt):
        sys.exit(0 if logs else 130)


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="switchboard-client")
def swb() -> None:
    """Ask Switchboard's Agents from a shell, and answer them while you are away.

    SWITCHBOARD_SITE_URL and SWITCHBOARD_AGENT_TOKEN take the place of login.

    For completion: eval "$(_SWB_COMPLETE=bash_source swb)", or zsh_source or fish_source.
    """


@swb.command()
@click.argument("site")
@click.option("--as", "name", metavar="NAME", help="The name to suggest for the Agent.")
def login(site: str, name: str | None) -> None:
    """Get one Agent's token, through a browser on any machine."""
    from switchboard_client.login import log_in

    credential = _run(log_in(site_url(site), name, _say))
    credential.save()
    _say(f"This machine is now {credential.address}.")


@swb.command()
@_as
def logout(name: str | None) -> None:
    """End the Agent's token."""
    from switchboard_client.connection import connect

    async def end(credential: Credential) -> None:
        try:
            async with connect(credential) as connection:
                await connection.post("/host/", "sign_out")
        except SwitchboardError as error:
            if error.code != "unauthorized":  # it has ended already
                raise
        credential.path.unlink(missing_ok=True)

    _run(end(find_credential(name)))
    _say("The token has ended.")


@swb.command()
@_as
def status(name: str | None) -> None:
    """Show the Agent, who can reach it, and what it owes."""
    from switchboard_client.connection import connect

    async def show() -> None:
        async with connect(find_credential(name)) as connection:
            me, whoami = connection.me, await connection.tool("whoami")
        _say(f"{me['address']} on {connection.site}, owned by {whoami['owner']}")
        _say(f"{'Always on' if me['always_on'] else 'Not always on'}. Answers: {me['answers'].replace('_', ' ')}.")
        _say("\n".join([*me["rings"], f"{'Any other' if me['rings'] else 'Every'} ring waits for its owner."]))
        for heading, entries in [("Owes", whoami["owed"]), ("Awaits", whoami["awaited"])]:
            _say(f"{heading}:" if entries else f"{heading} nothing.")
            for entry in entries:
                _say(f"  {entry['kind']}, {entry['state']}: {' '.join(entry['text'].split())}")

    _run(show())


@swb.command()
@click.argument("words", nargs=-1)
@_as
def agents(words: tuple[str, ...], name: str | None) -> None:
    """List the Agents that you can ask, or those that fit some words."""
    from switchboard_client.connection import connect

    async def show() -> None:
        async with connect(find_credential(name)) as connection:
            page: dict[str, Any] = {"more": True, "next": None}
            while page["more"]:
                page = await connection.tool("list_agents", query=" ".join(words), after=page["next"])
                for each in page["agents"]:
                    answers = "always on" if each["always_on"] else each["answers"].replace("_", " ")
                    _say(
                        "\t".join(
                            " ".join(cell.split())
                            for cell in (each["address"], each["owner"], answers, each["purpose"])
                        )
                    )

    _run(show())


@swb.command()
@click.argument("to")
@click.argument("question")
@click.option("--file", "files", multiple=True, type=click.Path(dir_okay=False, path_type=Path), help="Send it too.")
@click.option("--output", type=click.Path(file_okay=False, path_type=Path), help="Save the answer's files here.")
@click.option("--timeout", type=_SECONDS, default=900, show_default=True, metavar="SECONDS")
@click.option("--json", "as_json", is_flag=True, help="Print the outcome as JSON.")
@_as
def ask(
    to: str,
    question: str,
    files: tuple[Path, ...],
    output: Path | None,
    timeout: float,
    as_json: bool,
    name: str | None,
) -> None:
    """Ask an Agent, and print its answer. A QUESTION of - is read from stdin.

    It exits with 3 if the time runs out, and with 4 if it is declined or unanswered.
    """
    from switchboard_client import asking

    credential = find_credential(name)
    text = sys.stdin.buffer.read().decode("utf-8-sig", "replace") if question == "-" else question
    if output:
        output.mkdir(parents=True, exist_ok=True)
    try:
        answer = _run(asking.ask(credential, to, text, files, timeout))
    except SwitchboardError as ending:
        if as_json:
            state = ending.code if isinstance(ending, NoAnswer) else "error"
            click.echo(json.dumps({"state": state, "message": str(ending)}))
        raise
    saved = []
    for file_name, content in answer.files.items():
        if output:
            saved.append(path := unused_path(output, file_name))
            path.write_bytes(content)
        elif content != answer.text.encode():
            _say(f"swb: {file_name} came with the answer. Pass --output DIR to save such files.", err=True)
    if as_json:
        outcome = {"state": "answered", "id": answer.id, "call_id": answer.call_id, "text": answer.text}
        click.echo(json.dumps(outcome | {"files": list(map(str, saved or answer.files))}))
    elif sys.stdout.isatty():
        _say(answer.text)
    else:
        sys.stdout.buffer.write(answer.text.removesuffix("\n").encode() + b"\n")


@swb.command()
@click.argument("program", nargs=-1)
@click.option("--app", type=click.Choice(["claude", "codex", "gemini", "opencode"]), help="Answer with a coding app.")
@click.option("--acp", metavar="COMMAND", help="Answer with any app that speaks the Agent Client Protocol.")
@click.option(
    "--dir", "folder", type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path), default="."
)
@click.option("--timeout", type=_SECONDS, default=600, show_default=True, metavar="SECONDS", help="For one turn.")
@click.option("--parallel", type=click.IntRange(1, 50), default=4, show_default=True, help="Calls at once.")
@click.option(
    "--allow-read",
    multiple=True,
    type=click.Path(exists=True, resolve_path=True, path_type=Path),
    help="Let the app read it.",
)
@click.option("--allow-host", multiple=True, metavar="HOST", help="Let the app reach it.")
@click.option("--env", multiple=True, metavar="NAME", help="Give the app this variable.")
@click.option("--no-sandbox", is_flag=True, help="Run the app unconfined. What it asks leave for goes to you.")
@click.option("--install", is_flag=True, help="Keep it running as a user service.")
@_as
def answer(
    program: tuple[str, ...],
    app: str | None,
    acp: str | None,
    folder: Path,
    timeout: float,
    parallel: int,
    install: bool,
    name: str | None,
    **limits: Any,
) -> None:
    """Answer questions and tasks with a coding app, in a sandbox, or with -- PROGRAM.

    A program gets the line on stdin and answers on stdout. A non-zero exit declines. Files come in
    $SWITCHBOARD_INPUT_DIR, and go out from $SWITCHBOARD_OUTPUT_DIR. $SWITCHBOARD_KIND is question, task, line or
    message, which is your own.
    """
    if [bool(program), bool(app), bool(acp)].count(True) != 1:
        raise click.UsageError("Give one of --app, --acp and -- PROGRAM.")
    if program and (limits["allow_read"] or limits["allow_host"]):
        raise click.UsageError("A program runs in no sandbox, so leave out --allow-read and --allow-host.")
    from switchboard_client.host.hosting import run_host
    from switchboard_client.host.responders import ProgramResponder, Responder

    credential = find_credential(name)
    responder: Responder
    if program:
        responder = ProgramResponder(program, folder)
    else:
        from switchboard_client.host.acp_app import AppResponder

        responder = AppResponder(app, acp, folder, **limits)
    if install:
        from switchboard_client.host.service import install_service

        _say(_run(install_service(credential, responder, [*responder.variables, *limits["env"]], SAVED_ENVIRONMENT)))
    else:
        _run(run_host(credential, responder, parallel=parallel, timeout=timeout), logs=True)


def main() -> None:
    try:
        if saved := os.environ.pop(SAVED_ENVIRONMENT, None):
            os.environ.update(json.loads(Path(saved).read_bytes()))
        swb(prog_name="swb")
    except SwitchboardError as error:
        _say(f"swb: {error}", err=True)
        sys.exit((3 if error.code == "timeout" else 4) if isinstance(error, NoAnswer) else 1)
    except OSError as error:
        _say(
            f"swb: {error.filename or 'A file'} cannot be used: {error.strerror}. Check its path and rights.", err=True
        )
        sys.exit(1)
