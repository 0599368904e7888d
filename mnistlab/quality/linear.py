"""Linear algebra that the audit and the map share."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import TypeVar

import numpy as np

from mnistlab import parallel, progress
from mnistlab.images import Array, Rows

Result = TypeVar("Result")


def serial_blas() -> AbstractContextManager[object]:
    """Chunks already run on every core. BLAS threads on top would fight them and vary the rounding."""
    from threadpoolctl import threadpool_limits

    return threadpool_limits(1, "blas")


def in_chunks(function: Callable[[slice], Result], count: int, size: int, label: str) -> Iterator[Result]:
    """Apply `function` to slices of 0..count on local threads, in order and with progress."""
    spans = parallel.spans(count, size)
    with progress.step(label, count):
        for span, result in zip(spans, parallel.threaded(function, spans), strict=True):
            progress.advance(span.stop - span.start)
            yield result


def draw(count: int, most: int, seed: int) -> Rows:
    """Up to `most` of 0..count, at random and in rising order."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(seed).choice(count, most, replace=False))


def unit_length(vectors: Array) -> Array:
    """Scale each row to length 1, in place. Rows of zeros stay."""
    vectors /= np.sqrt(np.vecdot(vectors, vectors) + 1e-12)[:, None]
    return vectors


def squared_distances(these: Array, those: Array) -> Array:
    """From each of these to each of those."""
    # With the squared lengths as two more columns, one product gives the whole table.
    left = np.column_stack([these, np.vecdot(these, these), np.ones(len(these), these.dtype)])
    right = np.column_stack([-2 * those, np.ones(len(those), those.dtype), np.vecdot(those, those)])
    return left @ right.T


def principal_axes(vectors: Array, most: int) -> Array:
    """The directions of greatest variance, as columns, strongest first."""
    centred = vectors - vectors.mean(0)
    _, axes = np.linalg.eigh(centred.T @ centred)
    return np.ascontiguousarray(axes[:, ::-1][:, :most])
