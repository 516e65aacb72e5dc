"""Replaces the generated key's file. Both keys open the data meanwhile, so a crash leaves a file that works."""

from filelock import FileLock

from accounts.keyring import is_half_rotated, rewrap
from config import environment
from config.environment import key_file
from core.checkpoints import scrub_log


def key_lock() -> FileLock:
    """While it is held, the file's key is the one that opens the data."""
    return FileLock(f"{environment.key_path()}.lock")


def rotate_key_file(new: str) -> None:
    path = environment.key_path()
    with key_lock():
        old = key_file.read(path)
        rewrap(current=old, under=[old, new], new_seal_key=True)
        key_file.replace(path, new)
        rewrap(current=new, under=[new], new_seal_key=False)


def finish_key_rotation() -> None:
    """After a crash, only the key that is in the file goes on opening the data."""
    if environment.text("SWITCHBOARD_SECRET_KEY") or not is_half_rotated():
        return
    path = environment.key_path()
    with key_lock():
        key = key_file.read(path)
        rewrap(current=key, under=[key], new_seal_key=False)
    scrub_log()
