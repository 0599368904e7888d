"""A grid with filters: which rows it shows, and in what order."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from mnistlab.dataset import Dataset
from mnistlab.images import Array, Rows
from mnistlab.quality.statistics import brightness
from mnistlab.views.grid import Event, Grid
from mnistlab.views.pictures import alternating, class_titles

if TYPE_CHECKING:
    from mnistlab.prepare.decisions import Decisions
    from mnistlab.quality.audit import Audit

ORDERS = {
    "row": "Row order",
    "mixed": "Classes in turn",
    "class": "By class",
    "shuffled": "Shuffled",
    "dark": "Darkest first",
    "light": "Lightest first",
    "suspicion": "Most suspect first",
    "outlier": "Oddest first",
    "copies": "Copies together",
}
_FIRST_SCREEN = 150


@dataclass(frozen=True)
class Filter:
    split: str | None = None
    classes: tuple[int, ...] = ()
    finding: str | None = None
    order: str = "row"
    seed: int = 0


def first_filter(dataset: Dataset) -> Filter:
    """Row order, unless the first screen would then hide classes, as it does in a sorted file."""
    is_varied = len(dataset[:_FIRST_SCREEN].class_counts) >= min(len(dataset.class_counts), 10)
    return Filter(order="row" if is_varied else "mixed")


def orders_for(dataset: Dataset, audit: "Audit | None") -> list[str]:
    unavailable = {*(() if dataset.class_counts else ("mixed", "class", "suspicion"))}
    unavailable |= {*(() if audit else ("suspicion", "outlier", "copies"))}
    return [order for order in ORDERS if order not in unavailable]


class FilteredGrid(Grid):
    """It keeps the last order, so that changing only the filter needs no sorting."""

    def __init__(self, dataset: Dataset) -> None:
        super().__init__(dataset)
        self.filter = first_filter(dataset)
        self._arranged: tuple[Filter | None, Audit | None] = (None, None)
        self._sorted: tuple[object, Rows | None] = (None, None)
        titles = class_titles({label: dataset.class_names[label] for label in dataset.class_counts})
        self._offered = {"splits": dataset.splits, "classes": [(str(k), v) for k, v in titles.items()]}

    def arrange(self, audit: "Audit | None" = None) -> None:
        """Show the rows that `filter` asks for, unless they are already shown."""
        if self._arranged != (wanted := (self.filter, audit)):
            self.show(self._filtered(*wanted))
            self._arranged = wanted

    def payload(
        self, audit: "Audit | None" = None, decisions: "Decisions | None" = None, **host: Any
    ) -> bytes:
        chosen = {"split": self.filter.split, "chosen": list(map(str, self.filter.classes))}
        return super().payload(audit, decisions, filters=self._offered | chosen, **host)

    def _apply(self, event: Event) -> None:
        if event["type"] != "filter":
            return super()._apply(event)
        if "split" in event:
            self.filter = replace(self.filter, split=event["split"])
        else:
            self.filter = replace(
                self.filter, classes=tuple(sorted({*self.filter.classes} ^ {int(event["label"])}))
            )
        return self.arrange(self._arranged[1])

    def _filtered(self, wanted: Filter, audit: "Audit | None") -> Rows:
        dataset = self.dataset
        masks = [dataset.in_split(wanted.split)] if wanted.split else []
        if wanted.classes and dataset.labels is not None:
            masks += [
                np.isin(
                    np.asarray(dataset.labels),
                    wanted.classes,
                    kind="sort" if len(wanted.classes) < 10 else None,
                ),
                dataset.labelled,
            ]
        if wanted.finding and audit:
            masks.append(audit.mask(wanted.finding))
        if self._sorted[0] != (key := (wanted.order, wanted.seed, audit)):
            self._sorted = key, self._order(wanted, audit)
        order = self._sorted[1]
        keep = np.logical_and.reduce(masks) if masks else None
        if order is None:
            return dataset.rows if keep is None else dataset.rows[keep]
        return dataset.rows[order if keep is None else order[keep[order]]]

    def _order(self, wanted: Filter, audit: "Audit | None") -> Rows | None:
        dataset = self.dataset
        if wanted.order == "row" or wanted.order not in orders_for(dataset, audit):
            return None
        if wanted.order == "mixed":
            return alternating(np.asarray(dataset.labels))
        if wanted.order == "shuffled":
            return np.random.default_rng(wanted.seed).permutation(len(dataset))
        findings = audit.columns if audit else {}
        keys: dict[str, Callable[[], Array]] = {
            "class": lambda: np.asarray(dataset.labels),
            "dark": lambda: brightness(dataset),
            "light": lambda: -brightness(dataset),
            "suspicion": lambda: -findings["label_suspicion"],
            "outlier": lambda: -findings["outlier_score"],
            "copies": lambda: findings["near_duplicate_group"].astype(np.uint64),  # -1, for none, goes last.
        }
        return np.argsort(keys[wanted.order](), kind="stable")
