"""Dataset: images, a table of rows and their provenance. Immutable; subsets share storage."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mnistlab import cache
from mnistlab.errors import SettingError
from mnistlab.images import Array, Images, Rows, chunk_length, frozen
from mnistlab.wording import counted, dimensions, listing

if TYPE_CHECKING:
    import pandas as pd

    from mnistlab.views.widget import Browser

ValueRange = tuple[float, float]

SPLIT_ORDER = ("train", "validation", "test")
USUAL_RANGES: tuple[ValueRange, ...] = ((0, 1), (-1, 1), (0, 16), (0, 255))


@dataclass(frozen=True)
class Info:
    """Where a dataset came from, and what was inferred or skipped on the way in."""

    name: str = "arrays"
    source: tuple[str, ...] = ()
    """What was given to `load`."""
    format: str = "arrays"
    description: str = ""
    homepage: str = ""
    licence: str = ""
    citation: str = ""
    notes: tuple[str, ...] = ()
    hints: Mapping[str, Any] = field(default_factory=dict)
    """The hints given to `load`."""
    understood: Mapping[str, Any] = field(default_factory=dict)
    """What was inferred where a hint could have been given, by the hint's name."""
    paths: tuple[Path, ...] = field(default=(), repr=False)
    """`source` as real paths, fixed when it was loaded. Empty for a dataset opened by name."""


@dataclass(frozen=True, eq=False)
class Source:
    """Everything that was loaded. Each array has one entry for each row."""

    images: Images
    splits: tuple[str, ...]
    split_codes: NDArray[np.int16]
    labels: Rows | None
    """0 where the row's split is one of `unlabelled`."""
    unlabelled: frozenset[str]
    columns: Mapping[str, Array]
    names: Mapping[int, str]
    nominal_range: ValueRange | None
    info: Info
    identity: object = None
    """Changes whenever the files or the hints do; None for arrays in memory."""

    @cached_property
    def value_range(self) -> ValueRange:
        if self.nominal_range:
            return self.nominal_range
        if self.images.dtype == np.uint8 and self.images[: chunk_length(self.images.shape[1:])].max() > 16:
            return (0, 255)
        low, high = self._remembered("extremes", self._extremes).tolist()
        usual = (span for span in USUAL_RANGES if span[0] <= low and high <= span[1])
        return next(usual, (low, high) if low < high else (min(low, 0), max(high, 0)))

    @cached_property
    def hashes(self) -> NDArray[np.uint64]:
        return self._remembered("hashes", self.images.hashes)

    def _extremes(self) -> Array:
        def extremes(chunk: Array) -> list[float]:
            ends = [chunk.min(), chunk.max()]
            if np.isfinite(ends).all():
                return ends
            return extremes(finite) if (finite := chunk[np.isfinite(chunk)]).size else []

        found = [value for pair in self.images.scan(extremes, "Finding the value range") for value in pair]
        return np.array([min(found, default=0), max(found, default=0)])

    def _remembered(self, name: str, compute: Any) -> Array:
        if self.identity is None:
            return compute()
        return cache.entry([name, self.identity], lambda shelf: shelf.append(name, compute())).arrays[name]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "hashes"}


