"""File: bytes with a name, wherever they are: on disk, compressed, or inside an archive."""

import io
import marshal
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, BinaryIO, cast

import numpy as np
import xxhash
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from mnistlab.errors import SourceError
from mnistlab.wording import byte_size

Bytes = NDArray[np.uint8]

HEAD_BYTES = 2**14
ALWAYS_ALLOWED = 10**9
MAX_RATIO = 300


class File(ABC):
    """One input file, already unpacked as far as a reader can tell. Cheap to make: there may be millions."""

    count = 1
    """How many `members` it has."""
    _head: bytes | None = None
    _mapped: Bytes | None = None

    def __init__(self, name: str, shown: str, identity: tuple[Any, ...]) -> None:
        self.name = name
        """Its place in the source, with forward slashes, through archives, without '.gz' and the like."""
        self.shown = shown
        """What to call it in a message."""
        self.identity = identity
        """Changes whenever the content may have. Use it in cache keys. It begins with the size on disk."""

    def __repr__(self) -> str:
        return f"File({self.name!r})"

    @property
    def basename(self) -> str:
        return self.name.rpartition("/")[2]

    @property
    def folder(self) -> str:
        return self.name.rpartition("/")[0]

    @property
    def head(self) -> bytes:
        """The first bytes, without unpacking the rest."""
        if self._head is None:
            self._head = self.read(HEAD_BYTES)
        return self._head

    def members(self) -> "list[File]":
        """The files that this one stands for: itself or, for the first picture in a folder, all of them."""
        return [self]

    def content(self) -> Bytes:
        """All bytes, mapped from disk. Views of them can be a dataset's images without a copy."""
        if self._mapped is None:
            self._mapped = self._map()
        return self._mapped

    def read(self, most: int = -1) -> bytes:
        """The bytes, in memory: quicker than mapping, for one of many small files."""
        return self.content()[: None if most < 0 else most].tobytes()

    def open(self) -> BinaryIO:
        """A seekable stream, for libraries that want one."""
        return stream_of(self.content())

    def error(self, problem: str) -> SourceError:
        """An error that begins with this file's name: `raise file.error("is cut short. ...")`."""
        return SourceError(f"{self.shown} {problem}")

    def check_expansion(self, size: int) -> None:
        """Refuse to unpack or decode to `size` bytes if that is out of all proportion to the file on disk."""
        if size > (limit := max(ALWAYS_ALLOWED, MAX_RATIO * self.identity[0])):
            raise self.error(
                f"expands to more than {byte_size(limit)}, the limit for a file of its size. "
                "If you trust it, unpack it yourself and open the result."
            )

    @abstractmethod
    def _map(self) -> Bytes: ...


def members_of(files: Sequence[File]) -> list[File]:
    return [member for file in files for member in file.members()]


def identity_of(files: Sequence[File]) -> str:
    """One short cache key for the names and identities of many files."""
    return listing_digest([file.name for file in files], [file.identity for file in files])


def listing_digest(names: list[str], identities: list[tuple[Any, ...]]) -> str:
    packed = marshal.dumps((names, identities), 2)  # Later versions depend on object sharing.
    return xxhash.xxh3_128_hexdigest(packed)


def gather(content: Bytes, starts: NDArray[np.int64], length: int) -> Bytes:
    """A row of `length` bytes from each start."""
    return sliding_window_view(content, length)[starts]


def stream_of(content: Bytes) -> BinaryIO:
    """A seekable stream over mapped bytes. (`io.BytesIO` would copy them all.)"""
    return cast(BinaryIO, io.BufferedReader(_MappedStream(content.data)))


class _MappedStream(io.RawIOBase):
    def __init__(self, content: memoryview) -> None:
        self._content, self._position = content, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = max(0, offset + (0, self._position, len(self._content))[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        piece = self._content[self._position : self._position + len(buffer)]
        memoryview(buffer)[: len(piece)] = piece
        self._position += len(piece)
        return len(piece)
