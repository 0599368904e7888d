"""layout: a dataset in two dimensions, with images that look alike close together. Labels play no part."""

from typing import NamedTuple

import numpy as np

from mnistlab import cache, progress
from mnistlab.dataset import Dataset
from mnistlab.images import Array, Rows
from mnistlab.quality.features import Features, check_arguments
from mnistlab.quality.linear import draw

MOST_POINTS = 100_000
"""Beyond this many samples, the map shows a seeded sample."""

_ROUNDS = 600
_PULLS = 2
_PUSHES = 5


class Layout(NamedTuple):
    rows: Rows
    points: Array
    """(n, 2) float32, a point for each of `rows`. Identical images share one."""
    note: str
    """Empty unless only a sample is shown."""


def layout(ds: Dataset, seed: int = 0) -> Layout:
    """Lay a dataset out for a map. The result is seeded and cached."""
    check_arguments("layout", ds, seed)
    note = ""
    if len(ds) > MOST_POINTS:
        note = f"The map shows a random sample of {MOST_POINTS:,} of the {len(ds):,} images."
        ds = ds[draw(len(ds), MOST_POINTS, seed)]
    features = Features(ds, int(seed))

    def arrange(shelf: cache.Shelf) -> None:
        shelf.append("points", _arranged(features)[features.numbers])

    return Layout(ds.rows, features.remembered("map", arrange).arrays["points"], note)


def _arranged(features: Features) -> Array:
    """Start from the two main axes; then, round after round, neighbours pull and random others push.

    These are UMAP's forces, applied to all points at once. A point is a complex number.
    """
    count = len(features)
    start = features.appearance[:, :2]
    random = np.random.default_rng(features.seed)
    start = 3 * start / (start.std() + 1e-9) + random.normal(0, 0.01, (count, 2))
    points = start.astype(np.float32).view(np.complex64).ravel()
    if count > 2:
        partners = _partners(features.graph[0], random)
        with progress.step("Drawing the map", _ROUNDS):
            for done in range(_ROUNDS):
                rate = np.float32(1 - done / _ROUNDS)
                for row in random.integers(len(partners), size=_PULLS):
                    gap = points.take(partners[row]) - points
                    points += gap * (rate / (1 + _squared(gap)))
                shuffled = np.tile(points.take(random.permutation(count)), 2)
                # Pushing gently at first lets the torn parts of a cluster find each other.
                for offset in random.integers(count, size=1 if done < _ROUNDS // 4 else _PUSHES):
                    gap = points - shuffled[offset : offset + count]
                    squared = _squared(gap)
                    points += gap * (rate / ((0.05 + squared) * (1 + squared)))
                progress.advance(1)
    return (points - points.mean()).view(np.float32).reshape(count, 2)


def _partners(neighbours: Array, random: np.random.Generator, draws: int = 64) -> Array:
    """`draws` partners for each point, from its neighbours and those who name it, near ones more often."""
    count, width = neighbours.shape
    ends = np.concatenate([np.arange(count).repeat(width), neighbours.ravel()])
    others = np.concatenate([neighbours.ravel(), np.arange(count).repeat(width)])
    order = np.argsort(ends, kind="stable")
    weights = np.tile(1 / (1 + np.arange(width)), 2 * count)
    totals = np.bincount(ends, weights)
    marks = (totals.cumsum() - totals)[:, None] + totals[:, None] * (np.arange(draws) + 0.5) / draws
    picks = others[order][weights[order].cumsum().searchsorted(marks)]
    return np.ascontiguousarray(random.permuted(picks, axis=1).T)


def _squared(gaps: Array) -> Array:
    return gaps.real**2 + gaps.imag**2
