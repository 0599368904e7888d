"""MATLAB files: version 5 to 7 through SciPy, and 7.3, which is HDF5 with the axes reversed."""

import math
import struct
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from mnistlab import cache
from mnistlab.errors import MnistlabError
from mnistlab.formats.file import File
from mnistlab.formats.hints import Hints
from mnistlab.formats.reading import Reading, guess_shape
from mnistlab.formats.shelving import shelve_array
from mnistlab.images import Array

_HEADER_BYTES = 128

Axes = dict[str, list[int]]
"""For each stored array, the order of axes that gives it back as MATLAB shows it."""


def read(files: list[File], hints: Hints) -> Reading:
    reading = Reading()
    for file in files:
        store = _store_hdf5 if file.head.startswith(b"MATLAB 7.3") else _store_classic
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
    _check_whole(file)
    axes = {}
    for name, array in _classic_arrays(file):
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


def _check_whole(file: File) -> None:
    """SciPy lists the variables of a cut file as if nothing were wrong."""
    content, position = file.content(), _HEADER_BYTES
    length = ">I" if file.head[126:128] == b"MI" else "<I"
    while position + 8 <= len(content):
        position += 8 + struct.unpack_from(length, content.data, position + 4)[0]
    if position > len(content):
        raise file.error(
            f"is cut short: it needs at least {position:,} bytes, but has {len(content):,}. "
            "Download or copy it again."
        )


def _classic_arrays(file: File) -> Iterator[tuple[str, Array]]:
    """One variable at a time, since SciPy can only read them whole."""
    from scipy.io import loadmat, whosmat

    try:
        with warnings.catch_warnings(action="ignore"):
            variables = {name: shape for name, shape, _ in whosmat(file.open()) if not name.startswith("__")}
        file.check_expansion(sum(map(math.prod, variables.values())))
        for name in variables:
            with warnings.catch_warnings(action="ignore"):
                value = loadmat(file.open(), variable_names=[name])[name]
            yield from _flattened(name, value)
    except MnistlabError:
        raise
    except Exception as error:  # SciPy's reader raises whatever a damaged file happens to cause.
        raise file.error(f"is damaged ({error}). Download or copy it again.") from None


def _flattened(name: str, value: Any) -> Iterator[tuple[str, Array]]:
    """The arrays in a matrix, a struct or a cell array."""
    value = value.toarray() if hasattr(value, "toarray") else np.asarray(value)
    if not value.size or not value.ndim:
        return
    if value.dtype.names:
        for field in value.dtype.names:
            yield from _flattened(f"{name}/{field}", value[field].item() if value.size == 1 else value[field])
    elif value.dtype.kind in "biufU":
        yield name, value
    elif value.dtype.kind == "O":
        cells = [np.squeeze(cell) for cell in value.flat]
        if len({cell.shape for cell in cells}) == 1 and all(cell.dtype.kind in "biufU" for cell in cells):
            yield name, np.stack(cells)
            if cells[0].ndim >= 2 and value.ndim == 2 and min(value.shape) > 1:
                # A grid of images has a row for each class.
                yield f"{name}_label", np.repeat(np.arange(value.shape[0]), value.shape[1])
