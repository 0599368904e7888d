"""Deals samples to splits. Works on positions and never touches an image.

Aims, strongest first: a unit (copies, or a group) stays whole; a class too small to share goes to
the home split; each class is within one sample of its share; sizes are exact.
"""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from mnistlab.images import Array, Rows
from mnistlab.prepare.groups import Groups

Keys = NDArray[np.uint64]
Shares = NDArray[np.float64]

_POSITION_BITS = np.uint64(2**28 - 1)


def random_keys(count: int, *seeds: int) -> Keys:
    """NumPy promises that PCG64's raw stream never changes, which it does not for `permutation`."""
    return np.random.PCG64(list(seeds)).random_raw(count)


def order_of(keys: Keys) -> Rows:
    """Positions by rising key, overwriting `keys`. With the position in each key's low bits, a plain sort
    does it, six times faster than `argsort`."""
    keys &= ~_POSITION_BITS
    keys |= np.arange(len(keys), dtype=np.uint32)
    keys.sort()
    keys &= _POSITION_BITS
    return keys.view(np.int64)


def whole_counts(total: int, shares: Array) -> Rows:
    """Counts that sum to `total`, by largest remainder."""
    ideal = np.round(total * shares / shares.sum(), 9)
    counts = np.floor(ideal).astype(np.int64)
    counts[np.argsort(counts - ideal, kind="stable")[: total - counts.sum()]] += 1
    return counts


def by_class(classes: Array) -> Rows:
    """Positions sorted by class, keeping their order within each. Small integers sort in linear time."""
    return np.argsort(classes.astype(np.min_scalar_type(classes.max(initial=0))), kind="stable")


def draw(keys: Keys, units: Rows | None, shares: Shares) -> Array:
    """An independent draw for each sample; a unit follows the member whose position is its number."""
    if units is not None:
        keys = np.where(units < 0, keys, keys[units])
    drawn, result = keys.astype(np.float64), np.zeros(len(keys), np.int16)
    for bound in np.cumsum(shares)[:-1] / shares.sum():
        result += drawn >= bound * 2.0**64
    return result


def deal(classes: Array, units: Rows | None, shares: Shares, home: int, fewest: int) -> tuple[Array, Rows]:
    """The split of each sample, and the classes that had under `fewest` units and so went `home`.

    Samples must already be in random order. `classes` run from 0; `units` is -1 for a sample on its own.
    """
    sizes = np.bincount(classes)
    groups = Groups(classes, np.empty(0, np.int32) if units is None else units, sizes)
    small = (groups.units_by_class < fewest) & (sizes > 0)
    ideal = np.round(sizes[:, None] * (shares / shares.sum()), 9)
    ideal[small] = 0
    ideal[small, home] = sizes[small]

    result = np.full(len(classes), -1, np.int16)
    result[groups.members], placed = groups.place(ideal, np.flatnonzero(shares).tolist(), small, home)
    cells = _round_cells(ideal, placed, sizes, whole_counts(len(classes), shares), small, home)
    turns = np.repeat(np.tile(np.arange(len(shares), dtype=np.int16), len(sizes)), (cells - placed).ravel())
    order = by_class(classes)
    result[order if units is None else order[result[order] < 0]] = turns
    return result, np.flatnonzero(small)


def _round_cells(ideal: Shares, placed: Rows, sizes: Rows, totals: Rows, small: Array, home: int) -> Rows:
    """Whole counts for each class and split, no lower than what is `placed`, with the right sums."""
    least = placed.copy()
    unseen = (placed[:, home] == 0) & (placed.sum(axis=1) < sizes) & (ideal[:, home] > 0)
    least[unseen, home] = 1  # Training sees every class.
    cells = np.maximum(np.floor(ideal).astype(np.int64), least)
    while (lacking := sizes - cells.sum(axis=1)).any():
        short, over = np.flatnonzero(lacking > 0), np.flatnonzero(lacking < 0)
        cells[short, (ideal - cells)[short].argmax(axis=1)] += 1
        cells[over, np.where(cells > least, cells - ideal, -np.inf)[over].argmax(axis=1)] -= 1

    def movable(giver: np.intp, taker: np.intp) -> Rows:
        """The classes that can move one sample and stay within one of their share, best first."""
        extra, missing = cells[:, giver] - ideal[:, giver], ideal[:, taker] - cells[:, taker]
        allowed = (cells[:, giver] > least[:, giver]) & (extra >= 0) & (missing >= 0) & (ideal[:, taker] > 0)
        found = np.flatnonzero(allowed & ~small)
        return found[np.argsort(-(extra + missing)[found], kind="stable")]

    def move_some() -> bool:
        """From a split that is too large to one too small, directly or through a third."""
        surplus = cells.sum(axis=0) - totals
        givers, takers = np.flatnonzero(surplus > 0), np.flatnonzero(surplus < 0)
        detours = [(), *((via,) for via in np.flatnonzero(surplus == 0))]
        for path in ((giver, *via, taker) for via in detours for giver in givers for taker in takers):
            steps = [(movable(giver, taker), giver, taker) for giver, taker in pairwise(path)]
            if count := min(surplus[path[0]], -surplus[path[-1]], *(len(step[0]) for step in steps)):
                for chosen, giver, taker in steps:
                    cells[chosen[:count], giver] -= 1
                    cells[chosen[:count], taker] += 1
                return True
        return False

    while move_some():
        pass
    return cells
