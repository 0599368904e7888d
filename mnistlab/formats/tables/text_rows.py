"""Decodes a text table of pixels into the cache."""

from collections import deque
from collections.abc import Sequence
from functools import partial

import numpy as np

from mnistlab import cache, parallel, progress
from mnistlab.formats.file import File
from mnistlab.formats.hints import Hints
from mnistlab.formats.shelving import NUMBER_FORMS, Form, exactly, shelve
from mnistlab.formats.tables.column_names import label_columns
from mnistlab.formats.tables.columns import Layout, find_layout
from mnistlab.formats.tables.delimited import NUMBER, Delimited, is_numeric, typed
from mnistlab.formats.tables.label_lists import refuse_stray_text
from mnistlab.formats.tables.numerals import LONGEST_CELL, parse_lines, parse_rows, single_digits
from mnistlab.images import Array

_SAMPLED_ROWS = 128
_SAMPLED_VALUES = 2**20
_BLOCK_CELLS = 2**18
_LONGEST_NUMBER = 25
_TOTALS = ("total", "totals", "sum", "grand total")


def decode(
    file: File, hints: Hints, usual: str, may_have_header: bool, dtype: str | None
) -> tuple[dict[str, Array], Layout]:
    """The arrays that `columns.add_table` takes, and what each column turned out to be."""
    forms: Sequence[Form] = [partial(exactly, dtype), *NUMBER_FORMS] if dtype else NUMBER_FORMS

    def build(shelf: cache.Shelf) -> object:
        table = Delimited(file)
        table.find_numeric_rows(may_have_header)
        sample = _sample(table)
        names = _column_names(table, sample)
        layout = find_layout(file.shown, names, sample, hints, usual)
        if 0 < len(table.header) < table.width:
            layout.notes.append(
                f"The header of {file.basename} names only {len(table.header):,} of its {table.width:,} "
                "columns, so the values decided what each is."
            )
        _Rows(table, layout).store(shelf, forms, doubt_labels=not hints.label_column)
        return vars(layout)

    key = [
        "text table",
        file.identity,
        file.basename,
        hints.shape,
        hints.label_column,
        usual,
        may_have_header,
    ]
    arrays, facts = cache.entry([*key, dtype], build)
    return arrays, Layout(**facts)


