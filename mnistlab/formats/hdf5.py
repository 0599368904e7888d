"""HDF5: every array in the file, by its path."""

import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import h5py
import numpy as np
from isal import isal_zlib

from mnistlab import cache
from mnistlab.formats.file import File
from mnistlab.formats.hints import Hints
from mnistlab.formats.reading import Reading
from mnistlab.formats.shelving import shelve_array
from mnistlab.images import Array


def read(files: list[File], hints: Hints) -> Reading:
    reading = Reading()
    for file in files:
        arrays, in_place = cache.entry(["hdf5", file.identity], partial(_store, file))
        for name, (offset, shape) in in_place.items():
            arrays[name] = np.ndarray(shape, np.uint8, file.content(), offset)
        reading.arrays |= {f"{file.name}/{name}": arrays[name] for name in sorted(arrays)}
    return reading


@contextmanager
def datasets_in(file: File) -> Iterator[dict[str, h5py.Dataset]]:
    """The arrays whose values lie in this file itself: a link or a virtual dataset could name any other."""
    found = {}

    def visit(name: str, item: object) -> None:
        if (
            isinstance(item, h5py.Dataset)
            and item.ndim
            and item.size
            and not (item.is_virtual or item.external)
        ):
            found[str(name)] = item

    try:
        with h5py.File(file.open(), "r") as container:
            container.visititems(visit)
            file.check_expansion(sum(dataset.nbytes for dataset in found.values()))
            yield found
    except (OSError, KeyError, ValueError, RuntimeError, TypeError, OverflowError) as error:
        if isinstance(error, OSError) and error.errno:  # The cache's disk failed, not the file.
            raise
        fault = "is cut short" if "truncated" in str(error) else f"is damaged or cannot be read ({error})"
        raise file.error(f"{fault}. Download or copy it again.") from None


def _store(file: File, shelf: cache.Shelf) -> dict[str, tuple[int, tuple[int, ...]]]:
    """Decode into the cache, except plain bytes, which are used where they lie."""
    in_place = {}
    with datasets_in(file) as datasets:
        for name, dataset in datasets.items():
            offset = dataset.id.get_offset()
            if dataset.dtype == np.uint8 and offset and offset + dataset.size <= len(file.content()):
                in_place[name] = (offset, dataset.shape)
            elif h5py.check_string_dtype(dataset.dtype):
                shelve_array(shelf, name, dataset.asstr("utf-8", "backslashreplace")[...].astype(str))
            elif dataset.dtype.kind in "biuf":
                shelve_array(shelf, name, _Deflated.of(file, dataset) or dataset)
    return in_place


class _Deflated:
    """Rows of a gzip-compressed dataset. HDF5's own inflating is slower, and holds a lock that bars threads."""

    def __init__(self, file: File, dataset: h5py.Dataset, stored: list[Any]) -> None:
        self._file = file
        self.shape, self.ndim, self.dtype, self.chunks = (
            dataset.shape,
            dataset.ndim,
            dataset.dtype,
            dataset.chunks,
        )
        self._by_first_row = defaultdict(list)
        for chunk in stored:
            self._by_first_row[chunk.chunk_offset[0]].append(chunk)

    @classmethod
    def of(cls, file: File, dataset: h5py.Dataset) -> "_Deflated | None":
        """None unless every chunk is there, deflated and not otherwise filtered or converted."""
        is_plain = dataset.id.get_type() == h5py.h5t.py_create(dataset.dtype)
        if dataset.compression != "gzip" or dataset.id.get_create_plist().get_nfilters() != 1 or not is_plain:
            return None
        stored: list[Any] = []
        dataset.id.chunk_iter(stored.append)
        count = math.prod(-(-side // step) for side, step in zip(dataset.shape, dataset.chunks, strict=True))
        is_whole = len(stored) == count and not any(chunk.filter_mask for chunk in stored)
        return cls(file, dataset, stored) if is_whole and not dataset.file.userblock_size else None

    def __getitem__(self, key: tuple[slice]) -> Array:
        """The rows must begin where a chunk does."""
        (span,), size = key, math.prod(self.chunks) * self.dtype.itemsize
        rows = np.zeros((span.stop - span.start, *self.shape[1:]), self.dtype)
        for first in range(span.start, span.stop, self.chunks[0]):
            for chunk in self._by_first_row[first]:
                packed = self._file.content()[chunk.byte_offset :][: chunk.size].data
                try:
                    inflater = isal_zlib.decompressobj()
                    values = np.frombuffer(inflater.decompress(packed, size + 1), self.dtype).reshape(
                        self.chunks
                    )
                except isal_zlib.error as error:  # type: ignore[misc]
                    raise ValueError(error) from None
                corner = (first - span.start, *chunk.chunk_offset[1:])
                place = rows[
                    *(slice(start, start + step) for start, step in zip(corner, self.chunks, strict=True))
                ]
                place[...] = values[*map(slice, place.shape)]
        return rows
