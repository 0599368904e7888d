"""Links between samples that belong in one split. Pairs are (2, n) arrays of positions."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from mnistlab.images import Array, Rows


def equal_pairs(values: Array) -> Rows:
    """Pairs that link all equal values."""
    candidates = _maybe_repeated(values) if values.dtype == np.uint64 else np.arange(len(values))
    order = candidates[values[candidates].argsort()]
    ranked = values[order]
    repeats = np.flatnonzero(ranked[1:] == ranked[:-1])
    return np.stack([order[repeats], order[repeats + 1]])


def _maybe_repeated(hashes: Array) -> Rows:
    """Few hashes repeat, and sorting values is far quicker than sorting positions."""
    ranked = np.sort(hashes)
    seen = np.zeros(2**16, bool)
    seen[ranked[1:][ranked[1:] == ranked[:-1]].astype(np.uint16)] = True
    return np.flatnonzero(seen[hashes.astype(np.uint16)])


def group_pairs(groups: Iterable[Iterable[int]], rows: Rows, source_length: int) -> Rows:
    """Pairs that link each group's row numbers, as far as they are among `rows`."""
    position = np.full(source_length, -1, np.int32)
    position[rows] = np.arange(len(rows))
    present = ([position[row] for row in group if position[row] >= 0] for group in groups)
    return np.array([pair for group in present for pair in pairwise(group)], np.int64).reshape(-1, 2).T


def connected(count: int, pairs: Rows) -> Array:
    """The lowest position linked to each position, or -1 if none is.

    SciPy has this, but importing it would slow every export that meets a copy.
    """
    linked, ends = np.unique(pairs, return_inverse=True)
    root = np.arange(len(linked))
    while (root[ends[0]] != root[ends[1]]).any():
        roots = root[ends]
        np.minimum.at(root, roots.max(axis=0), roots.min(axis=0))
        while (root != root[root]).any():
            root = root[root]
    units = np.full(count, -1, np.int32)
    units[linked] = linked[root]
    return units