class Dataset:
    """Small images, usually labelled, in one or more splits. Made by `load` and `from_arrays`.

    `images`, `labels`, slices and masks go by position in this dataset. `rows`, `take` and `table`
    speak row numbers: positions in the loaded source, which never change.
    """

    def __init__(self, source: Source, rows: Rows | None = None) -> None:
        self._source = source
        self._subset = rows
        self.images = source.images if rows is None else source.images.select(rows)
        self.info = source.info

    def __len__(self) -> int:
        return len(self.images)

    def __repr__(self) -> str:
        return f"<Dataset {self.info.name}: {self.summary}>"

    def _repr_html_(self) -> str:
        from mnistlab.views.cards import dataset_card

        return dataset_card(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return Dataset, (self._source, self._subset)

    @property
    def summary(self) -> str:
        """One line: count, shape and classes."""
        classes = counted(len(self.class_counts), "class", "classes") if self.class_counts else "no labels"
        return f"{counted(len(self), 'image')}, {dimensions(self.image_shape)} {self.images.dtype}, {classes}"

    @property
    def image_shape(self) -> tuple[int, ...]:
        """(H, W) for grey images, (H, W, 3) for colour."""
        return self.images.shape[1:]

    @property
    def value_range(self) -> ValueRange:
        """The nominal range of the whole source, such as (0, 255)."""
        return self._source.value_range

    @cached_property
    def rows(self) -> Rows:
        """The row number of each sample."""
        return frozen(np.arange(len(self)) if self._subset is None else self._subset)

    @cached_property
    def whole(self) -> "Dataset":
        """The loaded dataset that this one is part of. In it, positions are row numbers."""
        return self if self._subset is None else Dataset(self._source)

    @cached_property
    def split_sizes(self) -> dict[str, int]:
        """The number of samples in each split that has any."""
        sizes = ((name, int(np.count_nonzero(self.in_split(name)))) for name in self._source.splits)
        return {name: size for name, size in sizes if size}

    @property
    def splits(self) -> tuple[str, ...]:
        return tuple(self.split_sizes)

    def in_split(self, name: str) -> NDArray[np.bool_]:
        """A mask of the samples in a split."""
        if name not in self._source.splits:
            raise SettingError(f"There is no split {name!r}. The splits are: {listing(self._source.splits)}.")
        return self._split_codes == self._source.splits.index(name)

    def split_names(self, rows: ArrayLike) -> list[str]:
        """The split of each of a few row numbers."""
        return [self._source.splits[code] for code in self._source.split_codes[np.asarray(rows, np.int64)]]

    @cached_property
    def labelled(self) -> NDArray[np.bool_]:
        """A mask of the samples that have a label."""
        mask = np.full(len(self), self._source.labels is not None)
        for name in self._source.unlabelled:
            mask &= ~self.in_split(name)
        return frozen(mask)

    @cached_property
    def labels(self) -> Rows | None:
        """int64 labels, None if there are none, and a masked array if only some splits have them."""
        if self._source.labels is None or (len(self) and not self.labelled.any()):
            return None
        labels = self._mine(self._source.labels)
        return labels if self.labelled.all() else np.ma.MaskedArray(labels, ~self.labelled)

    @cached_property
    def class_counts(self) -> dict[int, int]:
        """The number of samples with each label that occurs, in order of label."""
        if self.labels is None:
            return {}
        return count_labels(self.labels if self.labelled.all() else np.asarray(self.labels)[self.labelled])

    @cached_property
    def class_names(self) -> dict[int, str]:
        """{label: name} for every class of the source."""
        names = {label: str(label) for label in self.whole.class_counts} | dict(self._source.names)
        return dict(sorted(names.items()))

    @property
    def columns(self) -> dict[str, Array]:
        """What the source holds for each sample besides its image, split and label."""
        return {name: self._mine(values) for name, values in self._source.columns.items()}

    @property
    def table(self) -> "pd.DataFrame":
        """A line for each sample, indexed by row: split, label and the source's other columns."""
        import pandas as pd

        columns: dict[str, Any] = {
            "split": pd.Categorical.from_codes(self._split_codes, pd.Index(self._source.splits))
        }
        if self.labels is not None:
            labels = np.array(self.labels)
            columns["label"] = (
                labels if self.labelled.all() else pd.arrays.IntegerArray(labels, ~self.labelled)
            )
        return pd.DataFrame(columns | self.columns, index=pd.Index(self.rows, name="row"))

    @property
    def hashes(self) -> NDArray[np.uint64]:
        """A hash of each image: equal for identical images. Computed once for the source."""
        return self._mine(self._source.hashes)

    @cached_property
    def fingerprint(self) -> str:
        """Identifies the content (pixels, labels, splits and their order), whatever files held it."""
        heading = [
            self.images.shape,
            self.images.dtype.name,
            self._source.splits,
            sorted(self._source.unlabelled),
        ]
        digest = hashlib.sha256(json.dumps(heading).encode())
        labels = None if self._source.labels is None else self._mine(self._source.labels)
        for values in (self.hashes, self._split_codes, labels, self._subset):
            if values is not None:
                digest.update(np.ascontiguousarray(values, values.dtype.newbyteorder("<")).data)
        return digest.hexdigest()

    def __getitem__(self, key: str | slice | ArrayLike) -> "Dataset":
        """A subset: by split name, or by position (a number, slice, list or boolean mask)."""
        if isinstance(key, str):
            key = self.in_split(key)
        elif str(getattr(key, "dtype", "")) == "boolean":  # pandas' mask, which is missing where a label is.
            key = cast("pd.Series", key).to_numpy(bool, na_value=False)
        elif not isinstance(key, slice):
            key = np.atleast_1d(cast(Any, key).filled(False) if hasattr(key, "filled") else key)
            key = key if key.size else slice(0)
        try:
            return Dataset(self._source, self.rows[key])
        except IndexError as error:
            raise _BadPosition(f"Cannot pick from {counted(len(self), 'sample')}: {error}") from None

    def __iter__(self) -> Iterator[tuple[Array, int | None]]:
        """Each image with its label."""
        labels = [None] * len(self) if self.labels is None else self.labels.tolist()
        return zip(self.images, labels, strict=True)

    def take(self, rows: ArrayLike) -> "Dataset":
        """The samples with these row numbers, in this order."""
        wanted = np.atleast_1d(rows)
        if wanted.size and (wanted.dtype.kind not in "iu" or wanted.ndim > 1):
            raise SettingError("take() needs a list of row numbers. For a boolean mask, write ds[mask].")
        present = (wanted >= 0) & (wanted < len(self)) if self._subset is None else np.isin(wanted, self.rows)
        if not present.all():
            raise SettingError(f"This dataset has no row {listing(wanted[~present])}.")
        return Dataset(self._source, wanted.astype(np.int64))

    def label_of(self, name_or_label: str | int) -> int:
        """The label of a class given by name or by label."""
        for label, name in self.class_names.items():
            if name_or_label in (label, name):
                return label
        known = (
            name if name == str(label) else f"{label} ({name})" for label, name in self.class_names.items()
        )
        raise SettingError(
            f"There is no class {name_or_label!r}. The classes are: {listing(known, 12) or 'none'}."
        )

    def of_class(self, *classes: str | ArrayLike) -> "Dataset":
        """The samples of some classes, given by label or name, singly or in a list."""
        wanted = [self.label_of(one) for some in classes for one in np.array(some, object).ravel()]
        return (
            self[:0]
            if self.labels is None
            else self[np.isin(np.asarray(self.labels), wanted) & self.labelled]
        )

    def browse(self) -> "Browser":
        """The dashboard's grid as a notebook widget. Its `rows` and `selection` follow your clicks."""
        from mnistlab.views.widget import Browser

        return Browser(self)

    @cached_property
    def _split_codes(self) -> NDArray[np.int16]:
        return self._mine(self._source.split_codes)

    def _mine(self, values: Array) -> Array:
        return frozen(values if self._subset is None else values[self._subset])


class _BadPosition(SettingError, IndexError):
    pass


def count_labels(labels: Rows) -> dict[int, int]:
    """How often each label occurs, in order of label."""
    if len(labels) and labels.min() >= 0 and labels.max() < 2**20:
        values = np.flatnonzero(counts := np.bincount(labels))
        counts = counts[values]
    else:
        values, counts = np.unique(labels, return_counts=True)
    return dict(zip(values.tolist(), counts.tolist(), strict=True))
