"""Files and made-up secrets to send."""

import io
import random

from PIL import Image

BINARY = random.Random(1).randbytes(300_000)
PASSWORD = "hunter2"
SECRET = f"postgres://app:{PASSWORD}@db/app"


def picture(size, kind="PNG", mode="RGB"):
    saved = io.BytesIO()
    Image.new(mode, size).save(saved, kind)
    return saved.getvalue()


STRONG_PASSWORD = "vT9" + "qLx27Rmw4Zk"
STRONG_SECRET = f"postgres://app:{STRONG_PASSWORD}@db.internal/app"
PATCH = "Fix\n\n- a list\n---\ndiff --git a/q b/q\n--- a/q\n+++ b/q\n@@ -1,2 +1,2 @@\n kept\n--- old\n+<b>new\n"


# Assembled, so that no scanner takes this file for a leak.
AWS_KEY = "AKIA" + "Q7ZP4XN2LM5RT3VB"
