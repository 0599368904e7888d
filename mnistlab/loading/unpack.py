"""Compressed files and archives, known by their content. No name in an archive ever becomes a path."""

import re
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from lzma import LZMAError
from typing import IO, Any

import numpy as np
from isal import isal_zlib

from mnistlab import cache, progress
from mnistlab.errors import SourceError
from mnistlab.formats.file import Bytes, File
from mnistlab.loading.walk import is_ignored
from mnistlab.wording import byte_size

ALWAYS_ALLOWED = 10**9
MAX_RATIO = 300
MAX_DEPTH = 6

_BLOCK = 2**21
_COMPRESSIONS = {b"\x1f\x8b\x08": "isal.igzip", b"BZh": "bz2", b"\xfd7zXZ\0": "lzma"}
_DAMAGE = (OSError, ValueError, zlib.error, isal_zlib.error, LZMAError, zipfile.BadZipFile, tarfile.TarError)


class Budget:
    """The bytes that one file on disk may expand to, through all its layers."""

    def __init__(self, file: File) -> None:
        self._file = file
        self._limit = max(ALWAYS_ALLOWED, MAX_RATIO * file.identity[0])
        self._spent = 0

    def check(self, size: int) -> None:
        if self._spent + size > self._limit:
            raise self._file.error(
                f"expands to more than {byte_size(self._limit)}, the limit for a file of its size. "
                "If you trust it, unpack it yourself and open the result."
            )

    def spend(self, size: int) -> None:
        self.check(size)
        self._spent += size


def unpacked(file: File, budget: Budget) -> list[File] | None:
    """What a compressed file or an archive holds, or None for any other file."""
    for magic, module in _COMPRESSIONS.items():
        if file.head.startswith(magic):
            name = re.sub(r"(?i)\.(gz|gzip|bz2|xz)$", "", file.name)
            opener = partial(_decompressing, import_module(module).open, file)
            return [
                _expanding(name, file.shown, (*file.identity, module), opener, budget, len(file.content()))
            ]
    if file.head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return _zip_members(file, budget)
    if file.head[257:262] == b"ustar":
        return _tar_members(file)
    return None


@contextmanager
def _damage_named(shown: str) -> Iterator[None]:
    try:
        yield
    except EOFError:
        raise SourceError(f"{shown} is cut short. Download or copy it again.") from None
    except (NotImplementedError, RuntimeError) as error:
        raise SourceError(
            f"{shown} cannot be unpacked here ({error}). Unpack it and open the result."
        ) from None
    except _DAMAGE as error:
        raise SourceError(f"{shown} is cut short or damaged ({error}). Download or copy it again.") from None


Opener = Callable[[], tuple[IO[bytes], Callable[[], int]]]
"""Gives a stream of unpacked bytes, and a way to ask how far along it is."""


def _decompressing(open_packed: Callable[..., IO[bytes]], file: File) -> tuple[IO[bytes], Callable[[], int]]:
    packed = file.open()
    return open_packed(packed, "rb"), packed.tell


def _expanding(
    name: str, shown: str, identity: tuple[Any, ...], opener: Opener, budget: Budget, total: int
) -> File:
    """A file whose first bytes can be read at once, and which is unpacked into the cache only if need be."""

    def read(most: int) -> bytes:
        with _damage_named(shown), opener()[0] as stream:
            content = stream.read(ALWAYS_ALLOWED if most < 0 else most)
        budget.check(len(content) + 1)
        return content

    def build(shelf: cache.Shelf) -> None:
        with _damage_named(shown):
            stream, position = opener()
        size = reached = 0
        with (
            stream,
            progress.step(f"Unpacking {name.rpartition('/')[2]}", total),
            ThreadPoolExecutor(1) as writer,
        ):
            writing = writer.submit(shelf.append, "bytes", np.empty(0, np.uint8))
            while True:
                with _damage_named(shown):
                    block = stream.read(_BLOCK)
                writing.result()
                if not block:
                    return
                budget.check(size := size + len(block))
                writing = writer.submit(shelf.append, "bytes", np.frombuffer(block, np.uint8))
                progress.advance(position() - reached)
                reached = position()

    def content() -> Bytes:
        expanded = cache.entry(["unpacked", identity], build).arrays["bytes"]
        budget.spend(len(expanded))
        return expanded

    return File(name, shown, identity, content, read)


def _member_name(archive: File, name: str) -> str:
    parts = [part for part in name.replace("\\", "/").split("/") if part not in ("", ".")]
    if ".." in parts or re.match(r"[/\\]|[A-Za-z]:[/\\]", name):
        raise archive.error(f"names a path outside itself ({name}), so it is not opened. Get a clean copy.")
    return "/".join(parts)


def _zip_members(file: File, budget: Budget) -> list[File]:
    with _damage_named(file.shown):
        archive = zipfile.ZipFile(file.open())
    budget.check(sum(member.file_size for member in archive.infolist()))

    def opener(member: zipfile.ZipInfo) -> tuple[IO[bytes], Callable[[], int]]:
        stream = archive.open(member)
        return stream, stream.tell

    members = []
    for index, member in enumerate(archive.infolist()):
        inner = _member_name(file, member.filename)
        if member.filename.endswith(("/", "\\")) or is_ignored(inner):
            continue
        name, shown, identity = f"{file.name}/{inner}", f"{file.shown}/{inner}", (*file.identity, index)
        found = _expanding(name, shown, identity, partial(opener, member), budget, member.file_size)
        if member.compress_type == zipfile.ZIP_STORED:
            found = File(name, shown, identity, partial(_stored_member, file, member, found), found.read)
        members.append(found)
    return members


def _stored_member(archive: File, member: zipfile.ZipInfo, streamed: File) -> Bytes:
    """An uncompressed member is used where it lies, once its checksum has been seen to match."""
    streamed.read(0)  # zipfile checks the local header.
    lengths = struct.unpack_from("<HH", archive.content().data, member.header_offset + 26)
    start = member.header_offset + 30 + sum(lengths)
    content = archive.content()[start : start + member.file_size]
    if cache.entry(["crc32", streamed.identity], lambda _: isal_zlib.crc32(content.data)).facts != member.CRC:
        raise streamed.error("is damaged: its checksum does not match. Download or copy it again.")
    return content


def _tar_members(file: File) -> list[File]:
    content = file.content()

    def list_members(_: cache.Shelf) -> list[tuple[str, int, int]]:
        with _damage_named(file.shown), tarfile.open(fileobj=file.open(), mode="r:") as archive:
            found = []
            seen: dict[str, tarfile.TarInfo] = {}
            for member in archive:
                name = _member_name(file, member.name)
                # A hard link is how tar stores a second copy of a file.
                holder = seen[member.name] = seen.get(member.linkname, member) if member.islnk() else member
                if holder.issparse():
                    raise NotImplementedError(f"{name} is a sparse file")
                if holder.isfile() and not is_ignored(name):
                    found.append((name, holder.offset_data, holder.size))
            # tarfile takes a cut at a header for the end, where there should be a block of zeros.
            end = content[archive.offset : archive.offset + tarfile.BLOCKSIZE]
            if len(end) < tarfile.BLOCKSIZE or end.any():
                raise EOFError
            return found

    return [
        File(
            f"{file.name}/{name}",
            f"{file.shown}/{name}",
            (*file.identity, start),
            partial(content.__getitem__, slice(start, start + size)),
        )
        for name, start, size in cache.entry(["tar", file.identity], list_members).facts
    ]
