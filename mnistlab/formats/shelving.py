"""Stores decoded chunks in the cache, in the most compact form that loses nothing."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from mnistlab import cache, parallel, progress
from mnistlab.images import Array, chunk_length

Aside = TypeVar("Aside")
Form = Callable[[Array], Array | None]
"""Gives a chunk in a form to store, or None if that would lose something."""

_CHUNKS_AT_ONCE = 16
_TRIED_FROM, _TRIAL_STEP = 2**15, 37
"""Trying one row in so many rules out most forms at little cost."""


def exactly(dtype: DTypeLike, values: Array) -> Array | None:
    """The values in this type, if it holds them all."""
    if values.dtype == dtype:
        return values
    if np.dtype(dtype) == np.uint8 and values.dtype.kind in "iu":
        return values.astype(dtype) if 0 <= int(np.bitwise_or.reduce(values, None)) < 256 else None
    if (
        values.size > _TRIED_FROM
        and len(values) > _TRIAL_STEP
        and exactly(dtype, values[::_TRIAL_STEP]) is None
    ):
        return None
    with np.errstate(invalid="ignore", over="ignore"):
        cast = values.astype(dtype)
    differs = cast != values
    return cast if not differs.any() or (cast.dtype.kind == "f" and np.isnan(values[differs]).all()) else None


NUMBER_FORMS: Sequence[Form] = [
    *(partial(exactly, dtype) for dtype in (np.uint8, np.int16, np.int32, np.float32)),
    partial(np.asarray, dtype=np.float64),
]
"""For numbers that come without a type, as in text."""


def shelve(
    shelf: cache.Shelf,
    name: str,
    decoded: Callable[[], Iterable[tuple[Array, Aside]]],
    forms: Sequence[Form] = NUMBER_FORMS,
) -> list[Aside]:
    """Store the chunks in the first form that suits them all, and return what came beside each.

    Decoding starts again if a late chunk needs a wider form than those already stored.
    """
    asides: list[Aside] = []
    for chunk, aside in decoded():
        if len(chunk):
            while (stored := forms[0](chunk)) is None:
                forms = forms[1:]
                if name in shelf.arrays:
                    shelf.discard(name)
                    return shelve(shelf, name, decoded, forms)
            shelf.append(name, stored)
        asides.append(aside)
    return asides


def shelve_array(shelf: cache.Shelf, name: str, array: Any, axis: int = 0) -> None:
    """Store an array or an HDF5 dataset with `axis` first. Whole numbers in 0..255 become uint8."""
    if array.dtype.kind in "SU":
        shelf.append(name, np.moveaxis(array, axis, 0))
        return
    others = [side for index, side in enumerate(array.shape) if index != axis]
    # HDF5 unpacks whole chunks, so reading less than their depth at once would repeat the work.
    depth = (getattr(array, "chunks", None) or [1] * array.ndim)[axis]
    length = -(-_CHUNKS_AT_ONCE * chunk_length(others) // depth) * depth

    def piece(span: slice) -> tuple[Array, None]:
        values = np.ascontiguousarray(np.moveaxis(array[(slice(None),) * axis + (span,)], axis, 0))
        progress.advance(len(values))
        return values, None

    pieces = partial(parallel.threaded, piece, parallel.spans(array.shape[axis], length))
    with progress.step(f"Reading {name}", array.shape[axis]):
        shelve(shelf, name, pieces, (NUMBER_FORMS[0], np.asarray))
