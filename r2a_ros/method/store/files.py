"""Writes files so that neither a crash nor a second writer can leave them in pieces."""

import contextlib
import fcntl
import os
import time
from collections.abc import Iterator
from pathlib import Path

from r2a_ros.errors import R2AError

_POLL_S = 0.05


def write_atomically(file: Path, content: bytes) -> None:
    """Gives `file` all of `content`, or leaves it as it was. Successive calls reach the disk in order."""
    partial = file.with_name(f".model-{os.getpid()}.partial")
    try:
        with partial.open("wb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)
    # Some network file systems cannot sync a folder.
    with contextlib.suppress(OSError), _opened(file.parent) as descriptor:
        os.fsync(descriptor)


@contextlib.contextmanager
def lock_folder(folder: Path, timeout_s: float, busy: R2AError) -> Iterator[None]:
    """Keeps out other holders of this lock, and raises `busy` if one stays for `timeout_s`.

    The lock is flock(2) on the folder itself, so it ends with its process and leaves no file to be copied.
    A folder that has to be made is removed again if it stays empty.
    """
    deadline = time.monotonic() + timeout_s
    made = [place for place in (folder, *folder.parents) if not place.exists()]
    while True:
        folder.mkdir(parents=True, exist_ok=True)
        with _opened(folder) as descriptor:
            if _acquire(descriptor, folder):
                try:
                    yield
                finally:
                    with contextlib.suppress(OSError):
                        for place in made:
                            place.rmdir()
                    fcntl.flock(descriptor, fcntl.LOCK_UN)  # A forked child may still have the descriptor.
                return
        if time.monotonic() >= deadline:
            raise busy
        time.sleep(_POLL_S)


def _acquire(descriptor: int, folder: Path) -> bool:
    """Whether the lock was free, and its last holder did not remove the folder."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return os.path.samestat(os.fstat(descriptor), folder.stat())
    except (BlockingIOError, FileNotFoundError):
        return False


@contextlib.contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
