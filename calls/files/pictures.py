"""Pictures, which are known by their bytes and never by their name."""

import io
import threading
import warnings
from typing import IO

from django.core.files.storage import default_storage
from PIL import Image, ImageOps

from calls.models import File
from core import limits

_FORMATS = ["PNG", "JPEG", "GIF", "WEBP"]
_UNREADABLE = (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError)
_LONGEST_SIDE = 1568  # models scale anything larger down to about this
_MOST_BYTES = 750_000  # a megabyte in base64

Image.MAX_IMAGE_PIXELS = limits.PICTURE_PIXELS // 2 + 1  # Pillow raises at twice this
warnings.simplefilter("ignore", Image.DecompressionBombWarning)
_decoding = threading.BoundedSemaphore(2)  # bounds the memory


def picture_type_of(stream: IO[bytes]) -> str:
    """Its media type, from its header alone. Empty if it is no picture, or would decode to a huge size."""
    stream.seek(0)
    try:
        picture = Image.open(stream, formats=_FORMATS)
    except _UNREADABLE:
        return ""
    return "image/jpeg" if picture.format == "MPO" else Image.MIME[str(picture.format)]  # phones save JPEG as MPO


def scaled_to_fit(file: File, side: int = _LONGEST_SIDE) -> tuple[bytes, str] | None:
    """The picture for a model or a thumbnail, with its media type. None if it turns out to be damaged."""
    with _decoding, default_storage.open(file.public_id) as stream:
        try:
            picture = Image.open(stream, formats=_FORMATS)
            picture.thumbnail((side, side))
            upright = ImageOps.exif_transpose(picture).convert("RGBA")
        except _UNREADABLE:
            return None
    if len(lossless := _saved(upright, "PNG")) <= _MOST_BYTES:
        return lossless, "image/png"
    flat = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright).convert("RGB")
    while len(lossy := _saved(flat, "JPEG")) > _MOST_BYTES:
        flat = flat.reduce(2)
    return lossy, "image/jpeg"


def _saved(picture: Image.Image, kind: str) -> bytes:
    saved = io.BytesIO()
    picture.save(saved, kind)
    return saved.getvalue()
