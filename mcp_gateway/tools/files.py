import base64

from django.utils import timezone

from agents.models import Binding, Product
from calls.files.access import file_for_agent
from calls.files.links import DOWNLOAD, UPLOAD, url_for
from calls.files.pictures import scaled_to_fit
from calls.files.texts import read_text
from calls.files.uploads import begin_upload
from calls.models import File
from core import limits
from core.refusals import invalid
from core.sizes import Json, bytes_of, start_that_fits
from core.times import iso
from mcp_gateway.arguments import Integer, Label, Reference
from mcp_gateway.tools.registry import IMAGE, Effect, tool

_WITH_A_SHELL = (Product.CLAUDE_CODE, Product.CODEX, Product.CURSOR, Product.GEMINI, Product.OPENCODE)
# A chat that can download a text file is given only a glimpse, unless the whole is shorter than the download would be.
_GLIMPSE_BYTES = 60
_SHORT_FILE_BYTES = 200
_ENVELOPE = 100


@tool(
    "Upload a file (`name`), or read or download one (`id`).",
    Effect.ADDS,
    {"name": Label(), "media_type": Label(), "id": Reference(), "offset": Integer()},
)
def file(
    binding: Binding, name: str = "", media_type: str = "", id: str | None = None, offset: int | None = None
) -> Json:
    """Reply to `name`: `file_id`, `upload_url`, `expires_at`. To `id`: `name`, `media_type`, `size`, `sha256`,
    `inspected`, `download_url`; of a text file, a page in `content` and `next_offset`; of a picture, an MCP image.
    An app with a shell is given only the start of a text, and no picture, unless it passes `offset`.
    """
    if id:
        return _describe(binding, file_for_agent(binding.agent, id), offset)
    if not name:
        raise invalid("name", "or `id` is needed: `name` to upload a file, `id` to fetch one.")
    agent = binding.agent
    begun = begin_upload(owner=agent.owner, agent=agent, name=name, media_type=media_type)
    return {
        "file_id": begun.public_id,
        "upload_url": url_for(begun, UPLOAD, binding),
        "expires_at": iso(timezone.now() + limits.FILE_URL_LIFE),
        "next": "Run: curl -sS -T PATH UPLOAD_URL. Then pass file_id in talk's `files`.",
    }


def _describe(binding: Binding, file: File, offset: int | None) -> Json:
    reply: Json = file.as_json() | {"download_url": url_for(file, DOWNLOAD, binding)}
    downloads = offset is None and binding.app.product in _WITH_A_SHELL
    if downloads:
        see = " Or pass offset 0 to see it here." if file.picture_type else ""
        reply["next"] = f"Run: curl -fsS -o PATH DOWNLOAD_URL.{see}"
    if file.encoding:
        glimpses = downloads and file.size > _SHORT_FILE_BYTES
        room = _GLIMPSE_BYTES if glimpses else limits.PAGE_BYTES - _ENVELOPE - bytes_of(reply)
        return reply | _page(file, offset or 0, room)
    if downloads:
        return reply
    if scaled := file.picture_type and scaled_to_fit(file):
        return reply | {IMAGE: {"type": "image", "data": base64.b64encode(scaled[0]).decode(), "mimeType": scaled[1]}}
    return reply | {"next": "This is neither text nor a picture that can be shown. Download it, or tell your owner."}


def _page(file: File, offset: int, room: int) -> Json:
    text = read_text(file, offset, room + 1)
    if offset and not text:
        raise invalid("offset", "is past the end of the file. Pass the last `next_offset`.")
    page = start_that_fits(text, room)
    return {"content": page, "next_offset": offset + len(page) if len(page) < len(text) else None}