def _sample(table: Delimited) -> Array:
    """Rows from all over the file, with NaN for text and for empty cells."""
    lines = table.lines.spread(table.start, min(_SAMPLED_ROWS, 2 + _SAMPLED_VALUES // table.width))
    values = parse_rows([line.strip() for line in lines], table.delimiter.encode(), table.width)
    if values is not None:
        return np.nan_to_num(values.astype(np.float64))
    rows = [row for row in map(table.cells, lines) if row != table.header and is_numeric(row)]
    if any(len(row) != table.width for row in rows):
        for block in table.lines.blocks(table.start):  # Name the first ragged line, before judging the width.
            deque(table.rows(block), maxlen=0)
    numbers = {cell: _number(cell) for cell in set().union(*rows)}
    return np.array([list(map(numbers.__getitem__, row)) for row in rows])


def _number(cell: str) -> float:
    return float(np.nan_to_num(float(cell.replace(",", ".")))) if NUMBER.fullmatch(cell) else np.nan


def _column_names(table: Delimited, sample: Array) -> list[str | None]:
    """Names only where it is certain which column they belong to. An empty column is called ''."""
    header = [name.lstrip("# ") for name in table.header]
    if table.delimiter == " " and header[:1] == [""]:
        header.pop(0)  # NumPy writes '# ' before a header.
    while len(header) > table.width and label_columns(header[-1:]):
        header.pop()  # A last column of labels that was left empty.
    if len(header) > table.width:
        problem = f"the row has {table.width:,} values, but the header names {len(header):,}."
        raise table.lines.error(slice(table.start, None), 0, f"{problem} Correct or remove the header.")
    names: list[str | None] = [None] * table.width
    if len(header) == table.width:
        names[:] = header
    elif len(header) == table.width - 1 and len(sample) > 2 and (np.diff(sample[:, 0]) > 0).all():
        names[:] = ["", *header]  # R gives the column of row numbers no name.
    elif header:
        for end in (0, -1):
            names[end] = header[end] if label_columns([header[end]]) else None
    some = [row for row in map(table.cells, table.lines.spread(table.start, 10)) if len(row) == table.width]
    for column in np.flatnonzero(np.isnan(sample).all(axis=0)):
        if not any(row[column] for row in some):
            names[column] = ""
    return names


class _Rows:
    """Parses the pixels of a block of lines at once, and keeps the few other columns as text."""

    def __init__(self, table: Delimited, layout: Layout) -> None:
        self._table, self._layout = table, layout
        self._delimiter = table.delimiter.encode()
        self._others = sorted(set(range(table.width)) - set(layout.pixels))
        self._run = range(min(layout.pixels), max(layout.pixels) + 1)
        self._is_one_run = layout.pixels == list(self._run)

    def store(self, shelf: cache.Shelf, forms: Sequence[Form], doubt_labels: bool) -> None:
        lines, layout = self._table.lines, self._layout
        start = self._table.start
        cell_bytes = min((lines.after(start) - start) / self._table.width, _LONGEST_NUMBER)
        spans = lines.blocks(start, size=int(cell_bytes * _BLOCK_CELLS))
        with progress.step(f"Reading {lines.file.basename}", lines.end):
            blocks = partial(parallel.threaded, self._parse, spans)
            others = np.concatenate(shelve(shelf, "pixels", blocks, forms))
        for column in layout.extras:
            shelf.append(str(column), typed(others[:, self._others.index(column)]))
        if layout.labels:
            labels = typed(others[:, [self._others.index(column) for column in layout.labels]])
            if doubt_labels:
                refuse_stray_text(lines.file, labels, str(layout.understood["label_column"]))
            shelf.append("labels", labels)

    def _parse(self, block: slice) -> tuple[Array, Array]:
        """The pixels, and the other cells as text."""
        lines = self._table.lines
        progress.advance(block.stop - block.start)
        if self._is_one_run and not self._table.packed:
            digits = single_digits(lines.data[block], self._delimiter, self._table.width)
            if digits is not None:
                return digits[:, self._run.start : self._run.stop], digits[:, self._others].astype("U1")
            if tidy := self._parse_tidy(lines.data[block]) or self._parse_tidy(self._trimmed(lines[block])):
                return tidy
        return self._parse_untidy(block)

    def _trimmed(self, text: bytes) -> bytes:
        """With plain line ends, and without blank lines or empty cells at the end of one."""
        lines = (line.rstrip(self._delimiter + b" ").lstrip(b" ") for line in text.splitlines())
        return b"\n".join([*filter(None, lines), b""])

    def _parse_tidy(self, text: bytes | memoryview) -> tuple[Array, Array] | None:
        """None wherever there is any doubt."""
        if not (parsed := parse_lines(text, self._delimiter, self._table.width, self._run)):
            return None
        pixels, others = parsed
        distinct, codes = np.unique(others, return_inverse=True)
        cells = {
            cell: [cell.decode()] if cell.isdigit() else self._table.cells(cell) for cell in distinct.tolist()
        }
        if any(cell.count(b'"') % 2 or not _is_plain(found) for cell, found in cells.items()):
            return None
        texts = np.array([found[0] for found in cells.values()], str)[codes]
        return np.ascontiguousarray(pixels), texts.reshape(len(pixels), len(self._others))

    def _parse_untidy(self, block: slice) -> tuple[Array, Array]:
        """Cell by cell: slower, but it follows quotes and padding, and names the line of a fault."""
        error, layout = partial(self._table.lines.error, block), self._layout
        indices, rows, others = [], [], []
        for index, cells in self._table.rows(block):
            if not all(cells[column] for column in layout.labels):
                raise error(index, "the label is empty. Give it one, or remove the row.")
            if cells[0].lower().rstrip(":") in _TOTALS:
                raise error(index, f"this is a row of totals ({cells[0]!r}), not an image. Remove it.")
            indices.append(index)
            rows.append("\t".join(map(cells.__getitem__, layout.pixels)).encode())
            others.append([cells[column][:LONGEST_CELL] for column in self._others])
        pixels = parse_rows(rows, b"\t", len(layout.pixels))
        if pixels is not None:
            return pixels, np.array(others, str).reshape(len(rows), len(self._others))
        faulty = next(i for i, row in enumerate(rows) if parse_rows([row], b"\t", len(layout.pixels)) is None)
        cells = dict(self._table.rows(block))[indices[faulty]]
        column = next((c for c in layout.pixels if not NUMBER.fullmatch(cells[c])), layout.pixels[0])
        found = f"holds {cells[column][:40]!r}" if cells[column] else "is empty"
        raise error(
            indices[faulty], f"column {column + 1:,} {found}, where a pixel's value should be. Correct it."
        )


def _is_plain(cells: list[str]) -> bool:
    return len(cells) == 1 and len(cells[0]) <= LONGEST_CELL and cells[0].lower().rstrip(":") not in _TOTALS
