"""From paths on disk to Files."""

import os
import stat
import time
from collections.abc import Sequence
from itertools import takewhile
from operator import attrgetter, itemgetter
from pathlib import Path

from mnistlab import cache
from mnistlab.errors import SourceError
from mnistlab.formats.file import Bytes, File, listing_digest
from mnistlab.formats.names import own_words
from mnistlab.formats.registry import is_picture

MAX_FILES = 5_000_000

_READ_BYTES = os.O_RDONLY | getattr(os, "O_BINARY", 0)
_CLOCK_TICK = 0.02
_HIDDEN = (".", "~$")
_identity = attrgetter("st_size", "st_dev", "st_ino", "st_mtime_ns", "st_ctime_ns")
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
    return name.startswith(_HIDDEN) or name.lower() in _SYSTEM_NAMES


def files_in(paths: Sequence[Path], allowed: Sequence[Path] | None = None) -> list[File]:
    """The given files and all in the given folders. With `allowed`, nothing outside those, even by a link."""
    walk = _Walk(allowed)
    for path, name in zip(paths, _names(paths), strict=True):
        _check_allowed(str(path), allowed)
        try:
            walk.add(str(path), name, frozenset())
        except FileNotFoundError as error:
            raise SourceError(f"{error.filename} does not exist. Check the path.") from None
        except (OSError, ValueError) as error:
            raise SourceError(f"{path} cannot be read: {error}.") from None
    # A file changed again within one tick of the file system's clock would keep its identity.
    newest = max((file.identity[-1] for file in walk.files), default=0) / 1e9
    time.sleep(min(max(newest + _CLOCK_TICK - time.time(), 0), _CLOCK_TICK))
    return walk.files


def _names(paths: Sequence[Path]) -> list[str]:
    """What each given path is called inside the source."""
    wholes = [Path(os.path.abspath(path)) for path in paths]
    if len(paths) == 1 and os.path.isdir(paths[0]) and own_words(wholes[0].name):
        return [""]  # A lone folder's name tells a split only if it tells nothing else.
    if len({path.name for path in wholes}) == len(paths) and not is_picture(wholes[0].name):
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


class _Walk:
    def __init__(self, allowed: Sequence[Path] | None) -> None:
        self._allowed, self._count = allowed, 0
        self.files: list[File] = []

    def add(self, path: str, name: str, above: frozenset[tuple[int, int]]) -> None:
        status = os.stat(path)
        place = (status.st_dev, status.st_ino)
        if stat.S_ISREG(status.st_mode):
            self.files.append(_DiskFile(name, path, _identity(status)))
        if not stat.S_ISDIR(status.st_mode) or place in above:
            return
        prefix = f"{name}/" if name else ""
        with os.scandir(path) as found:
            entries = list(found)
        self._count += len(entries)
        if self._count > MAX_FILES:
            raise SourceError(
                f"There are more than {MAX_FILES:,} files around {path}. Open a smaller folder."
            )
        pictures, rest = [], []
        for entry in entries:
            if (
                is_picture(entry.name)
                and not entry.name.startswith(_HIDDEN)
                and entry.is_file(follow_symlinks=False)
            ):
                pictures.append(entry.name)
            else:
                rest.append(entry)
        if pictures:
            self.files.append(_Album(prefix, os.path.join(path, ""), pictures))
        for entry in sorted(rest, key=attrgetter("name")):
            if is_ignored(entry.name):
                continue
            if entry.is_symlink():
                _check_allowed(entry.path, self._allowed)
            if entry.is_file() or entry.is_dir():
                self.add(entry.path, prefix + entry.name, above | {place})
            elif not os.path.exists(entry.path):  # A broken link is a fault only once it is needed.
                self.files.append(_DiskFile(prefix + entry.name, entry.path, _identity(os.lstat(entry.path))))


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


class _Album(_DiskFile):
    """The first picture of a folder, standing for all. A File for each would double the time to open them again."""

    def __init__(self, prefix: str, folder: str, names: list[str]) -> None:
        self._prefix, self._folder, self._names, self.count = prefix, folder, names, len(names)
        self._identities = [_identity(os.stat(folder + name)) for name in names]
        first = min(self._names)
        digest = listing_digest(self._names, self._identities)
        own, newest = self._identities[self._names.index(first)], max(map(itemgetter(-1), self._identities))
        super().__init__(prefix + first, self._folder + first, (*own[:3], digest, newest))

    def members(self) -> list[File]:
        pictures = sorted(zip(self._names, self._identities, strict=True))
        return [_DiskFile(self._prefix + name, self._folder + name, identity) for name, identity in pictures]
