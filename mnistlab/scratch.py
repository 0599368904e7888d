"""Folders for unfinished work, and locks that tell live work from what a killed process left."""

import os
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PREFIX = ".mnistlab-partial-"
_LOCK = "lock"

if sys.platform == "win32":

    def hold(descriptor: int) -> None:
        """An open file is already held on Windows."""

    def is_held(path: Path) -> bool:
        """Windows cannot rename a file that is open."""
        try:
            path.rename(path)
        except PermissionError:
            return True
        return False

else:
    import fcntl

    def hold(descriptor: int) -> None:
        """Mark a file as in use until it, and every mapping of it, is closed."""
        with suppress(OSError):  # Some network file systems have no locks.
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)

    def is_held(path: Path) -> bool:
        """Whether any process may be using the file."""
        with path.open("rb") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError:
                return True
        return False


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """An empty folder inside `parent`. Rename what is finished out of it; the rest is removed."""
    parent.mkdir(parents=True, exist_ok=True)
    sweep(parent)
    root = parent / f"{PREFIX}{os.urandom(8).hex()}"
    work = root / "work"
    try:
        root.mkdir()
        with (root / _LOCK).open("w+b") as lock:
            hold(lock.fileno())
            lock.write(b"held")
            lock.flush()
            work.mkdir()
            yield work
    finally:
        shutil.rmtree(root, ignore_errors=True)


def sweep(parent: Path) -> None:
    """Remove the scratch folders in `parent` whose process has died."""
    for root in parent.glob(f"{PREFIX}*"):
        with suppress(OSError):
            lock = root / _LOCK
            was_locked = lock.exists() and lock.stat().st_size > 0
            # A folder not yet locked may belong to a process that is only starting.
            if not is_held(lock) if was_locked else time.time() - root.stat().st_mtime > 60:
                shutil.rmtree(root)
