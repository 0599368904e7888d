"""Decoded files and computed results, kept on disk and mapped back into memory."""

import hashlib
import json
import mmap
import os
import shutil
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mnistlab.errors import SettingError, SourceError, disk_errors
from mnistlab.scratch import hold, is_held, scratch_folder, sweep

LAYOUT_VERSION = 2
"""Part of every key. Raise it when any reader or computation changes what it stores."""

DEFAULT_LIMIT_GB = 20.0
_INDEX = "index.json"
_REMEDY = "Free some space, run `mnistlab cache --clear`, or move the cache with MNISTLAB_CACHE."


class Mapping(mmap.mmap):
    """A read-only mapping that remembers its file, so that another process can map the same bytes."""

    path: Path
    status: os.stat_result

    def check_unchanged(self) -> None:
        """A file rewritten in place would give other pixels or, if shorter, crash the process."""
        try:
            now, then = os.stat(self.path), self.status
        except OSError:
            return  # The mapping keeps a removed file alive.
        if now.st_ino == then.st_ino and (now.st_size, now.st_mtime_ns) != (then.st_size, then.st_mtime_ns):
            raise SourceError(f"{self.path} has changed since it was opened. Open it again.")


def map_file(path: Path) -> NDArray[np.uint8]:
    """A file's bytes, read only when touched. The cache keeps the file while they are in use."""
    with path.open("rb") as file:
        if (status := os.fstat(file.fileno())).st_size == 0:
            return np.empty(0, np.uint8)
        if path.is_relative_to(folder()):
            hold(file.fileno())
        mapping = Mapping(file.fileno(), 0, access=mmap.ACCESS_READ)
    mapping.path, mapping.status = path, status
    return np.ndarray(len(mapping), np.uint8, mapping)


class Shelf:
    """Collects the arrays of a new entry, a chunk at a time."""

    def __init__(self, path: Path, files: ExitStack) -> None:
        self._path, self._stack = path, files
        self._files: dict[str, BinaryIO] = {}
        self.arrays: dict[str, dict[str, Any]] = {}

    def append(self, name: str, chunk: NDArray[Any]) -> None:
        """Add rows to the named array. Its first chunk fixes the type and the shape of a row."""
        if name not in self.arrays:
            file = f"{len(self._files)}-{os.urandom(4).hex()}.bin"
            self.arrays[name] = {"file": file, "dtype": chunk.dtype.str, "shape": [0, *chunk.shape[1:]]}
            self._files[name] = self._stack.enter_context((self._path / file).open("wb"))
        array = self.arrays[name]
        if [chunk.dtype.str, *chunk.shape[1:]] != [array["dtype"], *array["shape"][1:]]:
            raise TypeError(f"{chunk.dtype} {chunk.shape} does not continue {array}")
        array["shape"][0] += len(chunk)
        self._files[name].write(np.ascontiguousarray(chunk).reshape(-1).view(np.uint8).data)

    def discard(self, name: str) -> None:
        """Forget an array, to start it again with a wider type."""
        if name in self.arrays:
            self._files.pop(name).close()
            (self._path / self.arrays.pop(name)["file"]).unlink()


class Entry(NamedTuple):
    """Read-only arrays, and the plain data that their builder returned."""

    arrays: dict[str, NDArray[Any]]
    facts: Any


def entry(key: object, build: Callable[[Shelf], object]) -> Entry:
    """The entry for a JSON-like `key`, which `build` makes if it is missing. It is whole or absent."""
    digest = hashlib.sha256(json.dumps([LAYOUT_VERSION, key], sort_keys=True).encode()).hexdigest()
    path = _entries() / digest[:32]
    with suppress(OSError, ValueError):
        return _open(path)
    with disk_errors(f"write to the cache in {folder()}", _REMEDY), scratch_folder(_entries()) as work:
        with ExitStack() as files:
            shelf = Shelf(work, files)
            facts = build(shelf)
        (work / _INDEX).write_text(json.dumps({"arrays": shelf.arrays, "facts": facts}))
        with suppress(OSError, ValueError):  # Another process may have finished first.
            return _open(path)
        trim(limit() - _size(work))
        shutil.rmtree(path, ignore_errors=True)
        try:
            work.rename(path)
        except OSError:
            if not path.exists():
                raise
        return _open(path)


def folder() -> Path:
    """Where the cache is: MNISTLAB_CACHE, or the system's usual place."""
    if chosen := os.environ.get("MNISTLAB_CACHE"):
        return Path(chosen).expanduser().absolute()
    import platformdirs

    return platformdirs.user_cache_path("mnistlab")


def downloads() -> Path:
    """Datasets fetched by name. Never trimmed."""
    return folder() / "downloads"


def limit() -> int:
    """Bytes that entries may take up: MNISTLAB_CACHE_GB."""
    given = os.environ.get("MNISTLAB_CACHE_GB", DEFAULT_LIMIT_GB)
    try:
        return int(float(given) * 1e9)
    except (ValueError, OverflowError):
        raise SettingError(f"MNISTLAB_CACHE_GB must be a number of gigabytes, not {given!r}.") from None


def usage() -> dict[str, int]:
    """Bytes in use, by kind."""
    return {"decoded": _size(_entries()), "downloads": _size(downloads())}


def trim(budget: int) -> None:
    """Remove the longest unused entries until they fit in `budget` bytes. Entries in use stay."""
    sweep(_entries())
    found = []
    for path in _entries().glob("[0-9a-f]*"):
        with suppress(OSError):
            found.append((path.stat().st_mtime, _size(path), path))
    excess = sum(size for _, size, _ in found) - budget
    for _, size, path in sorted(found):
        if excess <= 0:
            return
        with suppress(OSError):
            if not any(is_held(file) for file in path.iterdir()):
                shutil.rmtree(path)
                excess -= size


def _entries() -> Path:
    return folder() / "decoded"


def _size(path: str | Path) -> int:
    """Without pathlib, which is slower: every new entry measures all the others."""
    with suppress(FileNotFoundError, NotADirectoryError), os.scandir(path) as found:
        return sum(
            _size(one.path) if one.is_dir(follow_symlinks=False) else one.stat().st_size for one in found
        )
    return 0


def _open(path: Path) -> Entry:
    index = json.loads((path / _INDEX).read_text())
    arrays = {
        name: map_file(path / array["file"]).view(array["dtype"]).reshape(array["shape"])
        for name, array in index["arrays"].items()
    }
    with suppress(OSError):
        os.utime(path)
    return Entry(arrays, index["facts"])
