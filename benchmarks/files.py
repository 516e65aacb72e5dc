"""The server's memory, and another tenant's slowest `talk`, while one tenant uploads ten of the largest files."""

import asyncio
import random
import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.measures import Figures, kilobytes, milliseconds, talking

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
