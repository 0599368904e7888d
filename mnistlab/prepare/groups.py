"""Places the units of several samples (copies, or groups), each whole in one split."""

import numpy as np

from mnistlab.images import Array, Rows

_NEGLIGIBLE_SHARE = 0.001
"""Units of one class that hold no more than this share of it are placed together, without weighing each."""


class Groups:
    """Samples are in random order. `units` is -1 for a sample on its own, and may be empty if all are."""

    def __init__(self, classes: Array, units: Array, class_sizes: Rows) -> None:
        self.members = members = np.flatnonzero(units >= 0).astype(np.int32)
        first = np.full(len(units), len(units), np.int32)
        np.minimum.at(first, units[members], members)
        leader = first[units[members]]
        leaders = members[leader == members]
        first[leaders] = np.arange(len(leaders))
        self._unit = first[leader]  # Numbered by their first members, so at random.
        self._sizes, self._classes = np.bincount(self._unit), classes[leaders]
        self._is_slight = self._sizes <= _NEGLIGIBLE_SHARE * class_sizes[self._classes]
        self._is_slight[self._unit[classes[members] != classes[leader]]] = False

        weighty, count = ~self._is_slight[self._unit], len(class_sizes)
        cells = self._unit[weighty].astype(np.int64) * count + classes[members[weighty]]
        cells, amounts = np.unique(cells, return_counts=True)
        self._weighty: dict[int, dict[int, int]] = {}
        for cell, amount in zip(cells.tolist(), amounts.tolist(), strict=True):
            self._weighty.setdefault(cell // count, {})[cell % count] = amount
        present = np.concatenate([cells % count, self._classes[self._is_slight]]).astype(np.int64)
        alone = class_sizes - np.bincount(classes[members], minlength=count)
        self.units_by_class: Rows = alone + np.bincount(present, minlength=count)

    def place(self, ideal: Array, splits: list[int], small: Array, home: int) -> tuple[Array, Rows]:
        """The split of each member, and how many of each class that puts in each split."""
        chosen = np.full(len(self._sizes), home, np.int16)
        room = self._place_weighty(chosen, ideal, splits, small, home)
        slight = np.flatnonzero(self._is_slight)
        for label in np.unique(self._classes[slight]):
            mine = slight[self._classes[slight] == label]
            sizes, free = self._sizes[mine], room[label].clip(0)
            bounds = np.cumsum(free)[:-1] / free.sum() * sizes.sum()
            chosen[mine] = bounds.searchsorted(np.cumsum(sizes) - sizes / 2)
            room[label] -= np.bincount(chosen[mine], sizes, len(free))
        return chosen[self._unit], np.rint(ideal - room).astype(np.int64)

    def _place_weighty(
        self, chosen: Array, ideal: Array, splits: list[int], small: Array, home: int
    ) -> Array:
        """Large ones first, each where it overfills least and then where there is most room. Returns the room left."""
        wanted, room = ideal.tolist(), ideal.tolist()

        def cost(group: dict[int, int], split: int) -> tuple[float, float]:
            over = sum(max(0.0, count - max(room[label][split], 0)) for label, count in group.items())
            free = sum(room[label][split] - count / 2 for label, count in group.items())
            return over, -free / (sum(wanted[label][split] for label in group) or 1)

        # Sizes are compared only roughly, so that the seed still decides among similar groups.
        for unit, group in sorted(
            self._weighty.items(), key=lambda item: -sum(item[1].values()).bit_length()
        ):
            is_free = not any(small[label] for label in group)
            split = chosen[unit] = min(splits, key=lambda one: cost(group, one)) if is_free else home
            for label, count in group.items():
                room[label][split] -= count
        return np.array(room)
