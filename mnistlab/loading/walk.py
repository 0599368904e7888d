"""From paths on disk to Files."""

import os
import re
import stat
import time
from collections.abc import Sequence
from itertools import takewhile
from operator import attrgetter
from pathlib import Path

from mnistlab import cache
from mnistlab.errors import SourceError
from mnistlab.formats.file import Bytes, File
from mnistlab.formats.names import own_words
from mnistlab.formats.registry import PICTURE_NAMES

MAX_FILES = 5_000_000

_READ_BYTES = os.O_RDONLY | getattr(os, "O_BINARY", 0)
_CLOCK_TICK = 0.02
_SYSTEM_NAMES = {
    "__macosx",
    "__pycache__",
    "node_modules",
    "thumbs.db",
    "desktop.ini",
    "@eadir",
    "lost+found",
}


def is_ignored(name: str) -> bool:
    """Whether a file's or folder's name is that of a hidden or system entry."""
    return name.startswith((".", "~$")) or name.lower() in _SYSTEM_NAMES


def files_in(paths: Sequence[Path], allowed: Sequence[Path] | None = None) -> list[File]:
    """The given files and all in the given folders. With `allowed`, nothing outside those, even by a link."""
    files: list[File] = []
    for path, name in zip(paths, _names(paths), strict=True):
        _check_allowed(str(path), allowed)
        try:
            _walk(str(path), name, allowed, frozenset(), files)
        except FileNotFoundError as error:
            raise SourceError(f"{error.filename} does not exist. Check the path.") from None
        except (OSError, ValueError) as error:
            raise SourceError(f"{path} cannot be read: {error}.") from None
    # A file changed again within one tick of the file system's clock would keep its identity.
    newest = max((file.identity[-1] for file in files), default=0) / 1e9
    time.sleep(min(max(newest + _CLOCK_TICK - time.time(), 0), _CLOCK_TICK))
    return files


def _names(paths: Sequence[Path]) -> list[str]:
    """What each given path is called inside the source."""
    wholes = [Path(os.path.abspath(path)) for path in paths]
    if len(paths) == 1 and os.path.isdir(paths[0]) and own_words(wholes[0].name):
        return [""]  # A lone folder's name tells a split only if it tells nothing else.
    if len({path.name for path in wholes}) == len(paths) and not re.search(
        PICTURE_NAMES, wholes[0].name, re.I
    ):
        return [path.name for path in wholes]
    # Here the folders matter: they tell the files apart, or are the pictures' classes.
    levels = zip(*(path.parent.parts for path in wholes), strict=False)
    shared = len(list(takewhile(lambda level: len(set(level)) == 1, levels)))
    return ["/".join(path.parts[shared:]) for path in wholes]


def _check_allowed(path: str, allowed: Sequence[Path] | None) -> None:
    if allowed is not None and not (
        "\0" not in path and any(map(Path(path).resolve().is_relative_to, allowed))
    ):
        raise SourceError(
            f"{path} is outside the folders that this dashboard may read. "
            "Upload it, or start the dashboard with --allow FOLDER."
        )


def _walk(
    path: str, name: str, allowed: Sequence[Path] | None, above: frozenset[tuple[int, int]], files: list[File]
) -> None:
    status = os.stat(path)  # Plain strings: pathlib is slow for a folder of many pictures.
    place = (status.st_dev, status.st_ino)
    if stat.S_ISREG(status.st_mode):
        files.append(_DiskFile(name, path, _identity(status)))
    if not stat.S_ISDIR(status.st_mode) or place in above:
        return
    prefix = f"{name}/" if name else ""
    with os.scandir(path) as found:
        entries = sorted(found, key=attrgetter("name"))
    for entry in entries:
        if is_ignored(entry.name):
            continue
        if entry.is_symlink():
            _check_allowed(entry.path, allowed)
        if entry.is_file():
            files.append(_DiskFile(prefix + entry.name, entry.path, _identity(entry.stat())))
        elif entry.is_dir():
            _walk(entry.path, prefix + entry.name, allowed, above | {place}, files)
        elif not os.path.exists(entry.path):  # A broken link is a fault only if it turns out to be needed.
            files.append(_DiskFile(prefix + entry.name, entry.path, _identity(os.lstat(entry.path))))
    if len(files) > MAX_FILES:
        raise SourceError(f"There are more than {MAX_FILES:,} files around {path}. Open a smaller folder.")


def _identity(status: os.stat_result) -> tuple[int, ...]:
    return status.st_size, status.st_dev, status.st_ino, status.st_mtime_ns, status.st_ctime_ns


class _DiskFile(File):
    def read(self, most: int = -1) -> bytes:
        try:
            descriptor = os.open(self.shown, _READ_BYTES)  # `open` costs more than reading a small picture.
            try:
                return os.read(descriptor, self.identity[0] if most < 0 else most)
            finally:
                os.close(descriptor)
        except OSError as error:
            raise self.error(f"cannot be read: {error.strerror}.") from None

    def _map(self) -> Bytes:
        try:
            return cache.map_file(Path(self.shown).absolute())
        except OSError as error:
            raise self.error(f"cannot be read: {error.strerror}.") from None
