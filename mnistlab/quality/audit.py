"""audit: copies, leaks, wrong labels, blanks and outliers in a dataset, with no model to bring."""

from functools import cached_property
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mnistlab import parallel
from mnistlab.dataset import Dataset
from mnistlab.errors import SettingError, disk_errors
from mnistlab.images import Array, Rows
from mnistlab.quality import labels, oddities, summary
from mnistlab.quality.copies import Copies, Pairs
from mnistlab.quality.features import Features, check_arguments
from mnistlab.quality.fixes import Fix, propose
from mnistlab.quality.similarity import DEFAULT_CLOSENESS, MAX_CLOSENESS, MIN_CLOSENESS
from mnistlab.wording import listing

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["DEFAULT_CLOSENESS", "FINDINGS", "MAX_CLOSENESS", "MIN_CLOSENESS", "Audit", "Fix", "audit"]

FINDINGS = {
    "leaks": "Leaks",
    "duplicates": "Duplicates",
    "near_duplicates": "Near-duplicates",
    "label_conflicts": "Label conflicts",
    "label_suspects": "Suspect labels",
    "blank": "Blank images",
    "outliers": "Outliers",
}


def audit(
    ds: Dataset,
    *,
    closeness: float = DEFAULT_CLOSENESS,
    probabilities: ArrayLike | None = None,
    seed: int = 0,
    client: Any = None,
) -> "Audit":
    """Check a dataset. Results are seeded and cached.

    Two images are copies from a similarity of `closeness`; at 1 they must be identical.
    `probabilities`, a line for each sample and a column for each class, replace the built-in predictions.
    `client` is a `dask.distributed.Client` whose workers hash and describe the images.
    """
    if not isinstance(closeness, Real) or not MIN_CLOSENESS <= closeness <= MAX_CLOSENESS:
        raise SettingError(f"closeness must be from {MIN_CLOSENESS} to {MAX_CLOSENESS:g}, not {closeness!r}.")
    check_arguments("audit", ds, seed)
    opinion = None if probabilities is None else labels.opinion_from(probabilities, ds)
    with parallel.on_cluster(client):
        features = Features(ds, int(seed))
        return Audit(features, opinion or labels.own_opinion(features), float(closeness))


class Confusion(NamedTuple):
    """How many samples have each pair of given and predicted label that occurs, commonest first."""

    given: Rows
    predicted: Rows
    counts: Rows


