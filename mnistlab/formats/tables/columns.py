"""Which columns of a table are pixels, labels and other things. Serves text tables and wide Parquet."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mnistlab.errors import HintNeeded, SourceError
from mnistlab.formats.hints import Hints
from mnistlab.formats.reading import NARROWEST_ROW, Part, Reading, fills_an_image, guess_shape, is_one_hot
from mnistlab.formats.tables.column_names import (
    by_number,
    is_bookkeeping,
    label_columns,
    label_question,
    names_pixel,
    other_than_pixels,
)
from mnistlab.images import Array
from mnistlab.wording import counted, dimensions

_POSITIONS = ("first", "last", "none", "one-hot")
_MORE_ROWS_THAN_CLASSES = 100
_CLEARLY_APART = 0.3


@dataclass
class Layout:
    pixels: list[int]
    labels: list[int]
    """None, one, or the columns of a one-hot label."""
    extras: dict[int, str]
    """The columns that go into the dataset's table, with their names."""
    understood: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def find_layout(
    shown: str, names: Sequence[str | None], sample: Array, hints: Hints, usual: str = ""
) -> Layout:
    """Decide from the columns' names (None where unknown) and a `sample` of rows, in which text is NaN.

    `usual` is where related files have their label, which settles a doubt.
    """
    wanted = hints.label_column
    is_text = 2 * np.isnan(sample).sum(axis=0) > len(sample)
    aside = sorted(other_than_pixels(names).union(np.flatnonzero(is_text).tolist()))
    body = sorted(set(range(len(names))) - set(aside))
    table = _Table(shown, names, sample, hints, usual)

    labels = table.named_labels(aside)
    body = [column for column in body if column not in labels]
    is_settled = bool(labels) or wanted not in (None, "first", "last", "one-hot")
    if table.begins_with_index(body, is_settled):
        aside.append(body.pop(0))
    if not is_settled:
        labels = table.labels_among_values(body) or table.labels_aside(aside)
        body = [column for column in body if column not in labels]
    if not table.fits(len(body)):
        raise _no_images(shown, len(body), hints)
    if not (wanted or labels):
        table.refuse_hidden_label(body)

    kept = (
        c
        for c in aside
        if c not in labels and names[c] != "" and not str(names[c]).startswith(("Unnamed: ", "__index"))
    )
    layout = Layout(
        by_number(body, names), labels, {column: names[column] or f"column_{column + 1}" for column in kept}
    )
    answer = (
        "none" if not labels else "one-hot" if len(labels) > 1 else "first" if labels[0] < body[0] else "last"
    )
    if len(labels) == 1 and labels[0] in aside and names[labels[0]]:
        answer = str(names[labels[0]])
    elif labels and not wanted:
        layout.notes.append(f"The label is read from the {answer} column{'s' * (len(labels) > 1)}.")
    layout.understood["label_column"] = answer
    if not hints.shape and names_pixel(names[body[len(body) // 2]]):
        layout.understood["shape"] = guess_shape(len(body))
    return layout


def add_table(reading: Reading, name: str, arrays: dict[str, Array], layout: Layout) -> None:
    """Add a decoded table: the arrays are 'pixels', 'labels' if any, and each extra column by its number."""
    columns = {title: arrays[str(column)] for column, title in layout.extras.items()}
    reading.parts.append(Part(name, arrays["pixels"], arrays.get("labels"), columns))
    reading.notes += layout.notes
    for hint, answer in layout.understood.items():
        if reading.understood.get(hint, "none") == "none":
            reading.understood[hint] = tuple(answer) if hint == "shape" else answer


def check_label_hint(reading: Reading, hints: Hints) -> None:
    """One table may lack the label that a hint names, as Kaggle's test.csv does, but not all of them."""
    if hints.label_column not in (None, "none") and reading.understood.get("label_column") == "none":
        part = reading.parts[0]
        problem = f"{part.name} has no label {hints.label_column!r} beside its pixels"
        raise label_question(problem, [*part.columns, "none"])


@dataclass
class _Table:
    shown: str
    names: Sequence[str | None]
    sample: Array
    hints: Hints
    usual: str

    def fits(self, width: int) -> bool:
        return fills_an_image(width, self.hints.shape)

    def question(self, problem: str, columns: Sequence[int] = ()) -> HintNeeded:
        return label_question(
            problem, [*filter(None, (self.names[column] for column in columns)), *_POSITIONS]
        )

    def named_labels(self, aside: list[int]) -> list[int]:
        wanted = self.hints.label_column
        if wanted and wanted not in _POSITIONS:
            found = [c for c, name in enumerate(self.names) if name and name.lower() == wanted.lower()]
            if not (found or self.fits(len(self.names) - len(aside))):
                raise self.question(f"{self.shown} has no column {wanted!r}", aside)
            return found[:1]
        called = label_columns([name for column in aside if (name := self.names[column])])
        found = [column for column in aside if self.names[column] in called]
        if wanted or len(found) <= 1:
            return found if not wanted or (wanted == "one-hot" and len(found) > 1) else []
        if not np.isin(self.sample[:, found], (0, 1)).all():
            raise self.question(f"{self.shown} has several columns that could be the label", found)
        return found

    def begins_with_index(self, body: list[int], has_no_label: bool) -> bool:
        if len(body) < 2 or self.fits(len(body)) or not self._numbers_rows(body[0]):
            return False
        if has_no_label or not self.fits(len(body) - 1):
            return self.fits(len(body) - 1) or self.fits(len(body) - 2) or bool(self._one_hot(body[1:]))
        return not self.hints.label_column and len(self.sample) > _MORE_ROWS_THAN_CLASSES

    def labels_among_values(self, body: list[int]) -> list[int]:
        wanted = self.hints.label_column
        may_be_one_hot = wanted == "one-hot" or not (wanted or (self.hints.shape and self.fits(len(body))))
        if may_be_one_hot and (found := self._one_hot(body)):
            return found
        if self.fits(len(body)) or wanted == "one-hot":
            return []
        if not self.fits(len(body) - 1):
            self._refuse_multi_label(body)
            return []
        return [body[0] if (wanted or self._label_end(body)) == "first" else body[-1]]

    def labels_aside(self, aside: list[int]) -> list[int]:
        wanted = self.hints.label_column
        others = [c for c in sorted(aside) if self.names[c] is None or not is_bookkeeping(str(self.names[c]))]
        if wanted in ("first", "last"):
            middle = len(self.names) / 2
            return (
                [c for c in others if c < middle][:1]
                if wanted == "first"
                else [c for c in others if c >= middle][-1:]
            )
        if len(others) > 1 and np.isin(self.sample[:, others], (0, 1)).all():
            return others
        if wanted:
            return []
        is_many = len(self.sample) > _MORE_ROWS_THAN_CLASSES
        others = [
            c for c in others if _is_whole(self.sample[:, c]) and not (is_many and self._numbers_rows(c))
        ]
        if len(others) > 1:
            raise self.question(f"{self.shown} has several columns that could be the label", others)
        return others

    def _numbers_rows(self, column: int) -> bool:
        values = self.sample[:, column]
        return not np.isnan(values).any() and _is_whole(values) and len(np.unique(values)) == len(values)

    def _one_hot(self, body: list[int]) -> list[int]:
        """A block at either end, if the rest is an image. Without a hint it must use several classes."""
        for count in filter(lambda count: self.fits(len(body) - count), range(2, min(len(body), 1001))):
            for block in (body[-count:], body[:count]):
                values = self.sample[:, block]
                if is_one_hot(values):
                    is_clear = len(values) > 8 and len(np.unique(values.argmax(axis=1))) > 1
                    if is_clear or self.hints.label_column or not self.fits(len(body)):
                        return block
        return []

    def _refuse_multi_label(self, body: list[int]) -> None:
        is_binary = np.all(np.isin(self.sample[:, body], (0, 1)), axis=0)
        count = next((count for count in range(2, 100) if self.fits(len(body) - count)), 0)
        flags = self.sample[:, body[-count:]]
        if count and not is_binary.all() and is_binary[-count:].all() and flags.sum(axis=1).max() > 1:
            raise SourceError(
                f"{self.shown} ends in {count} columns of 0 and 1 that are not one-hot. "
                "Multi-label data is not supported: save one label for each image."
            )

    def refuse_hidden_label(self, body: list[int]) -> None:
        """A label and all pixels but one are as many columns as an image without a label."""
        for end, apartness, column in zip(
            ("first", "last"), self._ends(body, len(body)), (body[0], body[-1]), strict=True
        ):
            if apartness > 0.5 + len(self.sample) ** -0.5 and np.ptp(self.sample[:, column]):
                problem = f"In {self.shown} the {end} column looks like a label, so rows are a pixel short"
                raise label_question(
                    f"{problem}. Restore the missing column, or say that there is no label", ["none"]
                )

    def _ends(self, body: list[int], width: int) -> list[float]:
        """How unlike pixels the first and the last column are."""
        # Where colours alternate, a pixel's like is three columns on.
        steps = [1] if len(self.hints.shape or guess_shape(width) or ()) == 2 else [1, 3]
        return [
            min(_apartness(self.sample[:, end[0]], self.sample[:, end[step % len(end)]]) for step in steps)
            for end in (body, body[::-1])
        ]

    def _label_end(self, body: list[int]) -> str:
        first, last = self._ends(body, len(body) - 1)
        if max(first, last) >= max(_CLEARLY_APART, 2 * min(first, last)):
            return "first" if first > last else "last"
        if self.usual in ("first", "last"):
            return self.usual
        problem = f"{self.shown} has one column more than its images need, and the values do not show which"
        raise label_question(problem, ("first", "last"))


def _apartness(column: Array, neighbour: Array) -> float:
    """How unlike a pixel an outer column is, from 0 to 1: the largest gap between the two distributions."""
    column, neighbour = np.sort(np.nan_to_num(column)), np.sort(np.nan_to_num(neighbour))
    if not column.any() or not _is_whole(column):
        return 0
    points = np.concatenate([column, neighbour])
    gap = np.abs(column.searchsorted(points, "right") - neighbour.searchsorted(points, "right")).max() / len(
        column
    )
    # A rare class hardly moves the distribution, but still stands out beside a blank border.
    is_alone = neighbour[0] == neighbour[-1] and column[0] != column[-1]
    return max(gap, _CLEARLY_APART * is_alone)


def _is_whole(values: Array) -> bool:
    return np.array_equal(values, values.round(), equal_nan=True)


def _no_images(shown: str, width: int, hints: Hints) -> SourceError:
    problem = f"{shown} has {counted(width, 'column')} of numbers that could be pixels"
    if hints.shape:
        message = (
            f"{problem}, which is no {dimensions(hints.shape)} image. Correct the hint shape or label_column."
        )
    else:
        verdict = (
            "too few: it is not a table of images" if width < NARROWEST_ROW else "which is no square image"
        )
        message = f"{problem}, {verdict}. If the rows are images, give the hint shape (--shape HEIGHT,WIDTH)."
    return HintNeeded(message, "shape")
