"""Pictures, which are known by their bytes and never by their name."""

import contextlib
import io
import warnings
from typing import IO

from PIL import ExifTags, Image, ImageCms, ImageOps

from core import limits

_FORMATS = ["PNG", "JPEG", "GIF", "WEBP"]
_UNREADABLE = (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError)
_MOST_BYTES = 750_000  # a megabyte in base64
_STRIP_PIXELS = 2**19

Image.MAX_IMAGE_PIXELS = limits.PICTURE_PIXELS // 2 + 1  # Pillow raises at twice this
warnings.simplefilter("ignore", Image.DecompressionBombWarning)


def picture_type_of(stream: IO[bytes]) -> str:
    """Its media type, from its header alone. Empty if it is no picture, or would decode to a huge size."""
    stream.seek(0)
    try:
        picture = Image.open(stream, formats=_FORMATS)
    except _UNREADABLE:
        return ""
    return "image/jpeg" if picture.format == "MPO" else Image.MIME[str(picture.format)]  # phones save JPEG as MPO


def scale(side: int, stream: IO[bytes]) -> tuple[bytes, str] | None:
    """With its media type. None if it turns out to be damaged."""
    try:
        upright = _decode(stream, side)
    except _UNREADABLE:
        return None
    if len(lossless := _saved(upright, "PNG")) <= _MOST_BYTES:
        return lossless, "image/png"
    flat = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright).convert("RGB")
    while len(lossy := _saved(flat, "JPEG")) > _MOST_BYTES:
        flat = flat.reduce(2)
    return lossy, "image/jpeg"


def _decode(stream: IO[bytes], side: int) -> Image.Image:
    """Upright, in sRGB with alpha. It is converted and reduced a strip at a time, so it is never in memory twice."""
    picture = Image.open(stream, formats=_FORMATS)
    picture.draft(None, (2 * side, 2 * side))
    (width, height), factor = picture.size, max(1, max(picture.size) // side)
    rows = max(1, _STRIP_PIXELS // width // factor) * factor
    small = Image.new("RGBA", (-(-width // factor), -(-height // factor)))
    for top in range(0, height, rows):
        strip = _in_srgb(picture.crop((0, top, width, min(top + rows, height))))
        small.paste(strip.reduce(factor), (0, top // factor))
    small.getexif()[ExifTags.Base.Orientation] = picture.getexif().get(ExifTags.Base.Orientation, 1)
    del picture  # closing it would close the caller's stream too
    small.thumbnail((side, side))
    return ImageOps.exif_transpose(small)


def _in_srgb(strip: Image.Image) -> Image.Image:
    if strip.mode.startswith("I"):  # of 16 bits, which converting would clip to white
        return strip.point(lambda value: value / 256).convert("L").convert("RGBA")
    if (profile := strip.info.get("icc_profile")) and strip.mode in ("RGB", "RGBA", "CMYK"):
        with contextlib.suppress(ImageCms.PyCMSError):  # a damaged profile is ignored, as browsers do
            mode, srgb = "RGBA" if strip.mode == "RGBA" else "RGB", ImageCms.createProfile("sRGB")
            strip = ImageCms.profileToProfile(strip, io.BytesIO(profile), srgb, outputMode=mode) or strip
    return strip.convert("RGBA")


def _saved(picture: Image.Image, kind: str) -> bytes:
    saved = io.BytesIO()
    picture.save(saved, kind)
    return saved.getvalue()
