"""Chooses the rows of each split, as a recipe says."""

import numpy as np

from mnistlab.dataset import Dataset, count_labels
from mnistlab.errors import SettingError
from mnistlab.images import Array, Rows
from mnistlab.prepare import dealing, linking
from mnistlab.prepare.recipe import Recipe
from mnistlab.wording import counted, listing

# Each random choice has a stream of its own, so that adding one step leaves the others alone.
_CAP, _SPLIT, _ORDER, _CARVE = range(4)


class Splitter:
    """`splits` holds row numbers; `notes`, every departure from what was asked."""

    def __init__(self, dataset: Dataset, recipe: Recipe, labels: Rows | None) -> None:
        self._whole, self._recipe, self._labels = dataset.whole, recipe, labels
        self.notes: list[str] = []
        splits = {name: self._selected(dataset.rows[dataset.in_split(name)]) for name in dataset.splits}
        # A split without labels is never mixed with labelled rows.
        apart = {
            name: rows for name, rows in splits.items() if dataset.class_counts and not self._has_labels(rows)
        }
        splits = {name: rows for name, rows in splits.items() if len(rows) and name not in apart}
        if not splits:
            raise SettingError("No images are left to export. Choose more classes, or drop fewer rows.")
        if recipe.max_per_class:
            splits = self._capped(splits, recipe.max_per_class)
        if recipe.split:
            splits = self._pooled(splits, dict(recipe.split))
        if recipe.validation or recipe.fold:
            splits = self._carved(splits)
        if recipe.group_by and not (recipe.split or recipe.validation or recipe.fold):
            self.notes.append("group_by has no effect, as the source's splits are kept.")
        for name, rows in apart.items():
            if len(rows):
                kept_as = f"{name}_unlabelled" if name in map(str.casefold, splits) else name
                self.notes.append(f"The {name} split has no labels, so it stays apart, as {kept_as}.")
                splits[kept_as] = rows
        if lost := [name for name in dataset.splits if name not in splits and not recipe.split]:
            raise SettingError(f"The {lost[0]} split would be empty. Keep more images, or set a new split.")
        self.splits = splits

    def _has_labels(self, rows: Rows) -> bool:
        return self._labels is not None and bool(self._whole.labelled[rows[:1]].all())

    def _selected(self, rows: Rows) -> Rows:
        if self._recipe.decisions:
            rows = rows[~np.isin(rows, self._recipe.decisions.drop)]
        if self._recipe.classes and self._labels is not None and self._has_labels(rows):
            rows = rows[
                np.isin(self._labels[rows], [self._whole.label_of(one) for one in self._recipe.classes])
            ]
        return rows

    def _keys(self, rows: Rows, purpose: int) -> dealing.Keys:
        """A row's key does not depend on which other rows there are."""
        return dealing.random_keys(len(self._whole), self._recipe.seed, purpose)[rows]

    def _classes(self, rows: Rows, as_one: bool = False) -> tuple[Array, Rows]:
        """Each row's class numbered from 0, and the label of each number."""
        if as_one or self._labels is None or not self._has_labels(rows):
            return np.zeros(len(rows), np.uint8), np.zeros(1, np.int64)
        labels = self._labels[rows]
        present = np.array(list(count_labels(labels)))
        codes = labels - present[0] if np.ptp(present) < len(present) else present.searchsorted(labels)
        return codes.astype(np.min_scalar_type(len(present))), present

    def _capped(self, splits: dict[str, Rows], cap: int) -> dict[str, Rows]:
        """A random choice of `cap` of each class in all, shared among the splits in proportion."""
        rows = np.concatenate(list(splits.values()))
        owner = np.repeat(np.arange(len(splits)), [len(part) for part in splits.values()])
        cell = self._classes(rows)[0].astype(np.int64) * len(splits) + owner
        counts = np.bincount(cell, minlength=(cell.max() // len(splits) + 1) * len(splits))
        quotas = [dealing.whole_counts(min(cap, one.sum()), one) for one in counts.reshape(-1, len(splits))]
        order = dealing.order_of(self._keys(rows, _CAP))
        order = order[dealing.by_class(cell[order])]
        rank = np.arange(len(rows)) - np.repeat(np.cumsum(counts) - counts, counts)
        kept = np.zeros(len(rows), bool)
        kept[order] = rank < np.repeat(np.concatenate(quotas), counts)
        capped = {name: rows[kept & (owner == index)] for index, name in enumerate(splits)}
        return {name: part for name, part in capped.items() if len(part)}

    def _pooled(self, splits: dict[str, Rows], shares: dict[str, float]) -> dict[str, Rows]:
        if len(splits) > 1:
            self.notes.append(
                f"The source's splits ({listing(splits)}) are pooled, so published results no longer compare."
            )
        rows = np.concatenate(list(splits.values()))
        home = list(shares).index(
            "train" if "train" in shares else max(shares, key=lambda name: shares[name])
        )
        dealt = self._dealt(rows, list(shares.values()), home, len(shares), _SPLIT)
        # Dealing gives each class's last rows to the last split, so the output needs an order of its own.
        order = dealing.order_of(self._keys(rows, _ORDER))
        rows, dealt = rows[order], dealt[order]
        return self._checked(
            {name: rows.compress(dealt == index) for index, name in enumerate(shares)}, shares
        )

    def _carved(self, splits: dict[str, Rows]) -> dict[str, Rows]:
        if "train" not in splits:
            raise SettingError(
                f"There is no train split to carve validation from, only {listing(splits)}. Set a split."
            )
        if "validation" in map(str.casefold, splits):
            raise SettingError(
                "There is a validation split already. Leave out validation and fold, or set a split."
            )
        train = splits["train"]
        if self._recipe.fold:
            index, count = self._recipe.fold
            share = 1 / count
            # The first "split" has no share: it takes the classes that cannot be shared, and is never a fold.
            chosen = self._dealt(train, [0, *[share] * count], 0, 2, _CARVE) == index + 1
        else:
            share = self._recipe.validation or 0
            chosen = self._dealt(train, [1 - share, share], 0, 2, _CARVE) == 1
        carved = {"train": train[~chosen], "validation": train[chosen]}
        return self._checked(carved, {"train": 1 - share, "validation": share}) | {
            name: rows for name, rows in splits.items() if name != "train"
        }

    def _dealt(self, rows: Rows, shares: list[float], home: int, fewest: int, purpose: int) -> Array:
        """The index of each row's split."""
        units = self._units(rows)
        if self._recipe.method == "bernoulli":
            return dealing.draw(self._keys(rows, purpose), units, np.array(shares))
        classes, labels = self._classes(rows, as_one=self._recipe.method == "random")
        fewest = fewest if len(labels) > 1 else 0
        order = dealing.order_of(self._keys(rows, purpose))
        units = None if units is None else units[order]
        dealt = np.empty(len(rows), np.int16)
        dealt[order], small = dealing.deal(classes[order], units, np.array(shares), home, fewest)
        if len(labels) > 1 and units is not None:
            counts = np.bincount(
                classes.astype(np.int64) * len(shares) + dealt, minlength=len(labels) * len(shares)
            )
            counts = counts.reshape(len(labels), -1)
            is_off = (np.abs(counts - counts.sum(1, keepdims=True) * shares) > 1 + 1e-9).any(1)
            if (off := np.setdiff1d(np.flatnonzero(is_off), small)).size:
                self.notes.append(
                    f"To keep groups whole, class {self._names(labels[off])} departs from the shares."
                )
        if len(small):
            self.notes.append(
                f"Too small to share, so kept whole for training: class {self._names(labels[small])}."
            )
        return dealt

    def _names(self, labels: Rows) -> str:
        return listing(self._whole.class_names.get(label, label) for label in labels.tolist())

    def _checked(self, splits: dict[str, Rows], shares: dict[str, float]) -> dict[str, Rows]:
        total = sum(map(len, splits.values()))
        for name, rows in splits.items():
            if not len(rows):
                raise SettingError(
                    f"The {name} split would be empty: {counted(total, 'image')} cannot be shared that way while "
                    "copies, groups and very small classes stay whole. Change the shares or the method."
                )
        if self._recipe.method != "bernoulli" and any(
            abs(len(splits[n]) - total * s) >= 1 for n, s in shares.items()
        ):
            sizes = ", ".join(
                f"{name} {len(splits[name]):,} for {total * share:,.0f}" for name, share in shares.items()
            )
            self.notes.append(f"Sizes differ from the shares, to keep groups and classes whole: {sizes}.")
        return splits

    def _units(self, rows: Rows) -> Array | None:
        """A number shared by rows that must stay in one split, and -1 for the rest."""
        links = [linking.equal_pairs(self._whole.hashes[rows])]
        if links[0].size:
            self.notes.append("Identical images stay together in one split.")
        if column := self._recipe.group_by:
            if column not in self._whole.columns:
                known = listing(self._whole.columns) or "none"
                raise SettingError(f"There is no column {column!r} to group by. The columns are: {known}.")
            links.append(linking.equal_pairs(self._whole.columns[column][rows]))
        if self._recipe.decisions and self._recipe.decisions.together:
            links.append(linking.group_pairs(self._recipe.decisions.together, rows, len(self._whole)))
        pairs = np.concatenate(links, axis=1)
        return linking.connected(len(rows), pairs) if pairs.size else None
