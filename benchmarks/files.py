"""The server's memory, and another tenant's slowest `talk`, while one tenant uploads ten of the largest files."""

import asyncio
import io
import random
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

from PIL import Image

from benchmarks.bench import Bench
from benchmarks.measures import Figures, kilobytes, milliseconds, talking
from tests.support.doors import together

_UPLOADS = 10
_BYTES = 25 * 2**20


def _text() -> bytes:
    """Source code and prose, which give inspection more to weigh than filler would."""
    root = Path(__file__).parents[1]
    sample = b"".join(path.read_bytes() for kind in ("accounts/*.py", "docs/*.md") for path in sorted(root.glob(kind)))
    return (sample * (_BYTES // len(sample) + 1))[:_BYTES]


async def _upload(path: Path, url: str) -> None:
    """By curl, so that sending takes no time from the loop that times `talk`."""
    command = ["curl", "--fail", "--silent", "--show-error", "--noproxy", "*", "--upload-file", str(path), url]
    curl = await asyncio.create_subprocess_exec(*command, stdout=asyncio.subprocess.PIPE)
    assert f'"size":{path.stat().st_size},'.encode() in (await curl.communicate())[0]


async def files(bench: Bench) -> Figures:
    figures: Figures = {}
    for kind, content in {"binary": random.Random(1).randbytes(_BYTES), "text": _text()}.items():
        with bench.site(pairs=1) as site, tempfile.TemporaryDirectory() as folder:
            (path := Path(folder) / kind).write_bytes(content)
            uploader = site.server.person("Heavy").agent("uploader")
            urls = [uploader.file(name=f"{kind}-{n}")["upload_url"] for n in range(_UPLOADS)]
            step = talking(site.connections("speakers")[0])

            async def paced() -> float:
                await asyncio.sleep(0.01)
                return await milliseconds(step)  # noqa: B023 (awaited within this pass)

            idle = statistics.median([await paced() for _ in range(200)])
            Path(f"/proc/{site.pid}/clear_refs").write_text("5")  # the peak starts again from here
            before, began = kilobytes(site.pid, "VmRSS"), time.perf_counter()
            uploading, during = asyncio.gather(*(_upload(path, url) for url in urls)), [await paced()]
            while not uploading.done():
                during.append(await paced())
            await uploading
            figures |= {
                f"{kind}: all ten, seconds": time.perf_counter() - began,
                f"{kind}: memory added, MB": (kilobytes(site.pid, "VmHWM") - before) * 1024 / 1e6,
                f"{kind}: talk's idle median, ms": idle,
                f"{kind}: slowest talk, times that": max(during) / idle,
            }
    return figures


async def uploaders(bench: Bench) -> Figures:
    """A third organisation's slowest small upload, while two others each upload the largest text."""
    with bench.site(pairs=1) as site, tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "text").write_bytes(_text())
        light, *heavy = [site.server.person(name).agent("uploader") for name in ("Light", "Heavy", "Heavier")]

        async def small() -> float:
            await asyncio.sleep(0.1)
            return await milliseconds(partial(asyncio.to_thread, light.upload, "note", b"A short note."))

        idle = statistics.median([await small() for _ in range(10)])
        uploading = asyncio.gather(*(_upload(path, each.file(name="text")["upload_url"]) for each in heavy))
        during = [await small()]
        while not uploading.done() and len(during) < 80:  # an owner may have only so many unsent files
            during.append(await small())
        await uploading
    return {"slowest small upload, times idle": max(during) / idle}


async def pictures(bench: Bench) -> Figures:
    """The peak memory that six previews of 25 million pixels add, in the server and its workers together."""
    Image.new("RGBA", (5_000, 5_000), "teal").save(picture := io.BytesIO(), "PNG")
    with bench.site(pairs=1) as site:
        chat = site.server.person("Heavy").agent("viewer")
        path = f"/files/{chat.upload('large.png', picture.getvalue())}/thumbnail/"
        listed = partial(Path(f"/proc/{site.pid}/task").glob, "*/children")

        def memory(field: str) -> int:
            pids = [site.pid, *(int(pid) for file in listed() for pid in file.read_text().split())]
            return sum(kilobytes(pid, field) for pid in pids)

        pages = chat.owner.pages
        Path(f"/proc/{site.pid}/clear_refs").write_text("5")
        before = memory("VmRSS")
        assert all(each.status_code == 200 for each in together(*[partial(pages.get, path)] * 6))
        return {"memory added, MB": (memory("VmHWM") - before) * 1024 / 1e6}
