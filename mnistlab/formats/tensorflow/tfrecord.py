"""TFRecord: each record is its length, a CRC of that, the payload and a CRC of that."""

import struct
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate
from typing import Any, NamedTuple

import cramjam
import numpy as np
from google_crc32c import value as crc32c
from isal import isal_zlib

from mnistlab import cache, parallel, progress
from mnistlab.formats.file import Bytes, File, gather
from mnistlab.images import Array, Rows

_HEADER = struct.Struct("<QI")
_FRAMING = _HEADER.size + 4
_RECORDS_AT_ONCE = 2**14
_SHORT_PAYLOAD = 64
"""Records this short are labels, of which few differ."""
_MOST_MAPPED = 64
"""Each mapping holds a file descriptor, so more shards than this are joined in the cache."""
_INFLATED_AT_ONCE = 2**17
_SNAPPY_BLOCK = 2**18
"""TensorFlow refuses a block that expands to more."""
_SNAPPY_MAX_RATIO = 32
_WINDOW_BITS = {"gzip": 31, "zlib": 15}
_AGAIN = "Copy or save it again."


class Records(NamedTuple):
    """A file's plain bytes, and where in them each payload lies."""

    content: Bytes
    starts: Rows
    lengths: Rows

    def payloads(self) -> Iterator[memoryview]:
        view = self.content.data
        for span in parallel.spans(len(self.starts), _RECORDS_AT_ONCE):
            starts, ends = self.starts[span], self.starts[span] + self.lengths[span]
            yield from map(view.__getitem__, map(slice, starts.tolist(), ends.tolist()))

    def pick(self, which: slice | Array) -> "Records":
        return Records(self.content, self.starts[which], self.lengths[which])


def records(files: list[File]) -> Iterator[Records]:
    """The records of each file, compressed or not, with both CRCs of each checked."""
    return map(_checked, files, plain_bytes(files))


def framed(payload: bytes) -> bytes:
    """One record."""
    return _header(len(payload)) + payload + _masked(crc32c(payload)).to_bytes(4, "little")


def framed_rows(columns: list[tuple[bytes, Bytes]]) -> Bytes:
    """Many rows of records at once. A column is how its payloads begin, and a table of their remainders."""
    widths = [_FRAMING + len(prefix) + rest.shape[1] for prefix, rest in columns]
    table = np.empty((len(columns[0][1]), sum(widths)), np.uint8)
    for (prefix, rest), cells in zip(columns, np.split(table, np.cumsum(widths[:-1]), axis=1), strict=True):
        lead = _header(cells.shape[1] - _FRAMING) + prefix
        cells[:, : len(lead)] = np.frombuffer(lead, np.uint8)
        cells[:, len(lead) : -4] = rest
        cells[:, -4:] = _row_checksums(cells[:, _HEADER.size : -4]).view(np.uint8).reshape(-1, 4)
    return table.reshape(-1)


def compressed(chunks: Iterable[Bytes], compression: str) -> Iterator[Any]:
    """A stream of records as TensorFlow compresses it: none, gzip, zlib or snappy."""
    if compression in _WINDOW_BITS:
        packer = isal_zlib.compressobj(wbits=_WINDOW_BITS[compression])
        yield from (packer.compress(chunk.data) for chunk in chunks)
        yield packer.flush()
    elif compression == "snappy":
        for chunk in chunks:
            for span in parallel.spans(len(chunk), _SNAPPY_BLOCK):
                block = bytes(cramjam.snappy.compress_raw(chunk[span].data))
                yield len(block).to_bytes(4) + block
    else:
        yield from (chunk.data for chunk in chunks)


def plain_bytes(files: list[File]) -> list[Bytes]:
    """Each file's records, unpacked into the cache if need be."""
    are_few = len(files) <= _MOST_MAPPED
    if are_few and all(_is_plain(file.read(_HEADER.size)) for file in files):
        return [file.content() for file in files]

    def build(shelf: cache.Shelf) -> list[int]:
        shelf.append("bytes", np.empty(0, np.uint8))
        return [
            _unpack(file, file.content() if are_few else np.frombuffer(file.read(), np.uint8), shelf)
            for file in files
        ]

    arrays, sizes = cache.entry(["tfrecord", [file.identity for file in files]], build)
    return [arrays["bytes"][end - size : end] for size, end in zip(sizes, accumulate(sizes), strict=True)]


