"""Files as a read-only Git repository of one commit, in Git's smart HTTP protocol (gitprotocol-http, version 0)."""

import hashlib
import struct
import zlib

_TYPES = {"commit": 1, "tree": 2, "blob": 3}
_FLUSH = b"0000"


def _packet(line: str) -> bytes:
    return f"{len(line) + 5:04x}{line}\n".encode()


def _sha1(content: bytes) -> bytes:
    return hashlib.sha1(content, usedforsecurity=False).digest()


class Repository:
    """The same files always make the same commit, which Claude Code takes as the plugin's version."""

    def __init__(self, files: dict[str, bytes]) -> None:
        self._objects: dict[bytes, bytes] = {}
        tree, author = self._add_tree(files).hex(), "Switchboard <> 0 +0000"
        self.commit = self._add(
            "commit", f"tree {tree}\nauthor {author}\ncommitter {author}\n\nPlugin\n".encode()
        ).hex()

    def _add(self, kind: str, content: bytes) -> bytes:
        # In a pack, an object begins with its type and size, seven bits to a byte.
        head, size = [_TYPES[kind] << 4 | len(content) & 0x0F], len(content) >> 4
        while size:
            head[-1] |= 0x80
            head.append(size & 0x7F)
            size >>= 7
        name = _sha1(f"{kind} {len(content)}\0".encode() + content)
        self._objects[name] = bytes(head) + zlib.compress(content)
        return name

    def _add_tree(self, files: dict[str, bytes]) -> bytes:
        entries = []
        for name in sorted({"".join(path.partition("/")[:2]) for path in files}):  # Git sorts a folder with its slash
            if name.endswith("/"):
                inside = {path.removeprefix(name): content for path, content in files.items() if path.startswith(name)}
                entries.append(f"40000 {name[:-1]}\0".encode() + self._add_tree(inside))
            else:
                entries.append(f"100644 {name}\0".encode() + self._add("blob", files[name]))
        return self._add("tree", b"".join(entries))

    def references(self) -> bytes:
        head = _packet(f"{self.commit} HEAD\0shallow symref=HEAD:refs/heads/main")
        return _packet("# service=git-upload-pack") + _FLUSH + head + _packet(f"{self.commit} refs/heads/main") + _FLUSH

    def upload(self, request: bytes) -> bytes:
        """There is no history to cut or to negotiate over, so a client that is done gets everything."""
        cut_history = _FLUSH if b"deepen " in request else b""
        if _packet("done") not in request:
            return cut_history + (_packet("NAK") if b"have " in request else b"")
        pack = b"PACK" + struct.pack(">II", 2, len(self._objects)) + b"".join(self._objects.values())
        return cut_history + _packet("NAK") + pack + _sha1(pack)
