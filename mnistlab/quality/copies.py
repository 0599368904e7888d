"""Copies at one closeness: their groups, and which of them cross a split or disagree on a label."""

from typing import NamedTuple

import numpy as np

from mnistlab.images import Array, Rows
from mnistlab.quality.features import Features
from mnistlab.quality.groups import gather
from mnistlab.quality.linear import serial_blas
from mnistlab.quality.similarity import similar_pairs, similarities


class Pairs(NamedTuple):
    positions: Rows
    similarity: Array
    """NaN where the two share a group but were never compared."""


class Copies:
    """Works on the samples that have a copy, so that its cost does not grow with the rest."""

    def __init__(self, features: Features, closeness: float) -> None:
        self._features = features
        pairs, similarity = similar_pairs(features)
        close = np.count_nonzero(similarity >= closeness)
        links, original = features.positions[pairs[:close]], features.original
        involved = np.zeros(len(original), bool)
        involved[original[original != np.arange(len(original))]] = True
        involved[links] = True
        self.positions = np.flatnonzero(involved[original])
        """The samples that have a copy."""
        self._originals, self._image = np.unique(original[self.positions], return_inverse=True)
        self._links, self._similarity = self._originals.searchsorted(links), similarity[:close]
        self._group = gather(len(self._originals), self._links, self._similarity, closeness)

    def identical_groups(self) -> Array:
        """For each sample a group number from 0, or -1."""
        repeated = np.bincount(self._image) > 1
        return self._column(np.where(repeated, repeated.cumsum() - 1, -1))

    def near_groups(self) -> Array:
        """Likewise for copies of any kind."""
        return self._column(self._group)

    def identical_pairs(self) -> Pairs:
        """Each repeat, after the first sample with its image."""
        pairs = np.stack([self._originals[self._image], self.positions], 1)
        pairs = pairs[pairs[:, 0] != pairs[:, 1]]
        return Pairs(pairs, np.ones(len(pairs)))

    def near_pairs(self) -> Pairs:
        """Those, and each pair of near copies."""
        return _joined(self.identical_pairs(), Pairs(self._originals[self._links], self._similarity))

    def with_higher(self, values: Array, known: Array) -> Pairs:
        """Each sample that has a copy with a higher value, and the most alike such copy."""
        positions, image = self.positions[known[self.positions]], self._image[known[self.positions]]
        own, count = values[positions], len(self._originals)
        top_of_image = _highest(positions, own, image, count)
        top_of_group = _highest(positions, own, self._group[image], count)[self._group]

        # An image offers its samples an identical partner, then its near copies, then anyone in its group.
        every = np.arange(count)
        offerer = np.concatenate([every, self._links.ravel(), every])
        partner = np.concatenate([top_of_image, top_of_image[self._links[:, ::-1].ravel()], top_of_group])
        similarity = np.concatenate([np.ones(count), self._similarity.repeat(2), np.full(count, np.nan)])
        offers = np.flatnonzero(partner >= 0)
        offers = offers[np.argsort(offerer[offers], kind="stable")]
        turn, end = offerer[offers].searchsorted([image, image + 1])

        chosen, waiting = np.full(len(positions), -1), np.arange(len(positions))
        while len(waiting):
            offered = offers[turn[waiting]]
            higher = values[partner[offered]] > own[waiting]
            chosen[waiting[higher]] = offered[higher]
            turn[waiting] += 1
            waiting = waiting[~higher & (turn[waiting] < end[waiting])]
        positions, chosen = positions[chosen >= 0], chosen[chosen >= 0]
        return Pairs(np.stack([positions, partner[chosen]], 1), similarity[chosen])

    def differing(self, values: Array, known: Array) -> Pairs:
        """Pairs, lower value first, that cover every sample with a copy of another value."""
        rising, falling = self.with_higher(values, known), self.with_higher(-values, known)
        extra = ~np.isin(falling.positions[:, 0], rising.positions)
        return _joined(rising, Pairs(falling.positions[extra, ::-1], falling.similarity[extra]))

    def in_order(self, pairs: Pairs) -> Pairs:
        """The same pairs with every similarity measured, most alike first."""
        similarity, unknown = pairs.similarity.copy(), np.isnan(pairs.similarity)
        if unknown.any():
            with serial_blas():
                similarity[unknown] = similarities(
                    self._features, self._features.numbers[pairs.positions[unknown]]
                )
        order = np.argsort(-similarity, kind="stable")
        return Pairs(pairs.positions[order], similarity[order])

    def _column(self, groups: Array) -> Array:
        column = np.full(len(self._features.dataset), -1, np.int32)
        column[self.positions] = groups[self._image]
        return column


def _highest(positions: Rows, values: Array, keys: Rows, count: int) -> Rows:
    """For each key below `count`, the first position with its highest value, or -1."""
    order = np.lexsort((-values, keys))
    best = order[np.diff(keys[order], prepend=-1) != 0]
    highest = np.full(count, -1)
    highest[keys[best]] = positions[best]
    return highest


def _joined(first: Pairs, second: Pairs) -> Pairs:
    return Pairs(*map(np.concatenate, zip(first, second, strict=True)))
