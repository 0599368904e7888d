"""Compressed files and archives, known by their content. No name in an archive ever becomes a path."""

import re
import struct
import threading
import zipfile
import zlib
from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from lzma import LZMAError
from typing import IO, Any

import numpy as np
from isal import isal_zlib

from mnistlab import cache, parallel, progress
from mnistlab.errors import SourceError
from mnistlab.formats.file import HEAD_BYTES, Bytes, File
from mnistlab.loading.walk import is_ignored

MAX_DEPTH = 6

_BLOCK = 2**21
_LOCAL_HEADER = struct.Struct("<26xHH")
_FEW_MEMBERS, _QUICKLY_SUMMED = 100, 2**24
"""Below these, listing or checking a ZIP again takes less time than an entry in the cache."""
_COMPRESSIONS = {
    "isal.igzip": (b"\x1f\x8b\x08",),
    "bz2": tuple(b"BZh%d1AY" % level for level in range(1, 10)),
    "lzma": (b"\xfd7zXZ\0",),
}
_DAMAGE: Any = (OSError, ValueError, zlib.error, isal_zlib.error, LZMAError, zipfile.BadZipFile)

Unpacking = tuple[IO[bytes], Callable[[], float]]
"""A stream of unpacked bytes, and a way to ask what share of it has been read."""


class Budget:
    """The bytes that one file on disk may expand to, through all its layers."""

    def __init__(self, file: File) -> None:
        self._file, self._spent = file, 0

    def check(self, size: int) -> None:
        self._file.check_expansion(self._spent + size)

    def spend(self, size: int) -> None:
        self.check(size)
        self._spent += size


def unpacked(file: File, budget: Budget) -> list[File] | None:
    """What a compressed file or an archive holds, or None for any other file."""
    head = file.head
    for module, magic in _COMPRESSIONS.items():
        if head.startswith(magic):
            return [_Decompressed(file, module, budget)]
    if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return _Zip(file, budget).members()
    return _tar_members(file) if head[257:262] == b"ustar" else None


@contextmanager
def _damage_named(shown: str, *more: type[Exception]) -> Iterator[None]:
    try:
        yield
    except EOFError:
        raise SourceError(f"{shown} is cut short. Download or copy it again.") from None
    except (NotImplementedError, RuntimeError) as error:
        raise SourceError(
            f"{shown} cannot be unpacked here ({error}). Unpack it and open the result."
        ) from None
    except (*_DAMAGE, *more) as error:
        raise SourceError(f"{shown} is cut short or damaged ({error}). Download or copy it again.") from None


class _Packed(File):
    """A file whose first bytes can be read at once, and which is unpacked into the cache only if need be."""

    def read(self, most: int = -1) -> bytes:
        if most < 0:
            return super().read()
        with _damage_named(self.shown), self._unpacking()[0] as stream:
            return stream.read(most)

    @abstractmethod
    def _unpacking(self) -> Unpacking: ...

    def _map(self) -> Bytes:
        return cache.entry(["unpacked", self.identity], self._unpack).arrays["bytes"]

    def _unpack(self, shelf: cache.Shelf) -> None:
        with _damage_named(self.shown):
            stream, share = self._unpacking()
        size = percent = 0
        with stream, progress.step(f"Unpacking {self.basename}", 100), parallel.thread_pool(1) as writer:
            writing = writer.submit(shelf.append, "bytes", np.empty(0, np.uint8))
            while True:
                with _damage_named(self.shown):
                    block = stream.read(_BLOCK)
                writing.result()
                if not block:
                    return
                self._check(size := size + len(block))
                writing = writer.submit(shelf.append, "bytes", np.frombuffer(block, np.uint8))
                progress.advance(-percent + (percent := int(100 * share())))

    def _check(self, size: int) -> None:
        """Called as the content grows, for a format that does not state its size beforehand."""


class _Decompressed(_Packed):
    def __init__(self, packed: File, module: str, budget: Budget) -> None:
        name = re.sub(r"(?i)\.(gz|gzip|bz2|xz)$", "", packed.name)
        super().__init__(name, packed.shown, (*packed.identity, module))
        self._packed, self._module, self._budget = packed, module, budget

    def _unpacking(self) -> Unpacking:
        source, size = self._packed.open(), len(self._packed.content())
        return import_module(self._module).open(source, "rb"), lambda: source.tell() / size

    def _check(self, size: int) -> None:
        self._budget.check(size)

    def _map(self) -> Bytes:
        content = super()._map()
        self._budget.spend(len(content))
        return content


class _Zip:
    """A long list of members is cached, so that an archive of many pictures opens again quickly."""

    def __init__(self, file: File, budget: Budget) -> None:
        self.file, self._budget = file, budget
        self._archive: zipfile.ZipFile | None = None
        self._lock = threading.Lock()

    @property
    def archive(self) -> zipfile.ZipFile:
        with self._lock:
            if self._archive is None:
                with _damage_named(self.file.shown):
                    self._archive = zipfile.ZipFile(self.file.open())
        return self._archive

    def members(self) -> list[File]:
        end = self.file.content()[-22:].tobytes()  # Unless there is a comment, this counts the members.
        are_few = end.startswith(b"PK\x05\x06") and int.from_bytes(end[10:12], "little") < _FEW_MEMBERS
        size, names = self._list() if are_few else cache.entry(["zip", self.file.identity], self._list).facts
        self._budget.spend(size)
        return [_ZipMember(self, name, index) for index, name in enumerate(names) if name]

    def _list(self, _: object = None) -> tuple[int, list[str]]:
        members = self.archive.infolist()
        return sum(one.file_size for one in members), [
            _member_name(self.file, one.filename) for one in members
        ]