def _checked(file: File, content: Bytes) -> Records:
    found = [np.empty((2, 0), np.int64)]
    with progress.step(f"Checking {file.basename}", len(content)):
        for bounds in _boundaries(content):
            starts, lengths = bounds[:-1] + _HEADER.size, np.diff(bounds) - _FRAMING
            sizes, which = np.unique(lengths, return_inverse=True)
            wanted = _checksums(sizes.astype("<u8").reshape(-1, 1))[which]
            sound = wanted == gather(content, starts - 4, 4).view("<u4")[:, 0]
            is_short = (sizes > 0) & (sizes <= _SHORT_PAYLOAD)
            others = ~is_short[which]
            wanted[others] = _checksums(Records(content, starts, lengths).pick(others).payloads())
            for size in sizes[is_short]:
                wanted[lengths == size] = _row_checksums(gather(content, starts[lengths == size], size))
            sound &= wanted == gather(content, starts + lengths, 4).view("<u4")[:, 0]
            if not sound.all():
                raise file.error(
                    f"is damaged: the record at byte {bounds[sound.argmin()]:,} fails its CRC. {_AGAIN}"
                )
            found.append(np.stack([starts, lengths]))
            progress.advance(int(bounds[-1] - bounds[0]))
    starts, lengths = np.concatenate(found, axis=1)
    if (end := int(lengths.sum()) + _FRAMING * len(lengths)) != len(content):
        raise file.error(f"is cut short or damaged: the record at byte {end:,} is not whole. {_AGAIN}")
    return Records(content, starts, lengths)


def _is_plain(start: bytes) -> bool:
    return not start or start == _header(int.from_bytes(start[:8], "little"))


def _unpack(file: File, packed: Bytes, shelf: cache.Shelf) -> int:
    """Shelve a file's records and count their bytes. Only the content tells how it is compressed."""
    start = packed[: _HEADER.size].tobytes()
    if _is_plain(start):  # This test comes first: a plain file can begin with any two bytes.
        shelf.append("bytes", packed)
        return len(packed)
    compression = {0x1F: "gzip", 0x78: "zlib"}.get(start[0])
    size = 0
    try:
        with progress.step(f"Unpacking {file.basename}", len(packed)):
            for block in _inflated(packed, compression) if compression else _unsnapped(packed):
                file.check_expansion(size := size + len(block))
                shelf.append("bytes", np.frombuffer(block, np.uint8))
    except (EOFError, isal_zlib.error, cramjam.DecompressionError):  # type: ignore[misc]
        raise file.error(
            f"is cut short or damaged: it is not whole TFRecords, plain, GZIP, ZLIB or SNAPPY. {_AGAIN}"
        ) from None
    return size


def _masked(crc: Any) -> Any:
    return (((crc >> 15) | (crc << 17)) + 0xA282EAD8) & 0xFFFFFFFF


def _checksums(payloads: Iterable[Any], crc: Callable[[Any], int] = crc32c) -> Array:
    return _masked(np.fromiter(map(crc, payloads), np.uint32)).astype("<u4")


def _row_checksums(payloads: Bytes) -> Array:
    each = payloads.view(f"V{payloads.shape[1]}")[:, 0].tolist()  # As bytes, the quickest to hand over.
    if payloads.shape[1] > _SHORT_PAYLOAD:
        return _checksums(each)
    known = {payload: crc32c(payload) for payload in set(each)}
    return _checksums(each, known.__getitem__)


def _header(length: int) -> bytes:
    return _HEADER.pack(length, _masked(crc32c(length.to_bytes(8, "little"))))


def _boundaries(content: Bytes) -> Iterator[Rows]:
    """Where successive whole records begin and the last ends, some thousands at a time."""
    view, last, length_at = content.data, len(content) - _FRAMING, struct.Struct("<Q").unpack_from
    found = np.zeros(1, np.int64)
    while True:
        position = int(found[-1])
        # As a rule the lengths go on repeating, which can be checked for all at once.
        guess = found - found[0] + position
        if len(guess := guess[guess <= len(content)]) > 1:
            lengths = gather(content, guess[:-1], 8).view("<i8")[:, 0]
            if np.array_equal(lengths + _FRAMING, np.diff(guess)):
                yield (found := guess)
                continue
        bounds = [position]
        for _ in range(_RECORDS_AT_ONCE):
            if position > last or (end := position + length_at(view, position)[0]) > last:
                break
            position = end + _FRAMING
            bounds.append(position)
        if len(bounds) == 1:
            return
        yield (found := np.array(bounds, np.int64))


def _inflated(packed: Bytes, compression: str) -> Iterator[bytes]:
    inflater = isal_zlib.decompressobj(_WINDOW_BITS[compression])
    # Deflate expands about a thousandfold at most, so small pieces bound the memory.
    for span in parallel.spans(len(packed), _INFLATED_AT_ONCE):
        yield inflater.decompress(packed[span].data)
        progress.advance(span.stop - span.start)
    if not inflater.eof or inflater.unused_data:
        raise EOFError


def _unsnapped(packed: Bytes) -> Iterator[Any]:
    rest = packed.data
    while rest:
        size = int.from_bytes(rest[:4])
        block, rest = rest[4 : 4 + size], rest[4 + size :]
        if not 0 < size == len(block) or cramjam.snappy.decompress_raw_len(block) > _SNAPPY_MAX_RATIO * size:
            raise EOFError
        yield cramjam.snappy.decompress_raw(block)
        progress.advance(4 + size)
