"""Narrow text tables that lie beside images: their labels, or their classes' names."""

from collections import Counter

import numpy as np

from mnistlab import cache
from mnistlab.errors import HintNeeded
from mnistlab.formats.file import File
from mnistlab.formats.hints import Hints
from mnistlab.formats.reading import NARROWEST_ROW
from mnistlab.formats.tables.column_names import is_bookkeeping, label_columns, label_question
from mnistlab.formats.tables.delimited import NUMBER, Delimited, typed
from mnistlab.formats.tables.lines import as_text
from mnistlab.images import Array

_FEWEST_TO_JUDGE = 10


def rows_of(file: File) -> list[list[str]]:
    """All rows, with the header if there is one but without a title, filled out to one length."""
    table = Delimited(file)
    numbered = list(enumerate(map(table.cells, table.lines[table.start :].splitlines())))
    rows = [(index, cells) for index, cells in numbered if cells]
    if not rows:
        return []
    width = Counter(len(cells) for _, cells in rows).most_common(1)[0][0]
    while len(rows[0][1]) < width and not NUMBER.fullmatch(rows[0][1][0]):
        rows.pop(0)
    width = max(width, len(rows[0][1]))
    for index, cells in rows:
        if len(cells) > width:
            problem = f"the row has {len(cells):,} values, but other rows have {width:,}. Correct it."
            raise table.lines.error(slice(0, None), index, problem)
    return [cells + [""] * (width - len(cells)) for _, cells in rows]


def labels_in(file: File, hints: Hints, by_pandas: bool = False) -> dict[str, Array]:
    """'labels', one a row or one-hot, and under its own name any column that identifies the rows.

    `by_pandas` says that a 0 alone on the first line is a header.
    """

    def build(shelf: cache.Shelf) -> None:
        is_names = file.basename.lower().endswith(".txt") and not any(map(str.isdigit, as_text(file.head)))
        # A list of words has one a line, even if some hold spaces or commas.
        rows = [[name] for name in names_in(file)] if is_names else rows_of(file)
        if not rows:
            raise file.error("is empty, but should hold labels. Copy it again.")
        if len(rows) == 1 and len(rows[0]) >= NARROWEST_ROW:
            rows = [[label] for label in rows[0]]
        header = (
            rows.pop(0) if len(rows) > 1 and (_is_header(rows) or (by_pandas and rows[0] == ["0"])) else []
        )
        cells = np.array(rows, str)
        if header and is_bookkeeping(header[0]):
            if len(header) == 1:
                raise file.error(
                    f"has only the column {header[0]!r}, and no labels. Add them or remove the file."
                )
            shelf.append(header[0], typed(cells[:, 0]))
        labels = typed(cells[:, _label_columns(file, header, cells, hints)])
        if not hints.label_column:
            refuse_stray_text(file, labels, "last")
        shelf.append("labels", labels)

    return cache.entry(["label list", file.identity, hints.label_column, by_pandas], build).arrays


def refuse_stray_text(file: File, labels: Array, column: str) -> None:
    """A lone word among numbers is a slip. Taken for a class, it would change every label."""
    if labels.dtype.kind != "U" or len(labels) < _FEWEST_TO_JUDGE:
        return
    words = [text for text in np.unique(labels).tolist() if not NUMBER.fullmatch(text)]
    rows, columns = np.nonzero(np.isin(labels, words))
    if len(rows) <= max(1, len(labels) // 1000):
        word = str(labels[rows[0], columns[0]])
        raise HintNeeded(
            f"{file.shown} has numbers as labels, but data row {rows[0] + 1:,} has {word!r}. "
            f"Correct it or, if that is a class, give the hint label_column (--label-column {column}).",
            "label_column",
            [column],
        )


def names_in(file: File) -> list[str]:
    """A name on each line."""
    return [name for line in as_text(file.read()).splitlines() if (name := line.strip())]


def _is_header(rows: list[list[str]]) -> bool:
    first, second = rows[:2]
    if any(
        NUMBER.fullmatch(below) and not NUMBER.fullmatch(name)
        for name, below in zip(first, second, strict=True)
    ):
        return len(first) > 1 or all(NUMBER.fullmatch(row[0]) for row in rows[1:])
    numbered = len(first) > 1 and first == [str(column) for column in range(len(first))] and len(first) > 2
    return numbered or (
        any(len(name) > 1 for name in label_columns(first)) and not any(row == first for row in rows[1:])
    )


def _label_columns(file: File, header: list[str], cells: Array, hints: Hints) -> list[int]:
    columns, wanted = list(range(cells.shape[1])), hints.label_column
    if wanted in header:
        return [header.index(str(wanted))]
    if named := label_columns(header):
        columns = [header.index(name) for name in named]
    elif len(columns) > 1 and (
        is_bookkeeping(header[0]) if header else len(set(cells[:, 0])) == len(cells) > 2
    ):
        columns.pop(0)
    if len(columns) == 1 or np.isin(typed(cells[:, columns]), (-1, 0, 1)).all():
        return columns
    if wanted in ("first", "last"):
        return [columns[0 if wanted == "first" else -1]]
    choices = [header[column] for column in columns] if header else ["first", "last"]
    raise label_question(f"{file.shown} has several columns that could be the label", choices)
