"""HDF5: every array in the file, by its path."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import h5py
import numpy as np

from mnistlab import cache
from mnistlab.formats.file import File
from mnistlab.formats.hints import Hints
from mnistlab.formats.reading import Reading
from mnistlab.formats.shelving import shelve_array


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
                shelve_array(shelf, name, dataset)
    return in_place
