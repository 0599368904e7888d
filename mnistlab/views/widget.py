"""The dashboard's grid as a notebook widget. It talks through the kernel, so it needs no port."""

from collections import deque
from typing import Any

import anywidget
import numpy as np
import traitlets

from mnistlab.dataset import Dataset
from mnistlab.images import Rows
from mnistlab.views import grid
from mnistlab.views.browsing import FilteredGrid


class Browser(anywidget.AnyWidget):
    """`rows` and `selection` follow what is selected in the grid."""

    _esm = grid.SCRIPT
    _css = grid.STYLE
    payload = traitlets.Bytes().tag(sync=True)

    def __init__(self, dataset: Dataset) -> None:
        super().__init__()
        self._grid = FilteredGrid(dataset)
        self._grid.arrange()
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
        deque(self._grid.receive(message), maxlen=0)
        self._publish()

    def _publish(self) -> None:
        self.payload = self._grid.payload(frame="440px")
