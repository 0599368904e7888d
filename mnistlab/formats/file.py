"""File: bytes with a name, wherever they are: on disk, compressed, or inside an archive."""

import io
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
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
        head: Callable[[], bytes] | None = None,
        path: Path | None = None,
    ) -> None:
        self.name = name
        """Its place in the source, with forward slashes, through archives, without '.gz' and the like."""
        self.shown = shown
        """What to call it in a message."""
        self.identity = identity
        """Changes whenever the content may have. Use it in cache keys."""
        self.path = path
        """Its path, if it is a plain file on disk."""
        self._content, self._head = content, head

    def __repr__(self) -> str:
        return f"File({self.name!r})"

    @property
    def basename(self) -> str:
        return self.name.rpartition("/")[2]

    @cached_property
    def head(self) -> bytes:
        """The first bytes, without unpacking the rest."""
        return self._head() if self._head else self.content()[:HEAD_BYTES].tobytes()

    def content(self) -> Bytes:
        """All bytes, mapped from disk. Views of them can be a dataset's images without a copy."""
        return self._content()

    def read(self) -> bytes:
        """All bytes, in memory: quicker than mapping for one of many small files."""
        if self.path is None:
            return self.content().tobytes()
        try:
            return self.path.read_bytes()
        except OSError as error:
            raise self.error(f"cannot be read: {error.strerror}.") from error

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
