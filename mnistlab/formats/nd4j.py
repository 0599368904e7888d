"""ND4J's arrays, and DL4J's DataSet and MultiDataSet files, which hold several. All is big-endian."""

import math
import struct
from collections import deque
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from mnistlab.errors import SourceError
from mnistlab.images import Array

CLASSIC, CURRENT = "JAVACPP", "MIXED_DATA_TYPES"
"""Every release reads the classic mode, but it has only FLOAT and DOUBLE to rely on."""

_WIDE_MODES = ("LONG_SHAPE", CURRENT)
_MODES = (CLASSIC, "HEAP", "DIRECT", *_WIDE_MODES)
_UNSIGNED = 1 << 23
# Each type's values as NumPy reads them, and its flag in the current mode.
_TYPES = {
    "HALF": (">f2", 1 << 12),
    "FLOAT": (">f4", 1 << 13),
    "DOUBLE": (">f8", 1 << 14),
    "BYTE": ("i1", 1 << 15),
    "SHORT": (">i2", 1 << 16),
    "INT": (">i4", 1 << 17),
    "LONG": (">i8", 1 << 18),
    "UBYTE": ("u1", 1 << 15 | _UNSIGNED),
    "UINT16": (">u2", 1 << 16 | _UNSIGNED),
    "UINT32": (">u4", 1 << 17 | _UNSIGNED),
    "UINT64": (">u8", 1 << 18 | _UNSIGNED),
    "BOOL": ("?", 1 << 19),
    "BFLOAT16": (">u2", 1 << 11),
}
_SPARSE_OR_COMPRESSED = 2 | 4
_MAX_RANK = 32

_FEATURES, _LABELS, _LABELS_ARE_FEATURES, _FEATURES_MASK, _LABELS_MASK = 0x01, 0x02, 0x04, 0x08, 0x10
_JAVA_OBJECTS = 0x20 | 0x40

_recent: deque[tuple[bytes, int, tuple[int, ...], np.dtype[Any], tuple[int, ...]]] = deque(maxlen=8)
"""Headers, each with the size of the values that follow it and how they are laid out."""


@dataclass
class Batch:
    """One minibatch. A DataSet has at most one array in each list; a MultiDataSet, any number."""

    features: list[Array]
    labels: list[Array] = field(default_factory=list)
    features_masks: list[Array | None] = field(default_factory=list)
    """Empty, or an entry for each input: None where it has no mask."""
    labels_masks: list[Array | None] = field(default_factory=list)


class Stored(NamedTuple):
    """An array as `Nd4j.write` stores it."""

    mode: str
    layout: tuple[int, ...]
    """Rank, sizes, strides in values, type flags, element-wise stride and order."""
    type: str
    data: Array

    @classmethod
    def of(cls, array: Array, mode: str | None = None) -> "Stored":
        """In C order and, unless told, the mode that most releases can read."""
        data = _big_endian(array).reshape(-1)
        name = next(name for name, (dtype, _) in _TYPES.items() if dtype == data.dtype)
        mode = mode or (CLASSIC if name in ("FLOAT", "DOUBLE") else CURRENT)
        strides = [math.prod(array.shape[axis + 1 :]) for axis in range(array.ndim)]
        if array.ndim == 2 and len(array) == 1:
            strides = [1, 1]  # As ND4J has a row vector.
        flags = _TYPES[name][1] if mode == CURRENT else 0
        return cls(mode, (array.ndim, *array.shape, *strides, flags, 1, ord("c")), name, data)

    def values(self) -> Array:
        """The array. Only the strides say how it is laid out: the order character can be wrong."""
        rank = self.layout[0]
        shape, strides = self.layout[1 : 1 + rank], self.layout[1 + rank : 1 + 2 * rank]
        data = (self.data.astype(np.uint32) << 16).view(np.float32) if self.type == "BFLOAT16" else self.data
        if min((*shape, *strides), default=0) < 0 or math.prod(shape) > len(data):
            raise ValueError("an array's shape does not fit its values")
        if 0 in shape:
            return np.empty(shape, data.dtype)
        # Checked here, in Python's integers: NumPy's own check overflows, and then reads outside the file.
        moving = [(size, stride) for size, stride in zip(shape, strides, strict=True) if size > 1]
        last = sum((size - 1) * stride for size, stride in moving)
        if not math.prod(shape) <= last + 1 <= len(data) or not all(stride for _, stride in moving):
            raise ValueError("an array's strides do not fit its values")
        steps = [stride * data.itemsize * (size > 1) for size, stride in zip(shape, strides, strict=True)]
        return np.ndarray(shape, data.dtype, data, strides=steps)

    def pieces(self) -> list[Any]:
        """Its bytes, to be joined."""
        kind = "LONG" if self.mode in _WIDE_MODES else "INT"
        layout = np.array(self.layout, _TYPES[kind][0])
        return [
            _heading(self.mode, kind, layout),
            layout,
            _heading(self.mode, self.type, self.data),
            self.data,
        ]


def is_bare_array(head: bytes) -> bool:
    """Whether a file that is one of the three kinds is an array alone."""
    return head[:1] == b"\0" and head[1:2] != b"\0"