class Audit:
    """The findings for one dataset. Columns and masks go by position; all else speaks row numbers."""

    def __init__(self, features: Features, opinion: labels.Opinion, closeness: float) -> None:
        ds = self.dataset = features.dataset
        self.features, self.closeness, self._opinion = features, closeness, opinion
        self.given = labels.class_indices(ds)
        self.copies = Copies(features, closeness)
        self._pairs = {
            "leaks": self.copies.differing(features.split_ranks, np.ones(len(ds), bool)),
            "duplicates": self.copies.identical_pairs(),
            "near_duplicates": self.copies.near_pairs(),
            "label_conflicts": self.copies.differing(self.given, ds.labelled),
        }
        self._ordered: dict[str, Pairs] = {}
        self._blank = oddities.blanks(features)
        self._outlier_scores = oddities.outlier_scores(features)

    def __repr__(self) -> str:
        lines = [f"  {FINDINGS[finding]}: {sentence}" for finding, sentence in self.sentences.items()]
        return "\n".join([f"Audit of {self.dataset.info.name}. {self.verdict}", *lines, *self.notes])

    def _repr_html_(self) -> str:
        from mnistlab.views.cards import audit_card

        return audit_card(self)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the report as one self-contained HTML file."""
        from mnistlab.views.cards import audit_page

        page = audit_page(self)
        with disk_errors(f"write {path}"):
            Path(path).write_text(page, encoding="utf-8")

    @cached_property
    def columns(self) -> dict[str, Array]:
        """The table as arrays. `label` and `suggested_label` are masked arrays if any is missing."""
        return {
            "row": self.dataset.rows,
            "split": np.array(self.features.split_order, object)[self.features.split_ranks],
            "label": self._labels_of(self.given),
            "duplicate_group": self.copies.identical_groups(),
            "near_duplicate_group": self.copies.near_groups(),
            "leaks": self.mask("leaks"),
            "label_conflict": self.mask("label_conflicts"),
            "blank": self._blank,
            "outlier_score": self._outlier_scores,
            "outlier": self.mask("outliers"),
            "label_suspicion": self._opinion.suspicion,
            "label_suspect": self.mask("label_suspects"),
            "suggested_label": self._labels_of(self._opinion.predicted),
        }

    @property
    def table(self) -> "pd.DataFrame":
        """A line for each sample, in the dataset's order."""
        import pandas as pd

        columns: dict[str, Any] = dict(self.columns)
        columns["split"] = pd.Categorical.from_codes(
            self.features.split_ranks, pd.Index(self.features.split_order)
        )
        for name, values in self.columns.items():
            if isinstance(values, np.ma.MaskedArray):
                columns[name] = pd.arrays.IntegerArray(values.data, np.ma.getmaskarray(values))
        return pd.DataFrame(columns)

    def to_csv(self, path: str | PathLike[str]) -> None:
        """Write the table."""
        with disk_errors(f"write {path}"):
            self.table.to_csv(path, index=False)

    def mask(self, finding: str) -> Array:
        """Which samples have one of the FINDINGS."""
        if finding not in FINDINGS:
            raise SettingError(f"There is no finding {finding!r}. The findings are: {listing(FINDINGS)}.")
        if finding == "blank":
            return self._blank
        if finding == "outliers":
            return (self._outlier_scores > oddities.OUTLIER_SCORE) & ~self._blank
        if finding == "label_suspects":
            return self._opinion.suspect & ~self._blank
        mask = np.zeros(len(self.dataset), bool)
        mask[self._pairs[finding].positions] = True
        return mask

    @cached_property
    def counts(self) -> dict[str, int]:
        """How many samples have each finding. Both sides of a pair count."""
        return {finding: int(np.count_nonzero(self.mask(finding))) for finding in FINDINGS}

    @cached_property
    def verdict(self) -> str:
        """One sentence on whether the data is sound."""
        return summary.verdict(self)

    @cached_property
    def sentences(self) -> dict[str, str]:
        """Each finding in plain words."""
        return summary.sentences(self)

    @cached_property
    def notes(self) -> list[str]:
        """Where this audit worked on a sample or is weak."""
        return summary.notes(self)

    @cached_property
    def fixes(self) -> list[Fix]:
        """Remedies for whole findings."""
        return propose(self)

    def is_paired(self, finding: str) -> bool:
        """Whether a finding is about copies, and so has `pairs`."""
        return finding in self._pairs

    def pairs(self, finding: str) -> Rows:
        """(n, 2) row numbers of copies, most alike first. Every sample with the finding is in a pair."""
        return self.dataset.rows[self._pairs_of(finding).positions]

    def similarity(self, finding: str) -> Array:
        """How alike each of `pairs(finding)` is; 1 means identical."""
        return self._pairs_of(finding).similarity

    def ranked(self, finding: str) -> Rows:
        """The row numbers with a finding, worst first. Copies follow each other."""
        if finding in self._pairs:
            listed = self._pairs_of(finding).positions.ravel()
            return self.dataset.rows[listed[np.sort(np.unique(listed, return_index=True)[1])]]
        found = np.flatnonzero(self.mask(finding))
        scores = self._opinion.suspicion if finding == "label_suspects" else self._outlier_scores
        return self.dataset.rows[found[np.argsort(-scores[found], kind="stable")]]

    def groups(self) -> list[list[int]]:
        """The row numbers in each near-duplicate group, by group number."""
        members = self.copies.positions
        groups = self.columns["near_duplicate_group"][members]
        rows = self.dataset.rows[members[np.argsort(groups, kind="stable")]].tolist()
        ends = np.bincount(groups).cumsum().tolist()
        return [rows[start:end] for start, end in zip([0, *ends], ends, strict=False)]

    def neighbours(self, row: int, count: int = 8) -> Rows:
        """The row numbers of the samples that look most like one, nearest first."""
        rows = self.dataset.rows
        position = int(np.argmax(rows == self.dataset.take(row).rows[0]))
        return rows[self.features.most_like(position, count)]

    @cached_property
    def confusion(self) -> Confusion:
        """Given against predicted labels, as sparse triples that include the agreements."""
        judged = (self.given >= 0) & (self._opinion.predicted >= 0)
        classes = self._classes
        cells = self.given[judged].astype(np.int64) * len(classes) + self._opinion.predicted[judged]
        cells, counts = np.unique(cells, return_counts=True)
        order = np.argsort(-counts, kind="stable")
        given, predicted = np.divmod(cells[order], len(classes))
        return Confusion(classes[given], classes[predicted], counts[order])

    def most_confused(self, count: int = 10) -> list[tuple[int, int, int]]:
        """The commonest disagreements, as (given label, predicted label, samples)."""
        triples = np.stack(self.confusion, 1)
        return [tuple(triple) for triple in triples[triples[:, 0] != triples[:, 1]][:count].tolist()]

    @cached_property
    def agreement(self) -> float | None:
        """The share of labels that the predictions agree with; None if labels were not checked."""
        given, predicted, counts = self.confusion
        return float(counts[given == predicted].sum() / counts.sum()) if len(counts) else None

    @cached_property
    def _classes(self) -> Rows:
        return np.array(list(self.dataset.class_counts) or [0], np.int64)

    def _labels_of(self, indices: Array) -> Array:
        values = self._classes[indices]
        return np.ma.MaskedArray(values, indices < 0) if indices.min() < 0 else values

    def _pairs_of(self, finding: str) -> Pairs:
        if finding not in self._pairs:
            raise SettingError(
                f"{finding!r} is not a finding about copies. Those are: {listing(self._pairs)}."
            )
        if finding not in self._ordered:
            self._ordered[finding] = self.copies.in_order(self._pairs[finding])
        return self._ordered[finding]
