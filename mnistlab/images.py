"""Images: a read-only, array-like window on pixels that may stay on disk."""

import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import xxhash
from numpy.typing import DTypeLike, NDArray

from mnistlab import cache, parallel, progress
from mnistlab.errors import SettingError, SourceError, disk_errors

Array = NDArray[Any]
Rows = NDArray[np.int64]
Result = TypeVar("Result")

CHUNK_VALUES = 2**18
"""Values in a chunk: as float32, about what a processor's cache holds."""

_CHUNKS_PER_SCAN = 32


def chunk_length(shape: Sequence[int]) -> int:
    """How many images of this shape make a chunk."""
    return max(1, CHUNK_VALUES // math.prod(shape))


class Images(np.lib.mixins.NDArrayOperatorsMixin):
    """Indexes like an (N, H, W) or (N, H, W, 3) array and reads only what is asked for.

    Indexing gives a new, writable array; `np.asarray(images)` reads everything.
    """

    def __init__(self, blocks: Sequence[Array], rows: Rows | range | None = None) -> None:
        self._blocks = list(blocks)
        self._starts = np.cumsum([0, *map(len, blocks)])
        self._rows = range(self._starts[-1]) if rows is None else rows
        self.dtype: np.dtype[Any] = np.result_type(*{block.dtype for block in blocks}).newbyteorder("=")
        self.shape: tuple[int, ...] = (len(self._rows), *blocks[0].shape[1:])

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return f"Images(shape={self.shape}, dtype={self.dtype})"

    def __iter__(self) -> Iterator[Array]:
        for span in parallel.spans(len(self), chunk_length(self.shape[1:])):
            yield from self[span]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.asarray(self[:], dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if any(isinstance(target, Images) for target in options.get("out", ())):
            return NotImplemented
        arrays = (np.asarray(value) if isinstance(value, Images) else value for value in inputs)
        return getattr(ufunc, method)(*arrays, **options)

    def __getitem__(self, key: Any) -> Array:
        if isinstance(key, tuple):
            first, *rest = key
            if isinstance(first, slice):
                return self[first][:, *rest]
            return self[first][tuple(rest)] if isinstance(first, int | np.integer) else self[:][key]
        if isinstance(key, int | np.integer):
            return self._read(np.array([self._rows[key]]))[0]
        rows = self._pick(slice(None) if key is Ellipsis else key)
        length = _CHUNKS_PER_SCAN * chunk_length(self.shape[1:])
        if getattr(rows, "ndim", 1) != 1 or len(rows) <= length:
            return self._read(rows)
        out, spans = np.empty((len(rows), *self.shape[1:]), self.dtype), parallel.spans(len(rows), length)
        parallel.each(lambda span: self._read(rows[span], out[span]), spans)
        return out

    def read_into(self, positions: Rows, out: Array) -> None:
        """`out[:] = self[positions]`, without the array in between."""
        self._read(self._pick(positions), out)

    def peek(self, positions: Rows | slice) -> Array:
        """Like indexing, but read-only, and without a copy if the images lie one after another."""
        rows = self._pick(positions)
        if _is_run(rows):
            index = int(self._starts.searchsorted(rows[0], "right")) - 1
            if rows[-1] < self._starts[index + 1] and self._is_plain(block := self._block(index)):
                return frozen(block[rows[0] - self._starts[index] :][: len(rows)])
        return frozen(self._read(rows))

    def select(self, positions: Any) -> "Images":
        """A window on some of these images. Nothing is read."""
        return Images(self._blocks, self._pick(positions))

    def scan(self, function: Callable[..., Result], label: str, *columns: Array) -> Iterator[Result]:
        """Apply `function` to successive large, read-only chunks, in parallel, and yield its results in order.

        It is also given the matching part of each of `columns`.
        """
        self.check_reachable()
        spans = parallel.spans(len(self), _CHUNKS_PER_SCAN * chunk_length(self.shape[1:]))
        parts = [(self.select(span), [column[span] for column in columns]) for span in spans]
        results = parallel.distributed(lambda part: function(part[0].peek(slice(None)), *part[1]), parts)
        with progress.step(label, len(self)):
            for span, result in zip(spans, results, strict=True):
                progress.advance(span.stop - span.start)
                yield result

    def hashes(self) -> NDArray[np.uint64]:
        """A 64-bit hash of each image's pixels."""
        return np.concatenate([np.empty(0, np.uint64), *self.scan(_hash_each, "Hashing images")])

    def check_reachable(self) -> None:
        """Refuse to send pixels to a cluster: its workers must find them on disk."""
        if parallel.is_remote() and any(_mapping_of(block) is None for block in self._blocks):
            raise SettingError(
                "These images exist only in memory, where a cluster cannot read them. "
                "Export them as npy to the shared file system and load that."
            )

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, ([_describe(block) for block in self._blocks], self._rows)

    def _pick(self, key: Any) -> Rows | range:
        if isinstance(key, slice):
            return self._rows[key]
        key = np.asarray(key)
        if key.size == 0:
            return range(0)
        if not isinstance(self._rows, range):
            return self._rows[key]
        if key.dtype == bool or key.dtype.kind not in "iu" or key.min() < 0 or key.max() >= len(self):
            return np.asarray(self._rows)[key]
        return self._rows.start + self._rows.step * key.astype(np.int64, copy=False)

    def _read(self, rows: Rows | range, out: Array | None = None) -> Array:
        if isinstance(rows, range):
            rows = np.arange(rows.start, rows.stop, rows.step)
        out = np.empty((*rows.shape, *self.shape[1:]), self.dtype) if out is None else out
        if rows.size == 0:
            return out
        first, last = self._starts.searchsorted([rows.min(), rows.max()], "right") - 1
        if first == last:
            self._gather(first, rows, out)
            return out
        owners = self._starts.searchsorted(rows, "right") - 1
        for owner in np.flatnonzero(np.bincount(owners.ravel())):
            mine = np.nonzero(owners == owner)
            out[mine] = self._gather(owner, rows[mine], np.empty((len(mine[0]), *self.shape[1:]), self.dtype))
        return out

    def _gather(self, index: np.intp, rows: Rows, out: Array) -> Array:
        block, rows = self._block(int(index)), rows - self._starts[index]
        # `take` saves a copy, but would first copy the whole of a block that is not laid out plainly.
        if self._is_plain(block):
            return block.take(rows, 0, out, "clip")
        which = slice(rows[0], rows[-1] + 1) if _is_run(rows) else rows  # A slice saves a copy too.
        if block.ndim == 4 and block.strides[3] > block.strides[2]:
            for channel in range(3):  # A last axis of three would make NumPy's inner loop tiny.
                out[..., channel] = block[..., channel][which]
        else:
            out[...] = block[which]
        return out

    def _block(self, index: int) -> Array:
        if mapping := _mapping_of(self._blocks[index]):
            mapping.check_unchanged()
        return self._blocks[index]

    def _is_plain(self, block: Array) -> bool:
        return block.flags.c_contiguous and block.flags.aligned and block.dtype == self.dtype


def frozen(values: Array) -> Array:
    """A read-only view."""
    view = values.view()
    view.flags.writeable = False
    return view


def _is_run(rows: Rows | range) -> bool:
    if getattr(rows, "ndim", 1) != 1 or not len(rows) or rows[-1] - rows[0] != len(rows) - 1:
        return False
    return isinstance(rows, range) or bool((np.diff(rows) == 1).all())


def _hash_each(images: Array) -> NDArray[np.uint64]:
    if images.dtype.kind == "f":
        images = images + 0  # -0.0 and 0.0 are the same pixel.
    each: Any = np.ascontiguousarray(images, images.dtype.newbyteorder("<")).reshape(len(images), -1)
    return np.fromiter(map(xxhash.xxh3_64_intdigest, each), np.uint64, len(each))


def _mapping_of(block: Array) -> cache.Mapping | None:
    base: Any = block
    while isinstance(base, np.ndarray):
        base = base.base
    return base if isinstance(base, cache.Mapping) else None


def _describe(block: Array) -> Any:
    """A mapped block travels as its place in a file; one in memory, as itself."""
    mapping = _mapping_of(block)
    if mapping is None:
        return block
    offset = block.ctypes.data - np.frombuffer(mapping, np.uint8).ctypes.data
    stamp = (mapping.status.st_size, mapping.status.st_mtime_ns)
    return mapping.path, stamp, block.shape, block.dtype, offset, block.strides


def _restore(described: list[Any], rows: Rows | range) -> Images:
    def reopen(
        path: Path, stamp: tuple[int, int], shape: Any, dtype: Any, offset: int, strides: Any
    ) -> Array:
        with disk_errors(f"read {path}", "Every process needs the source and the cache at the same paths."):
            content = cache.map_file(path)
        mapping = _mapping_of(content)
        if mapping is None or (mapping.status.st_size, mapping.status.st_mtime_ns) != stamp:
            raise SourceError(f"{path} has changed since it was opened. Open it again.")
        return np.ndarray(shape, dtype, content, offset, strides)

    return Images([item if isinstance(item, np.ndarray) else reopen(*item) for item in described], rows)
