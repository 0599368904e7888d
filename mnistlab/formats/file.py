"""File: bytes with a name, wherever they are: on disk, compressed, or inside an archive."""

import io
from collections.abc import Callable
from functools import cached_property
from typing import Any, BinaryIO, cast

import numpy as np
from numpy.typing import NDArray

from mnistlab.errors import SourceError

Bytes = NDArray[np.uint8]

HEAD_BYTES = 2**16


class File:
    """One input file, already unpacked as far as a reader can tell."""

    def __init__(
        self,
        name: str,
        shown: str,
        identity: tuple[Any, ...],
        content: Callable[[], Bytes],
        read: Callable[[int], bytes] | None = None,
    ) -> None:
        self.name = name
        """Its place in the source, with forward slashes, through archives, without '.gz' and the like."""
        self.shown = shown
        """What to call it in a message."""
        self.identity = identity
        """Changes whenever the content may have. Use it in cache keys."""
        self._content, self._read = content, read
        self._mapped: Bytes | None = None

    def __repr__(self) -> str:
        return f"File({self.name!r})"

    @property
    def basename(self) -> str:
        return self.name.rpartition("/")[2]

    @cached_property
    def head(self) -> bytes:
        """The first bytes, without unpacking the rest."""
        return self.read(HEAD_BYTES)

    def content(self) -> Bytes:
        """All bytes, mapped from disk. Views of them can be a dataset's images without a copy."""
        if self._mapped is None:
            self._mapped = self._content()
        return self._mapped

    def read(self, most: int = -1) -> bytes:
        """The bytes, in memory: quicker than mapping, for one of many small files."""
        return self._read(most) if self._read else self.content()[: None if most < 0 else most].tobytes()

    def open(self) -> BinaryIO:
        """A seekable stream, for libraries that want one."""
        return stream_of(self.content())

    def error(self, problem: str) -> SourceError:
        """An error that begins with this file's name: `raise file.error("is cut short. ...")`."""
        return SourceError(f"{self.shown} {problem}")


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
