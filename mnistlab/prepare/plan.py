"""Plan: a recipe applied to a dataset. Previews, batches and exports all take their data from it."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from mnistlab.dataset import Dataset, count_labels
from mnistlab.errors import SettingError, require
from mnistlab.images import Array, Rows, frozen
from mnistlab.prepare import checks
from mnistlab.prepare.batches import Batches, oriented
from mnistlab.prepare.decisions import Decisions
from mnistlab.prepare.linking import equal_pairs
from mnistlab.prepare.recipe import Recipe
from mnistlab.prepare.splits import Splitter
from mnistlab.prepare.transforms import Pipeline
from mnistlab.samples import Samples
from mnistlab.wording import byte_size, dimensions, listing

if TYPE_CHECKING:
    from mnistlab.prepare.pytorch import TorchSamples

MAX_ONE_HOT_WIDTH = 100_000


class Plan:
    """The rows of each split, the fitted statistics, and the output's shape, type and size."""

    def __init__(self, dataset: Dataset, recipe: Recipe, earlier: "Plan | None" = None) -> None:
        """An `earlier` plan lends its splits, if only the transforms differ."""
        require(dataset, Dataset, "plan")
        self.dataset, self.recipe = dataset, recipe
        if dataset.labels is None and recipe.classes:
            raise SettingError("This dataset has no labels, so classes cannot be chosen. Leave out classes.")
        if recipe.decisions:
            recipe.decisions.check(dataset)
        labels = (recipe.decisions or Decisions("")).relabelled(dataset)
        if earlier and earlier.dataset is dataset and earlier.recipe.of_rows() == recipe.of_rows():
            splitter = earlier._splitter
        else:
            splitter = Splitter(dataset, recipe, labels)
        self._splitter: Splitter = splitter
        self.rows: Mapping[str, Rows] = {name: frozen(rows) for name, rows in splitter.splits.items()}
        """The row numbers of each split, in output order."""
        self.notes = tuple(dict.fromkeys(splitter.notes))
        """Where the splits depart from what was asked, and why."""
        whole = dataset.whole
        self.pipeline = Pipeline(
            dataset, recipe, whole.images.select(self.rows["train"]) if "train" in self.rows else None
        )

        split_labels = {
            name: labels[rows]
            for name, rows in self.rows.items()
            if labels is not None and whole.labelled[rows[0]]
        }
        present = sorted({label for values in split_labels.values() for label in count_labels(values)})
        kept = {*present, *(map(whole.label_of, recipe.classes) if recipe.classes else whole.class_names)}
        self.label_map: dict[int, int] = (
            {label: new for new, label in enumerate(present)}
            if recipe.renumber
            else {label: label for label in sorted(kept) if present}
        )
        """From the source's labels to the output's."""
        names = whole.class_names
        self.class_names = {
            new: names[label] if label in names else str(label) for label, new in self.label_map.items()
        }
        if recipe.renumber and present and (absent := sorted(kept - set(present))):
            self.notes += (f"Renumbering leaves out label {listing(absent)}, which no image here has.",)
        if invented := sorted(set(present) - whole.class_names.keys()):
            self.notes += (f"Relabelling adds label {listing(invented)}, which the source does not have.",)
        if recipe.renumber:
            split_labels = {name: np.searchsorted(present, values) for name, values in split_labels.items()}
        width = self._one_hot_width() if recipe.one_hot and present else None
        split_labels = {name: frozen(values) for name, values in split_labels.items()}
        self._samples = {
            name: Samples(name, rows, split_labels.get(name), width, whole.images, self.pipeline)
            for name, rows in self.rows.items()
        }
        self._epochs: defaultdict[str, count[int]] = defaultdict(count)
        if recipe.dtype:
            next(iter(self._samples.values()))[:64].x()  # Most values that the type cannot hold show at once.

    def __repr__(self) -> str:
        return f"<Plan {self.dataset.info.name}: {self.summary}>"

    def _repr_html_(self) -> str:
        from mnistlab.views.cards import plan_card

        return plan_card(self)

    @property
    def summary(self) -> str:
        sizes = ", ".join(f"{name} {len(rows):,}" for name, rows in self.rows.items())
        return f"{sizes}; {dimensions(self.shape)} {self.dtype}; {byte_size(self.nbytes)}"

    @property
    def splits(self) -> tuple[str, ...]:
        return tuple(self.rows)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one output sample."""
        return self.pipeline.shape[:: -1 if self.recipe.layout == "samples_last" else 1]

    @property
    def dtype(self) -> np.dtype[np.generic]:
        return self.pipeline.dtype

    @property
    def value_range(self) -> tuple[float, float]:
        """What the source's value range becomes, widened to take in the border."""
        return self.pipeline.value_range

    @property
    def nbytes(self) -> int:
        """The size of all output arrays."""
        return sum(samples.nbytes for samples in self._samples.values())

    @property
    def statistics(self) -> dict[str, list[float]]:
        """The training split's mean and deviation for each channel, if the recipe standardizes."""
        fitted = {"mean": self.pipeline.mean.tolist(), "deviation": self.pipeline.deviation.tolist()}
        return fitted if self.recipe.standardize else {}

    @cached_property
    def class_counts(self) -> dict[str, dict[int, int]]:
        """{split: {output label: count}} for the splits that have labels."""
        return {
            name: count_labels(one.labels) for name, one in self._samples.items() if one.labels is not None
        }

    def leaks(self, copies: ArrayLike = ()) -> Rows:
        """Rows that have an identical image in another split.

        `copies`, pairs of row numbers such as `audit.pairs("near_duplicates")`, count as identical too.
        """
        whole = self.dataset.whole
        owners = np.full(len(whole), -1, np.int16)
        for index, rows in enumerate(self.rows.values()):
            owners[rows] = index
        kept = np.flatnonzero(owners >= 0)
        hashes = whole.hashes[kept]

        def crossing(pairs: Rows) -> Rows:
            one, other = owners[pairs]
            return pairs[:, (one != other) & (one >= 0) & (other >= 0)].ravel()

        identical = kept[np.isin(hashes, whole.hashes[crossing(kept[equal_pairs(hashes)])])]
        return np.union1d(identical, crossing(whole.take(np.ravel(copies)).rows.reshape(-1, 2).T))

    def samples(self, split: str) -> Samples:
        if split not in self._samples:
            raise SettingError(f"The plan has no split {split!r}. Its splits are: {listing(self.splits)}.")
        return self._samples[split]

    def arrays(self, split: str = "train") -> tuple[Array, Array | None]:
        """A split's images and labels, as new, writable arrays. The labels are None if it has none."""
        samples = self.samples(split)
        return oriented(samples.x(), samples.y(), self.recipe.layout)

    def preview(self, rows: ArrayLike) -> Array:
        """The output for some rows of the source, as (N, H, W) or (N, H, W, 3) pictures."""
        chosen = self.dataset.whole.take(rows)
        return self.pipeline.pictures(
            Samples("", chosen.rows, None, None, chosen.whole.images, self.pipeline).x()
        )

    def batches(
        self,
        split: str = "train",
        batch_size: int = 128,
        *,
        shuffle: bool = False,
        drop_last: bool = False,
        seed: int | None = None,
        epoch: int | None = None,
    ) -> Batches:
        """An iterable of (x, y) with a length.

        Each shuffled pass over a split is the plan's next epoch and has another order, fixed by `seed`
        (by default the recipe's). Give `epoch` to start from a chosen one.
        """
        size = checks.checked("batch_size", batch_size, checks.whole(1))
        seed = checks.checked("seed", self.recipe.seed if seed is None else seed, checks.whole(0))
        epochs = (
            self._epochs[split] if epoch is None else count(checks.checked("epoch", epoch, checks.whole(0)))
        )
        return Batches(
            self.samples(split), size, drop_last, self.recipe.layout, (seed, epochs) if shuffle else None
        )

    def to_torch(self, split: str = "train") -> "TorchSamples":
        """A dataset for `torch.utils.data.DataLoader`, which then fetches a batch at a time."""
        if self.recipe.layout == "samples_last":
            raise SettingError("PyTorch needs samples on the first axis. Set layout to channels_first.")
        try:
            from mnistlab.prepare.pytorch import TorchSamples
        except ModuleNotFoundError as error:
            raise SettingError(
                f"to_torch needs PyTorch ({error}). Install it, or use plan.batches."
            ) from None
        return TorchSamples(self.samples(split))

    def _one_hot_width(self) -> int:
        lowest, highest = min(self.class_names), max(self.class_names)
        if lowest < 0 or highest >= MAX_ONE_HOT_WIDTH:
            raise SettingError(
                f"One-hot column k is label k, and labels run from {lowest} to {highest}. Set renumber."
            )
        return highest + 1
