"""From paths on disk to Files."""

import os
import re
import stat
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from mnistlab import cache
from mnistlab.errors import SourceError
from mnistlab.formats.file import Bytes, File
from mnistlab.formats.names import own_words

MAX_FILES = 5_000_000

_CLOCK_TICK = 0.02
_IGNORED = re.compile(
    r"(^|/)(\.[^/]|(__MACOSX|__pycache__|node_modules|thumbs\.db|desktop\.ini|@eaDir)(/|$))", re.I
)


def is_ignored(name: str) -> bool:
    """Whether a path is, or lies in, a hidden or system entry."""
    return bool(_IGNORED.search(name))


def files_in(paths: Sequence[Path], allowed: Sequence[Path] | None = None) -> list[File]:
    """The given files and all in the given folders. With `allowed`, nothing outside those, even by a link."""
    files: list[File] = []
    for path in paths:
        _check_allowed(str(path), allowed)
        name = Path(os.path.abspath(path)).name
        if len(paths) == 1 and os.path.isdir(path) and own_words(name):
            name = ""  # A lone folder's name tells a split only if it tells nothing else.
        elif sum(other.name == path.name for other in paths) > 1:
            name = f"{path.absolute().parent.name}/{name}"
        try:
            for file in _walk(str(path), name, allowed, frozenset()):
                files.append(file)
                if len(files) > MAX_FILES:
                    raise SourceError(f"{path} holds more than {MAX_FILES:,} files. Open a folder inside it.")
        except FileNotFoundError as error:
            raise SourceError(f"{error.filename} does not exist. Check the path.") from None
        except (OSError, ValueError) as error:
            raise SourceError(f"{path} cannot be read: {error}.") from None
    # A file changed again within one tick of the file system's clock would keep its identity.
    newest = max((file.identity[-1] for file in files), default=0) / 1e9
    time.sleep(min(max(newest + _CLOCK_TICK - time.time(), 0), _CLOCK_TICK))
    return files


def _check_allowed(path: str, allowed: Sequence[Path] | None) -> None:
    if allowed is not None and not (
        "\0" not in path and any(map(Path(path).resolve().is_relative_to, allowed))
    ):
        raise SourceError(
            f"{path} is outside the folders that this dashboard may read. "
            "Upload it, or start the dashboard with --allow FOLDER."
        )


def _walk(
    path: str, name: str, allowed: Sequence[Path] | None, above: frozenset[tuple[int, int]]
) -> Iterator[File]:
    status = os.stat(path)  # Plain strings: pathlib is slow for a folder of many pictures.
    place = (status.st_dev, status.st_ino)
    if stat.S_ISREG(status.st_mode):
        identity = (status.st_size, *place, status.st_mtime_ns, status.st_ctime_ns)
        yield File(name, path, identity, partial(_map, path), partial(_read, path))
    elif stat.S_ISDIR(status.st_mode) and place not in above:
        with os.scandir(path) as entries:
            visible = sorted((entry.name, entry.path, entry.is_symlink()) for entry in entries)
        for child, child_path, is_link in visible:
            if not is_ignored(child):
                if is_link:
                    _check_allowed(child_path, allowed)
                yield from _walk(child_path, f"{name}/{child}" if name else child, allowed, above | {place})


def _map(path: str) -> Bytes:
    try:
        return cache.map_file(Path(path).absolute())
    except OSError as error:
        raise SourceError(f"{path} cannot be read: {error.strerror}.") from None


def _read(path: str, most: int) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read(most)
    except OSError as error:
        raise SourceError(f"{path} cannot be read: {error.strerror}.") from None
