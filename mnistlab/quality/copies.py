"""Copies at one closeness: their groups, and which of them cross a split or disagree on a label."""

from typing import NamedTuple

import numpy as np

from mnistlab.images import Array, Rows
from mnistlab.quality.features import Features
from mnistlab.quality.groups import gather
from mnistlab.quality.similarity import similar_pairs


class Pairs(NamedTuple):
    """Pairs of positions, most alike first."""

    positions: Rows
    similarity: Array


class Copies:
    """Works on the few samples that have a copy, so that its cost does not grow with the rest."""

    def __init__(self, features: Features, closeness: float) -> None:
        pairs, similarity = similar_pairs(features)
        close = np.count_nonzero(similarity >= closeness)
        original = features.original
        involved = np.zeros(len(original), bool)
        involved[original[original != np.arange(len(original))]] = True
        links = features.positions[pairs[:close]]
        involved[links] = True
        self.positions = np.flatnonzero(involved[original])
        """The samples that have a copy."""
        originals, self._image = np.unique(original[self.positions], return_inverse=True)
        self._links, self._similarity = originals.searchsorted(links), similarity[:close]
        self._closeness = closeness
        self._count, self._length = len(originals), len(original)

    def identical_groups(self) -> Array:
        """For each sample a group number from 0, or -1."""
        repeated = np.bincount(self._image) > 1
        return self._spread(np.where(repeated, repeated.cumsum() - 1, -1)[self._image])

    def near_groups(self) -> Array:
        """Likewise for copies of any kind."""
        return self._spread(gather(self._count, self._links, self._similarity, self._closeness)[self._image])

    def pairs(self, *, identical_only: bool = False) -> Pairs:
        """Each repeat with the first sample of its image, then each pair of near copies."""
        first = self.positions[np.unique(self._image, return_index=True)[1]]
        pairs = np.stack([first[self._image], self.positions], 1)
        pairs = pairs[pairs[:, 0] != pairs[:, 1]]
        ones = np.ones(len(pairs), np.float32)
        if identical_only:
            return Pairs(pairs, ones)
        return Pairs(np.concatenate([pairs, first[self._links]]), np.concatenate([ones, self._similarity]))

    def with_higher(self, values: Array, known: Array | None = None) -> Pairs:
        """Each sample that has a copy with a higher value, paired with the most alike such copy."""
        mine = np.arange(len(self.positions)) if known is None else np.flatnonzero(known[self.positions])
        positions, image = self.positions[mine], self._image[mine]
        # Of the samples that share an image, the one with the highest value stands for them all.
        order = np.lexsort((-positions, values[positions], image))
        highest = np.full(self._count, -1)
        last = order[np.diff(image[order], append=-1) != 0]
        highest[image[last]] = positions[last]

        itself = np.arange(self._count)
        source = np.concatenate([itself, self._links.ravel()])
        partner = highest[np.concatenate([itself, self._links[:, ::-1].ravel()])]
        similarity = np.concatenate([np.ones(self._count, np.float32), self._similarity.repeat(2)])
        usable = np.flatnonzero(partner >= 0)
        usable = usable[np.argsort(source[usable], kind="stable")]
        offer, end = (source[usable].searchsorted(image, side) for side in ("left", "right"))
        # Each sample walks its image's offers, most alike first, until one has a higher value.
        chosen, waiting = np.full(len(positions), -1), np.arange(len(positions))
        while len(waiting):
            offered = usable[offer[waiting]]
            higher = values[partner[offered]] > values[positions[waiting]]
            chosen[waiting[higher]] = offered[higher]
            offer[waiting] += 1
            waiting = waiting[~higher & (offer[waiting] < end[waiting])]
        found = np.flatnonzero(chosen >= 0)
        found = found[np.argsort(-similarity[chosen[found]], kind="stable")]
        return Pairs(np.stack([positions[found], partner[chosen[found]]], 1), similarity[chosen[found]])

    def differing(self, values: Array, known: Array | None = None) -> Pairs:
        """Pairs, lower value first, that cover every sample with a copy of another value."""
        rising, falling = self.with_higher(values, known), self.with_higher(~values, known)
        extra = ~np.isin(falling.positions[:, 0], rising.positions)
        positions = np.concatenate([rising.positions, falling.positions[extra, ::-1]])
        similarity = np.concatenate([rising.similarity, falling.similarity[extra]])
        order = np.argsort(-similarity, kind="stable")
        return Pairs(positions[order], similarity[order])

    def _spread(self, groups: Array) -> Array:
        column = np.full(self._length, -1, np.int32)
        column[self.positions] = groups
        return column
