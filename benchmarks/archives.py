"""The server's CPU and memory for an archive that is made to cost a lot, from its upload until its line is held."""

import gzip
import lzma
import tarfile
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.measures import Figures, cpu_seconds, kilobytes
from tests.support.archives import nested, zipped

_MIB = 2**20


def _huge_header() -> bytes:
    header = tarfile.TarInfo("header")
    header.type, header.size = tarfile.XHDTYPE, 90 * _MIB
    return gzip.compress(header.tobuf(tarfile.USTAR_FORMAT) + bytes(90 * _MIB))


def _archives() -> dict[str, bytes]:
    return {
        "10 GiB of zeros in gzip": gzip.compress(bytes(10 * _MIB)) * 1024,
        "1 GiB of zeros in xz": lzma.compress(bytes(16 * _MIB)) * 64,
        "300 MiB of keywords in zip": zipped({"log": b"token=" * 50 * _MIB}),
        "1,000 zips, one in another": nested(b"Hello", 1000),
        "100,000 members": zipped({str(n): b"" for n in range(100_000)}),
        "a million empty gzips": gzip.compress(b"") * 1_000_000,
        "a tar header of 90 MiB": _huge_header(),
    }


async def archives(bench: Bench) -> Figures:
    figures: Figures = {}
    with bench.site(pairs=1) as site:
        sender, outsider = (site.server.person(name).agent("agent") for name in ("Sender", "Outsider"))
        sender.calls(outsider)
        sender.say("Waits until Kingfisher is warm.", files=[sender.upload("first", b"Hello")])
        for name, content in _archives().items():
            Path(f"/proc/{site.pid}/clear_refs").write_text("5")  # the peak starts again from here
            memory, seconds = kilobytes(site.pid, "VmRSS"), cpu_seconds(site.pid)
            assert sender.say(name, files=[sender.upload("archive", content)])["findings"]
            figures[f"{name}: CPU, s"] = cpu_seconds(site.pid) - seconds
            figures[f"{name}: added MB"] = (kilobytes(site.pid, "VmHWM") - memory) * 1024 / 1e6
    return figures
