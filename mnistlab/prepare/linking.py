"""Links between samples that belong in one split. Pairs are (2, n) arrays of positions."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from mnistlab.images import Array, Rows


def equal_pairs(values: Array) -> Array:
    """Pairs that link each repeated value to the first position that has it."""
    candidates = (
        _maybe_repeated(values) if values.dtype == np.uint64 else np.arange(len(values), dtype=np.int32)
    )
    order = candidates[values[candidates].argsort()]
    ranked = values[order]
    starts = np.flatnonzero(np.concatenate([[True], ranked[1:] != ranked[:-1]])[: len(order)])
    firsts = np.minimum.reduceat(order, starts).repeat(np.diff(starts, append=len(order)))
    return np.stack([firsts, order])[:, firsts != order]


def _maybe_repeated(hashes: Array) -> Array:
    """Few hashes repeat, and sorting their low halves is far quicker than sorting positions."""
    halves = hashes.astype(np.uint32)
    ranked = np.sort(halves)
    if not (repeats := ranked[1:][ranked[1:] == ranked[:-1]]).size:
        return np.empty(0, np.int32)
    seen = np.zeros(2 ** len(hashes).bit_length(), bool)
    seen[repeats & (len(seen) - 1)] = True
    return np.flatnonzero(seen[halves & (len(seen) - 1)]).astype(np.int32)


def group_pairs(groups: Iterable[Iterable[int]], rows: Rows, source_length: int) -> Array:
    """Pairs that link each group's row numbers, as far as they are among `rows`."""
    position = np.full(source_length, -1, np.int32)
    position[rows] = np.arange(len(rows))
    present = ([position[row] for row in group if position[row] >= 0] for group in groups)
    return np.array([pair for group in present for pair in pairwise(group)], np.int32).reshape(-1, 2).T


def connected(count: int, pairs: Array) -> Array:
    """The lowest position linked to each position, or -1 if none is.

    SciPy has this, but importing it would slow every export that meets a copy.
    """
    root = np.arange(count, dtype=np.int32)
    ends = pairs
    while (ends[0] != ends[1]).any():
        np.minimum.at(root, ends.max(axis=0), ends.min(axis=0))
        while not np.array_equal(root, above := root[root]):
            root = above
        ends = root[pairs]
    units = np.full(count, -1, np.int32)
    units[pairs] = ends
    return units
