"""Nearest neighbours of many vectors, each sought only among those around its own cluster."""

import numpy as np

from mnistlab import parallel
from mnistlab.images import Array, Rows
from mnistlab.quality.linear import draw, in_chunks, squared_distances

_EXACT_UP_TO = 3000
_SPILL = 4
"""Each vector is a candidate in this many of the nearest clusters."""
_BLOCK = 2**19
"""Distances computed at once."""
_LABEL = "Finding neighbours"


def nearest(vectors: Array, count: int, seed: int, queries: Array | None = None) -> tuple[Array, Array]:
    """Up to `count` vectors for each query, nearest first, and the distances to them.

    Without `queries`, each vector asks for the others. No query's answer depends on another query.
    """
    asking = vectors if queries is None else queries
    count = min(count, len(vectors) - (queries is None))
    numbers = np.empty((len(asking), count), np.int32)
    distances = np.empty((len(asking), count), np.float32)
    if not count:
        return numbers, distances
    clusters = _clusters(vectors, queries, seed)
    reserve = draw(len(vectors), count + 1, seed)

    def search(which: slice) -> None:
        members, candidates = clusters[which.start]
        candidates = np.union1d(candidates, reserve) if len(candidates) <= count else candidates
        others = vectors[candidates]
        for span in parallel.spans(len(members), max(1, _BLOCK // len(candidates))):
            some = members[span]
            gaps = squared_distances(asking[some], others)
            if queries is None:
                gaps[np.arange(len(some)), candidates.searchsorted(some)] = np.inf
            picks, gaps = smallest(gaps, count)
            numbers[some], distances[some] = candidates[picks], np.sqrt(np.maximum(gaps, 0))

    list(in_chunks(search, len(clusters), 1, _LABEL))
    return numbers, distances


def smallest(table: Array, count: int) -> tuple[Array, Array]:
    """The columns and values of each row's smallest entries. For a few, this beats `argpartition`.

    The table is overwritten.
    """
    rows, columns, values = np.arange(len(table)), [], []
    for _ in range(count):
        columns.append(table.argmin(1))
        values.append(table[rows, columns[-1]])
        table[rows, columns[-1]] = np.inf
    return np.stack(columns, 1), np.stack(values, 1)


def _clusters(vectors: Array, queries: Array | None, seed: int) -> list[tuple[Rows, Rows]]:
    """The queries in each k-means cluster, and the candidates for their neighbours, in rising order."""
    if len(vectors) <= _EXACT_UP_TO:
        asking, candidates = np.arange(len(vectors if queries is None else queries)), np.arange(len(vectors))
        return [(asking[span], candidates) for span in parallel.spans(len(asking), _EXACT_UP_TO // 2)]
    size = int(len(vectors) ** 0.5 * min(1, len(vectors) / 25_000))
    examples = vectors[draw(len(vectors), 40 * size, seed)]
    centres = examples[draw(len(examples), size, seed)]
    for _ in range(4):
        owners = _closest_centres(examples, centres, 1)[:, 0]
        totals = centres.copy()
        np.add.at(totals, owners, examples)
        centres = totals / (np.bincount(owners, minlength=size)[:, None] + 1).astype(np.float32)
    closest = _closest_centres(vectors, centres, _SPILL)
    homes = closest[:, :1] if queries is None else _closest_centres(queries, centres, 1)
    return list(zip(_listed(homes, size), _listed(closest, size), strict=True))


def _closest_centres(vectors: Array, centres: Array, count: int) -> Array:
    def closest(span: slice) -> Array:
        return smallest(squared_distances(vectors[span], centres), count)[0].astype(np.int16)

    return np.concatenate(list(in_chunks(closest, len(vectors), _BLOCK // len(centres), _LABEL)))


def _listed(owners: Array, size: int) -> list[Rows]:
    """For each cluster, the rows of `owners` that name it."""
    order = np.argsort(owners.ravel(), kind="stable") // owners.shape[1]
    return np.split(order, np.bincount(owners.ravel(), minlength=size).cumsum()[:-1])
