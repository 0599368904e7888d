"""What a writer is given and returns.

A writable format's module has:

    tasks(job) -> list[Task]       refuses with ExportError what it cannot hold; writes nothing itself
    locate(job, split) -> names    the beginnings of the `File.name`s that hold a split, for reading it back
    snippet(job) -> str            Python that loads the export, run in the export's folder

It is opened again with the module's `read` or, where that needs to be told more, with its
`read_back(files, hints, manifest, split)`.
"""

import hashlib
import io
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, cast

from isal import isal_zlib

from mnistlab import parallel
from mnistlab.samples import Samples

_HASH_ASIDE_FROM = 2**18

# The same function, five times faster than zlib's, which would take a quarter of an NPZ export's time.
vars(zipfile)["crc32"] = isal_zlib.crc32


class Job(NamedTuple):
    """What to write. Split names are safe in paths; `name` and class names are any text."""

    name: str
    format: str
    splits: Mapping[str, Samples]
    image_shape: tuple[int, ...]
    """(H, W) or (H, W, 3), whatever the layout."""
    layout: str
    """stored, channels_last, channels_first, flat or samples_last. Samples always come first in `Samples`."""
    value_range: tuple[float, float]
    class_names: Mapping[int, str]
    """By output label."""
    options: Mapping[str, Any]
    """Every option that the format's registry line declares."""


class Written(NamedTuple):
    size: int
    sha256: str


class Sink:
    """Writes files into the unfinished export and records their checksums."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self.written: dict[str, Written] = {}

    def folder(self, name: str) -> None:
        """Make a folder. Files can only be written into folders that exist."""
        (self._root / name).mkdir(parents=True, exist_ok=True)

    def put(self, name: str, content: bytes) -> None:
        """Write a small file."""
        with open(f"{self._root}/{name}", "wb") as file:  # pathlib would add a third to a picture's time.
            file.write(content)
        self.written[name] = Written(len(content), hashlib.sha256(content).hexdigest())

    @contextmanager
    def open(self, name: str) -> Iterator[BinaryIO]:
        """A stream for a large file. It cannot seek."""
        with (self._root / name).open("wb") as file, parallel.thread_pool(1) as hasher:
            stream = _HashedStream(file, hasher.submit)
            yield cast(BinaryIO, stream)
        self.written[name] = Written(stream.size, stream.digest.hexdigest())


class Task(NamedTuple):
    """A share of an export that can run alone, on a thread or another machine.

    `write` should refer only to the Samples that it writes, since it is sent whole. It reads them
    through `Samples.stream`, which reports progress.
    """

    write: Callable[[Sink], None]
    samples: int = 0


class _HashedStream(io.RawIOBase):
    def __init__(self, file: BinaryIO, aside: Callable[..., Any]) -> None:
        self._file, self._aside = file, aside
        self.digest, self.size = hashlib.sha256(), 0

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self.size

    def write(self, content: Any) -> int:
        size = memoryview(content).nbytes
        hashing = None
        if size >= _HASH_ASIDE_FROM:
            hashing = self._aside(self.digest.update, content)
        else:
            self.digest.update(content)
        self._file.write(content)
        if hashing:
            hashing.result()
        self.size += size
        return size
