"""The dashboard's grid as a notebook widget. It talks through the kernel, so it needs no port."""

from dataclasses import replace
from typing import Any

import anywidget
import numpy as np
import traitlets

from mnistlab.dataset import Dataset
from mnistlab.images import Rows
from mnistlab.views import grid
from mnistlab.views.browsing import Arranger, first_filter


class Browser(anywidget.AnyWidget):
    """`rows` and `selection` follow what is selected in the grid."""

    _esm = grid.SCRIPT
    _css = grid.STYLE
    payload = traitlets.Bytes().tag(sync=True)

    def __init__(self, dataset: Dataset) -> None:
        super().__init__()
        self._grid, self._arranger, self._filter = (
            grid.Grid(dataset),
            Arranger(dataset),
            first_filter(dataset),
        )
        self._grid.show(self._arranger.rows(self._filter))
        self._publish()
        self.on_msg(self._receive)

    def __repr__(self) -> str:
        return f"<Browser {self._grid.dataset.info.name}: {len(self.rows):,} selected>"

    @property
    def rows(self) -> Rows:
        """The selected row numbers, in order."""
        return np.flatnonzero(self._grid.selected)

    @property
    def selection(self) -> Dataset:
        return self._grid.dataset.take(self.rows)

    def _receive(self, _widget: object, message: dict[str, Any], _buffers: object) -> None:
        for event in self._grid.receive(message):
            if event["name"] == "Split":
                self._filter = replace(self._filter, split=event["value"] or None)
            else:
                self._filter = replace(self._filter, classes=(int(event["value"]),) if event["value"] else ())
            self._grid.show(self._arranger.rows(self._filter))
        self._publish()

    def _publish(self) -> None:
        dataset = self._grid.dataset
        filters = {
            "Split": [("", "All splits"), *((split, split) for split in dataset.splits)],
            "Class": [
                ("", "All classes"),
                *((str(one), dataset.class_names[one]) for one in dataset.class_counts),
            ],
        }
        useful = {name: choices for name, choices in filters.items() if len(choices) > 2}
        self.payload = self._grid.payload(filters=useful, frame="440px")
