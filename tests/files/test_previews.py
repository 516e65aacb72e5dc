"""Pictures preview as they look."""

import base64
import io

import pytest
from PIL import Image

from tests.support.doors import tool_call


def preview(chat, picture, kind, **options):
    picture.save(saved := io.BytesIO(), kind, **options)
    reply = chat.app.post(
        tool_call("file", {"as": chat.token, "id": chat.upload("picture", saved.getvalue()), "offset": 0})
    )
    (shown,) = [each for each in reply.json()["result"]["content"] if each["type"] == "image"]
    return Image.open(io.BytesIO(base64.b64decode(shown["data"]))).convert("RGB")


@pytest.mark.parametrize(
    ("mode", "colour", "kind", "seen"),
    [("I;16", 0x8000, "PNG", (128,) * 3), ("1", 1, "PNG", (255,) * 3), ("CMYK", (0, 255, 255, 0), "JPEG", (255, 0, 0))],
)
@pytest.mark.parametrize("width", [20, 3_300])
def test_any_depth_or_colour_space(caller, mode, colour, kind, seen, width):
    """PNG, 13.12: a sample of 16 bits is scaled, and not clipped."""
    assert preview(caller, Image.new(mode, (width, 10), colour), kind).getpixel((2, 2)) == pytest.approx(seen, abs=3)


def test_a_phones_picture_is_upright(caller):
    (exif := Image.Exif())[0x0112] = 6
    assert preview(caller, Image.new("RGB", (40, 20)), "JPEG", exif=exif).size == (20, 40)