class _ZipMember(_Packed):
    def __init__(self, holder: _Zip, name: str, index: int) -> None:
        outer = holder.file
        super().__init__(f"{outer.name}/{name}", f"{outer.shown}/{name}", (*outer.identity, index))
        self._holder = holder

    @property
    def _member(self) -> zipfile.ZipInfo:
        return self._holder.archive.infolist()[self.identity[-1]]

    def read(self, most: int = -1) -> bytes:
        member = self._member
        is_small = member.compress_size <= min(2 * member.file_size, _BLOCK)
        if most < 0 and is_small and member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            # Opening a member takes longer than decoding a small picture. If this fails, zipfile says why.
            with suppress(struct.error, OverflowError, *_DAMAGE):
                content = self._as_stored(member).tobytes()
                if member.compress_type == zipfile.ZIP_DEFLATED:
                    content = isal_zlib.decompressobj(-15).decompress(content, member.file_size + 1)
                if len(content) == member.file_size and isal_zlib.crc32(content) == member.CRC:
                    return content
        return super().read(member.file_size + 1 if most < 0 else most)

    def _as_stored(self, member: zipfile.ZipInfo) -> Bytes:
        """Its bytes in the archive. They follow a local header, whose name and extra field vary in length."""
        outer, start = self._holder.file.content(), member.header_offset + _LOCAL_HEADER.size
        start += sum(_LOCAL_HEADER.unpack_from(outer.data, member.header_offset))
        return outer[start : start + member.compress_size]

    def _unpacking(self) -> Unpacking:
        stream = self._holder.archive.open(self._member)
        if self._member.compress_type == zipfile.ZIP_DEFLATED and self._member.file_size > HEAD_BYTES:
            vars(stream)["_decompressor"] = isal_zlib.decompressobj(-15)  # zlib's twin, at twice its speed.
        return stream, lambda: stream.tell() / self._member.file_size

    def _map(self) -> Bytes:
        member = self._member
        if member.compress_type != zipfile.ZIP_STORED:
            return super()._map()
        # An uncompressed member is used where it lies, once its checksum has been seen to match.
        self.read(0)  # zipfile checks the local header.
        content = self._as_stored(member)[: member.file_size]
        if len(content) < _QUICKLY_SUMMED:
            checksum = isal_zlib.crc32(content.data)
        else:
            checksum = cache.entry(["crc32", self.identity], lambda _: isal_zlib.crc32(content.data)).facts
        if checksum != member.CRC:
            raise self.error("is damaged: its checksum does not match. Download or copy it again.")
        return content


class _TarMember(File):
    def __init__(self, archive: File, name: str, start: int, size: int) -> None:
        super().__init__(f"{archive.name}/{name}", f"{archive.shown}/{name}", (*archive.identity, start))
        self._archive, self._span = archive, slice(start, start + size)

    def _map(self) -> Bytes:
        return self._archive.content()[self._span]


def _member_name(archive: File, name: str) -> str:
    """With forward slashes; empty for a folder or a hidden entry."""
    *folders, last = name.replace("\\", "/").split("/")
    parts = [part for part in (*folders, last) if part not in ("", ".")]
    if ".." in parts or re.match(r"[/\\]|[A-Za-z]:[/\\]", name):
        raise archive.error(f"names a path outside itself ({name}), so it is not opened. Get a clean copy.")
    return "" if not last or any(map(is_ignored, parts)) else "/".join(parts)


def _tar_members(file: File) -> list[File]:
    import tarfile

    content = file.content()

    def list_members(_: cache.Shelf) -> list[tuple[str, int, int]]:
        with (
            _damage_named(file.shown, tarfile.TarError),
            tarfile.open(fileobj=file.open(), mode="r:") as archive,
        ):
            found = []
            seen: dict[str, tarfile.TarInfo] = {}
            for member in archive:
                name = _member_name(file, member.name)
                # A hard link is how tar stores a second copy of a file.
                holder = seen[member.name] = seen.get(member.linkname, member) if member.islnk() else member
                if holder.issparse():
                    raise NotImplementedError(f"{name} is a sparse file")
                if holder.isfile() and name:
                    found.append((name, holder.offset_data, holder.size))
            # tarfile takes a cut at a header for the end, where there should be a block of zeros.
            end = content[archive.offset : archive.offset + tarfile.BLOCKSIZE]
            if len(end) < tarfile.BLOCKSIZE or end.any():
                raise EOFError
            return found

    return [_TarMember(file, *member) for member in cache.entry(["tar", file.identity], list_members).facts]
