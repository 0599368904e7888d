"""The image grid's state. grid.js draws one page of it and sends back what the user does."""

import json
import math
import struct
from collections.abc import Iterator, Mapping
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mnistlab.dataset import Dataset
from mnistlab.images import Rows
from mnistlab.prepare.decisions import Decisions
from mnistlab.views.pictures import PALETTE

if TYPE_CHECKING:
    from mnistlab.quality.audit import Audit

SCRIPT = Path(__file__).with_name("grid.js").read_text("utf-8")
STYLE = Path(__file__).with_name("grid.css").read_text("utf-8")

_PAGE_IMAGES = 400
_PAGE_VALUES = 2_000_000
_NEIGHBOURS = 6

Event = dict[str, Any]


class Grid:
    """Rows in some order, a page of them, the one inspected and the ones selected."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self.page_length = max(30, min(_PAGE_IMAGES, _PAGE_VALUES // math.prod(dataset.image_shape)))
        self.selected = np.zeros(len(dataset.whole), bool)
        """By row number."""
        self._seen, self._serials = ("", 0), count()
        self.show(dataset.rows)

    def show(self, rows: Rows) -> None:
        self.rows, self.page = rows, 0
        self.focus: int | None = None

    def jump(self, row: int) -> bool:
        """Inspect a row, if it is among those shown."""
        if found := np.flatnonzero(self.rows == row).tolist():
            self.page, self.focus = found[0] // self.page_length, row
        return bool(found)

    def receive(self, message: Mapping[str, Any]) -> Iterator[Event]:
        """Apply the script's events in turn, yielding each once it has been, so that a host can add to it.

        The script repeats each event until a payload acknowledges it, as messages may overtake each other.
        """
        for event in message["events"]:
            if self._seen[0] != message["sender"] or event["number"] > self._seen[1]:
                self._seen = (message["sender"], event["number"])
                self._apply(event)
                yield event

    def _apply(self, event: Event) -> None:
        if event["type"] == "select":
            if event.get("only"):
                self.selected[:] = False
            rows = self.rows if event.get("all") else self.dataset.whole.take(event["rows"]).rows
            self.selected[rows] = event["on"]
            self.focus = event.get("focus", self.focus)
        elif event["type"] == "page":
            last = max(len(self.rows) - 1, 0) // self.page_length
            self.page, self.focus = min(max(self.page + event["by"], 0), last), None

    def payload(self, audit: "Audit | None" = None, decisions: Decisions | None = None, **host: Any) -> bytes:
        """A length, a JSON header, then the pixels of the page and of the inspected image's neighbours."""
        whole = self.dataset.whole
        start = self.page * self.page_length
        page = self.rows[start : start + self.page_length].tolist()
        focus = self.focus if self.focus in page else next(iter(page), None)
        facts, neighbours = ([], []) if focus is None else self._inspected(focus, audit)
        rows = page + neighbours
        labels = [None] * len(rows) if whole.labels is None else whole.labels[rows].tolist()
        changed = (
            {row: decisions.relabel[row] for row in rows if row in decisions.relabel} if decisions else {}
        )
        images = whole.images[rows]
        header = {
            "shape": whole.image_shape,
            "range": whole.value_range,
            "isBytes": images.dtype == np.uint8,
            "rows": rows,
            "count": len(page),
            "labels": labels,
            "names": {
                label: whole.class_names.get(label, str(label))
                for label in {*labels, *changed.values()} - {None}
            },
            "palette": PALETTE,
            "splits": whole.split_names(rows),
            "selected": [row for row, on in zip(page, self.selected[page].tolist(), strict=True) if on],
            "dropped": sorted(set(rows).intersection(decisions.drop)) if decisions else [],
            "relabelled": changed,
            "totals": {
                "all": len(self.dataset),
                "filtered": len(self.rows),
                "selected": int(np.count_nonzero(self.selected)),
            },
            "start": start,
            "focus": focus,
            "facts": facts,
            "seen": self._seen,
            "serial": next(self._serials),
            **host,
        }
        text = json.dumps(header).encode()
        with np.errstate(over="ignore"):
            return (
                struct.pack("<I", len(text))
                + text
                + images.astype(np.uint8 if header["isBytes"] else "<f4").tobytes()
            )

    def _inspected(self, row: int, audit: "Audit | None") -> tuple[list[str], list[int]]:
        """Facts about a row, and the rows that look most like it."""
        facts = [f"{name}: {values[row]}" for name, values in self.dataset.whole.columns.items()]
        if audit is None:
            return facts[:3], []
        from mnistlab.quality.audit import FINDINGS

        position = int(np.argmax(audit.dataset.rows == row))
        found = [title for finding, title in FINDINGS.items() if audit.mask(finding)[position]]
        if audit.mask("label_suspects")[position]:
            found.append(
                f"looks like {audit.dataset.class_names[audit.columns['suggested_label'][position]]}"
            )
        return [*found, *facts[:3]], audit.neighbours(row, _NEIGHBOURS).tolist()
