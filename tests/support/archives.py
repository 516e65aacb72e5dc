"""Archives and office files, made in memory."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def tarred(members):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


def encrypted_zip():
    """Only its flags say so, since the standard library cannot encrypt."""
    packed = bytearray(zipped({"payroll.csv": b"name,pay\n"}))
    packed[6] |= 1
    packed[packed.index(b"PK\x01\x02") + 8] |= 1
    return bytes(packed)


def nested(content, layers):
    for _ in range(layers):
        content = zipped({"inner.zip": content})
    return content


def docx(*runs):
    text = "".join(f"<w:r><w:rPr><w:b/></w:rPr><w:t>{run}</w:t></w:r>" for run in runs)
    return zipped({"word/document.xml": f"<w:document><w:body><w:p>{text}</w:p></w:body></w:document>"})


PACKINGS = {
    "zip": lambda content: zipped({"logs/app.log": content}),
    "tar": lambda content: tarred({"logs/app.log": content}),
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "tar.gz": lambda content: gzip.compress(tarred({"logs/app.log": content})),
    "tar.xz": lambda content: lzma.compress(tarred({"logs/app.log": content}), preset=0),
    "gz.zip": lambda content: zipped({"app.log.gz": gzip.compress(content)}),
}
