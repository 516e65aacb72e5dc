"""A text and files, to a line's arguments and back."""

from collections.abc import Mapping

from switchboard_client.connection import Connection, Json
from switchboard_client.errors import SwitchboardError

_TEXT_CHARACTERS, _ARTIFACT_BYTES, _FILES = 8_000, 256 * 1024, 10


def check_size(connection: Connection, name: str, size: int) -> None:
    if size > (most := connection.me["file_bytes"]):
        raise SwitchboardError(f"{name} is over this server's limit of {most / 2**20:g} MiB. Send less.", "too_large")


async def as_arguments(connection: Connection, text: str, files: Mapping[str, bytes], long_name: str) -> Json:
    """A text that is too long for a line goes whole under `long_name`, as its artifact or a file."""
    text = text.replace("\x00", "").encode(errors="replace").decode()
    arguments: Json = {"text": text}
    if len(text) > _TEXT_CHARACTERS:
        arguments["text"] = f"{text[:500]}…\n\n(The whole is in {long_name}.)"
        if len(text.encode()) <= _ARTIFACT_BYTES:
            arguments["artifact"] = {"name": long_name, "content": text}
        else:
            files = {long_name: text.encode(), **files}
    if len(files) > _FILES:
        raise SwitchboardError(f"A line takes {_FILES} files at most. Put them in an archive.", "too_many")
    for name, content in files.items():
        check_size(connection, name, len(content))
        begun = await connection.tool("file", name=name)
        await connection.send("PUT", begun["upload_url"], content=content)
        arguments.setdefault("files", []).append(begun["file_id"])
    return arguments


async def read_content(
    connection: Connection, line_id: str, call_id: str, data: Json, long_name: str
) -> tuple[str, dict[str, bytes]]:
    """Gives the whole text, and the artifact and files by name."""
    files: dict[str, bytes] = {}
    if artifact := data.get("artifact"):
        content, offset = artifact.get("content", ""), 0 if artifact.get("more") else None
        while offset is not None:
            page = await connection.tool("get_call", call_id=call_id, artifact=line_id, offset=offset)
            content, offset = content + page["content"], page["next_offset"]
        files[artifact["name"]] = content.encode()
    for file in data.get("files", []):
        url = (await connection.tool("file", id=file["id"]))["download_url"]
        name = f"{file['id']}-{file['name']}" if file["name"] in files else file["name"]
        files[name] = (await connection.send("GET", url)).content
    # The second is how the server shortens a service's answer.
    is_shortened = data["text"].endswith(f"(The whole is in {long_name}.)") or data["text"] == long_name
    return files[long_name].decode(errors="replace") if is_shortened and long_name in files else data["text"], files
