"""MATLAB files: version 5 to 7, and 7.3, which is HDF5 with the axes reversed."""

from functools import partial

import numpy as np

from mnistlab import cache
from mnistlab.formats.file import File
from mnistlab.formats.hints import Hints
from mnistlab.formats.matlab_classic import arrays_in
from mnistlab.formats.reading import Reading, guess_shape
from mnistlab.formats.shelving import shelve_array

_HDF5_VERSION = (b"\0\2IM", b"\2\0MI")

Axes = dict[str, list[int]]
"""For each stored array, the order of axes that gives it back as MATLAB shows it."""


def read(files: list[File], hints: Hints) -> Reading:
    reading = Reading()
    for file in files:
        store = _store_hdf5 if file.head[124:128] in _HDF5_VERSION else _store_classic
        arrays, axes = cache.entry(["matlab", file.identity], partial(store, file))
        reading.arrays |= {
            f"{file.name}/{name}": array.transpose(axes[name]) for name, array in arrays.items()
        }
    has_flat_rows = any(
        array.ndim == 2 and min(array.shape) > 1 and (hints.shape or any(map(guess_shape, array.shape)))
        for array in reading.arrays.values()
    )
    if has_flat_rows and hints.transpose is None:
        reading.understood["transpose"] = False
        reading.notes.append(
            "Each image is read row by row, but MATLAB files often store them column by column. "
            "If the images look mirrored and turned, give the hint transpose (--transpose)."
        )
    return reading


def _store_classic(file: File, shelf: cache.Shelf) -> Axes:
    axes = {}
    for name, array in arrays_in(file):
        # The longest axis is as a rule that of the samples, and each sample should lie in one piece.
        longest = int(np.argmax(array.shape))
        shelve_array(shelf, name, array, longest)
        axes[name] = _restoring(array.ndim, longest)
    return axes


def _store_hdf5(file: File, shelf: cache.Shelf) -> Axes:
    from mnistlab.formats.hdf5 import datasets_in

    axes = {}
    with datasets_in(file) as datasets:
        for name, dataset in datasets.items():
            is_text = dataset.attrs.get("MATLAB_class") == b"char"
            if dataset.dtype.kind in "biuf" and not (
                is_text or name.startswith("#") or "MATLAB_empty" in dataset.attrs
            ):
                longest = int(np.argmax(dataset.shape))
                shelve_array(shelf, name, dataset, longest)
                axes[name] = _restoring(dataset.ndim, longest)[::-1]
    return axes


def _restoring(rank: int, moved: int) -> list[int]:
    return [*range(1, moved + 1), 0, *range(moved + 1, rank)]
