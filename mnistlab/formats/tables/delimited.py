"""Delimited text as people save it: finds the delimiter, the header and where the rows begin."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice, pairwise

import numpy as np

from mnistlab.errors import SourceError
from mnistlab.formats.file import File
from mnistlab.formats.reading import NARROWEST_ROW
from mnistlab.formats.tables.lines import Lines, as_text
from mnistlab.images import Array
from mnistlab.wording import counted

NUMBER = re.compile(
    r"[-+]?(([0-9]+([.,][0-9]+|\.)?|[.,][0-9]+)(e[-+]?[0-9]+)?|nan|inf)", re.IGNORECASE | re.ASCII
)

_DELIMITERS = "\t;,| "
_PROBED_LINES = 15
_PROBED_CELLS = 40
_MOST_TITLE_LINES = 100


class Delimited:
    """A text table. A space as `delimiter` stands for any run of white space."""

    def __init__(self, file: File) -> None:
        self.lines = Lines(file)
        self._probe = self.lines.spread(self.lines.start, _PROBED_LINES)
        self.delimiter = max(_DELIMITERS, key=self._merit)
        self.packed = self._packed_column()
        self.width = 0
        """The number of cells in a row."""
        self.header: list[str] = []
        self.start = self.lines.start
        """Where the first row of values begins."""

    def cells(self, line: bytes) -> list[str]:
        """A line's cells, without quotes, padding or empty cells at the end."""
        if self.packed is None:
            return _cells(line, self.delimiter)
        cells, (column, width) = _cells(line, ","), self.packed
        if column < len(cells):
            values = cells[column].split()
            cells[column : column + 1] = values if is_numeric(values) else [f"pixel{i}" for i in range(width)]
        return cells

    def find_numeric_rows(self, may_have_header: bool = True) -> None:
        """Set `width`, `header` and `start` for a table that is mostly numbers."""
        above: list[list[str]] = []
        filled = (
            (start, cells) for start, line in self.lines.each(self.start) if (cells := self.cells(line))
        )
        for start, cells in islice(filled, _MOST_TITLE_LINES):
            if is_numeric(cells) and not (may_have_header and self._is_numbered_header(cells, start)):
                self.start = start
                break
            above.append(cells)
        else:
            raise self.lines.file.error("has no rows of numbers, so it is not a table of images.")
        rows = [cells, *filter(is_numeric, map(self.cells, self.lines.spread(self.start, _PROBED_LINES)[1:]))]
        widths = Counter(map(len, rows))
        self.width = max(widths, key=lambda width: (widths[width], width))
        # A row of units or of group names may lie above or below the real one, and repeats itself.
        wide = [row for row in reversed(above) if 2 * len(row) > self.width]
        self.header = max(wide, key=lambda row: len(set(row)), default=[])
        if (
            self.lines[: self.start].count(b'"') % 2
            and self.lines[self.start : self.lines.after(self.start)].count(b'"') % 2
        ):
            raise self.lines.error(
                slice(self.start, None),
                0,
                "a quoted cell goes on from the line above. Remove the line break.",
            )

    def rows(self, block: slice) -> Iterator[tuple[int, list[str]]]:
        """The rows of values in a block, with their line's index in it. A ragged row is an error."""
        lines = self.lines[block].splitlines()
        for index, line in enumerate(lines):
            cells = self.cells(line)
            if not cells or cells == self.header or (line.startswith(b"#") and not is_numeric(cells)):
                continue
            if len(cells) != self.width:
                raise self._ragged(block, index, len(cells), is_last=index == len(lines) - 1)
            yield index, cells

    def _ragged(self, block: slice, index: int, count: int, is_last: bool) -> SourceError:
        problem = f"the row has {counted(count, 'value')}, but other rows have {self.width:,}."
        if is_last and block.stop == self.lines.end and count < self.width:
            return self.lines.error(
                block, index, f"{problem} If the file was cut short, copy it again; if not, remove the line."
            )
        return self.lines.error(
            block, index, f"{problem} Rows must be of equal length: correct or remove it."
        )

    def _merit(self, delimiter: str) -> tuple[int, bool]:
        """A wide table is split into the most numbers by its delimiter; a narrow one has it in most lines."""
        having = [line for line in self._probe if delimiter.encode() in line.strip()]
        starts = (_cells(line[: 30 * _PROBED_CELLS], delimiter)[: 2 * _PROBED_CELLS] for line in having[-3:])
        numbers = max((sum(map(_is_number, cells)) for cells in starts), default=0)
        return numbers if numbers >= NARROWEST_ROW else 0, 2 * len(having) > len(self._probe)

    def _packed_column(self) -> tuple[int, int] | None:
        """The place and length of a CSV column that holds a whole image in each cell, as FER-2013's does."""
        if self.delimiter != " " or len(self._probe) < 2:
            return None
        header, row = (_cells(line, ",") for line in self._probe[:2])
        lengths = [len(cell.split()) for cell in row]
        if (
            not 1 < len(header) == len(row)
            or is_numeric(" ".join(header).split())
            or max(lengths) < NARROWEST_ROW
        ):
            return None
        return lengths.index(max(lengths)), max(lengths)

    def _is_numbered_header(self, cells: list[str], start: int) -> bool:
        """pandas numbers columns that have no names, and makes repeated names differ: 0, 0.1, 0.2."""
        if {"0.1", "0.2", "0.10"} <= set(cells):
            return True
        if not _counts_up(cells):
            return False
        following = (self.cells(line) for _, line in self.lines.each(self.lines.after(start)))
        return not _counts_up(next(filter(None, following), []))


def is_numeric(cells: list[str]) -> bool:
    """Whether a row holds values rather than names or a title."""
    some = [cell for cell in cells[:_PROBED_CELLS] if cell]
    return bool(some) and 2 * sum(map(_is_number, some)) >= len(some)


def typed(cells: Array) -> Array:
    """Text cells as whole numbers or floats, if they all are; otherwise as they are."""
    distinct, codes = np.unique(cells, return_inverse=True)
    texts = distinct.tolist()
    if not all(map(_is_number, texts)):
        return cells
    if all(len(text) < 19 and text.lstrip("+-").isdigit() for text in texts):
        return np.array(list(map(int, texts)), np.int64)[codes]
    values = np.array([float(text.replace(",", ".")) for text in texts])
    is_whole = (np.abs(values) < 2**53).all() and (values == values.round()).all()
    return (values.astype(np.int64) if is_whole else values)[codes]


def _is_number(cell: str) -> bool:
    return NUMBER.fullmatch(cell) is not None


def _counts_up(cells: list[str]) -> bool:
    numbers = [int(cell) for cell in cells if cell.isdecimal() and len(cell) < 9]
    steps = sum(after == before + 1 for before, after in pairwise(numbers))
    return steps >= max(NARROWEST_ROW - 1, 0.8 * len(cells)) and min(numbers) <= 1


def _cells(line: bytes, delimiter: str) -> list[str]:
    text = as_text(line)
    if delimiter == " ":
        if '"' not in text:
            return text.split()
        text = text.strip()
    try:
        cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:  # A cell of over 128 kB: not this delimiter, or not a table.
        cells = [text]
    cells = list(map(str.strip, cells))
    while cells and not cells[-1]:
        cells.pop()
    return cells