def parse(content: Any, shown: str) -> Batch:
    """The arrays in a file's bytes, as big-endian views of them. A bare array is a batch's features."""
    cursor = Cursor(content)
    try:
        if not (head := bytes(content[:2])):
            raise EOFError
        if is_bare_array(head):
            batch, may_go_on = Batch([cursor.values()]), False
        else:
            batch, may_go_on = _data_set(cursor) if head[0] else _multi_data_set(cursor)
        if cursor.rest and not may_go_on:
            raise ValueError("more bytes follow its arrays")
    except EOFError:
        raise SourceError(f"{shown} is cut short. Copy or save it again.") from None
    except (ValueError, TypeError, OverflowError) as error:
        raise SourceError(
            f"{shown} is damaged, or not saved by ND4J: {error}. Copy or save it again."
        ) from None
    return batch


def encode(features: Array, labels: Array | None, multi: bool) -> bytes:
    """A DataSet file, or a MultiDataSet file, with one input and at most one output."""
    has_labels = labels is not None
    head = struct.pack(">4i", 1, has_labels, 0, 0) if multi else bytes([_FEATURES | _LABELS * has_labels])
    arrays = [_big_endian(array) for array in (features, labels) if array is not None]
    return b"".join([head, *(piece for one in arrays for piece in (_header(one.shape, one.dtype), one.data))])


class Cursor:
    """Reads along a file's bytes. EOFError at their end, ValueError for what makes no sense."""

    def __init__(self, content: Any) -> None:
        self.rest = memoryview(content)

    def take(self, size: int) -> memoryview:
        if size > len(self.rest):
            raise EOFError
        taken, self.rest = self.rest[:size], self.rest[size:]
        return taken

    def number(self, size: int) -> int:
        return int.from_bytes(self.take(size))

    def values(self) -> Array:
        """The next array. A folder's batches have the same headers, so a recent one is not worked out again."""
        start = self.rest
        for header, size, shape, dtype, strides in _recent.copy():
            if start[: len(header)] == header:
                return np.ndarray(shape, dtype, self.take(len(header) + size), len(header), strides)
        stored = self.array()
        array, size = stored.values(), stored.data.nbytes
        if array.size and stored.type != "BFLOAT16":
            header = bytes(start[: len(start) - len(self.rest) - size])
            _recent.appendleft((header, size, array.shape, array.dtype, array.strides))
        return array

    def array(self) -> Stored:
        mode, kind, numbers = self._buffer()
        if (
            kind not in ("INT", "LONG")
            or not 0 < len(numbers) == 2 * int(numbers[0]) + 4 <= 2 * _MAX_RANK + 4
        ):
            raise ValueError("an array has no valid shape")
        layout = tuple(numbers.tolist())
        # The old modes keep an offset where the flags now are, and ND4J writes no array that has one.
        if layout[-3] & _SPARSE_OR_COMPRESSED if mode in _WIDE_MODES else layout[-3]:
            raise ValueError("an array is sparse, compressed or offset")
        return Stored(mode, layout, *self._buffer()[1:])

    def _text(self, known: Any, what: str) -> str:
        text = bytes(self.take(min(self.number(2), 32))).decode("ascii", "replace")
        if text not in known:
            raise ValueError(f"{text!r} is not a {what} that can be read")
        return text

    def _buffer(self) -> tuple[str, str, Array]:
        mode = self._text(_MODES, "kind of buffer")
        count = self.number(8 if mode in _WIDE_MODES else 4)
        kind = self._text(_TYPES, "data type")
        dtype = np.dtype(_TYPES[kind][0])
        return mode, kind, np.frombuffer(self.take(count * dtype.itemsize), dtype)


def _big_endian(array: Array) -> Array:
    return np.ascontiguousarray(array, array.dtype.newbyteorder(">"))


@lru_cache(8)
def _header(shape: tuple[int, ...], dtype: np.dtype[Any]) -> bytes:
    """All that comes before an array's values. It is the same for every batch but the last."""
    return b"".join(Stored.of(np.empty(shape, dtype)).pieces()[:-1])


def _heading(mode: str, kind: str, data: Array) -> bytes:
    count = len(data).to_bytes(8 if mode in _WIDE_MODES else 4)
    return len(mode).to_bytes(2) + mode.encode() + count + len(kind).to_bytes(2) + kind.encode()


def _data_set(cursor: Cursor) -> tuple[Batch, bool]:
    flags = cursor.number(1)
    if not flags & _FEATURES or flags & 0x80:
        raise ValueError("it does not begin with features")
    features, labels, features_masks, labels_masks = (
        [cursor.values()] if flags & bit else [] for bit in (_FEATURES, _LABELS, _FEATURES_MASK, _LABELS_MASK)
    )
    labels = features.copy() if flags & _LABELS_ARE_FEATURES else labels
    return Batch(features, labels, [*features_masks], [*labels_masks]), bool(flags & _JAVA_OBJECTS)


def _multi_data_set(cursor: Cursor) -> tuple[Batch, bool]:
    counts = [cursor.number(4) for _ in range(4)]
    if not counts[0]:
        raise ValueError("it does not begin with features")
    features, labels, *masks = ([cursor.values() for _ in range(count)] for count in counts)
    # A mask that is absent from a list of masks is stored as the single value -1.
    present = [[None if mask.size == 1 and mask.item() == -1 else mask for mask in some] for some in masks]
    has_metadata = bool(cursor.rest) and cursor.number(4) == 1
    return Batch(features, labels, *present), has_metadata
