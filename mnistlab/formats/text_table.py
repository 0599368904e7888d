"""Tables of pixels as text, one image a row. Written as CSV in Kaggle's layout."""

import math
from functools import partial

import numpy as np

from mnistlab.formats import names
from mnistlab.formats.file import File
from mnistlab.formats.hints import Hints
from mnistlab.formats.manifest import Manifest, SplitEntry
from mnistlab.formats.reading import NARROWEST_ROW, Part, Reading
from mnistlab.formats.tables.columns import add_table, check_label_hint
from mnistlab.formats.tables.delimited import Delimited
from mnistlab.formats.tables.label_lists import labels_in
from mnistlab.formats.tables.numerals import format_rows
from mnistlab.formats.tables.text_rows import decode
from mnistlab.formats.writing import Job, Sink, Task
from mnistlab.images import Array, chunk_length
from mnistlab.samples import Samples

_MOST_LABEL_COLUMNS = 200


def read(files: list[File], hints: Hints, dtype: str | None = None) -> Reading:
    """Text has no type, so a manifest may give the `dtype` that the pixels had."""
    reading = Reading()
    lists = [file for file in files if len(files) > 1 and _holds_only_labels(file, hints)]
    tables = [file for file in files if file not in lists]
    of_tables = Hints(shape=hints.shape, label_column=None if lists else hints.label_column)
    # The largest file says most about where the label is.
    for file in sorted(tables, key=lambda file: -len(file.content())):
        usual = reading.understood.get("label_column", "")
        add_table(reading, file.name, *decode(file, of_tables, usual, may_have_header=True, dtype=dtype))
    check_label_hint(reading, of_tables)
    reading.parts.sort(key=lambda part: names.natural_order(part.name))
    if lists and hints.label_column != "none":
        by_pandas = any(map(_has_numbered_header, tables))
        reading.arrays = {
            file.name: _in_step(labels_in(file, hints, by_pandas), reading.parts) for file in lists
        }
    return reading


def read_back(files: list[File], hints: Hints, manifest: Manifest, split: SplitEntry) -> Reading:
    return read(split.among(files), hints, manifest.dtype.name)


def tasks(job: Job) -> list[Task]:
    return [
        Task(partial(write_rows, samples, f"{split}.csv", b",", header=_header(samples)), len(samples))
        for split, samples in job.splits.items()
    ]


def locate(job: Job, split: str) -> list[str]:
    return [f"{split}.csv"]


def snippet(job: Job) -> str:
    lines = ["import pandas as pd"]
    for split, samples in job.splits.items():
        exact = ', engine="pyarrow"' if samples.dtype == np.float64 else ""
        shape = (-1, *samples.shape[1:])
        lines += [
            f'\ntable = pd.read_csv("{split}.csv"{exact})',
            f'x_{split} = table.filter(like="pixel").to_numpy("{samples.dtype}").reshape{shape}',
        ]
        if samples.labels is not None:
            labels = (
                '.filter(like="label").to_numpy("float32")'
                if samples.one_hot_width
                else '["label"].to_numpy()'
            )
            lines.append(f"y_{split} = table{labels}")
    return "\n".join(lines)


def write_rows(samples: Samples, name: str, delimiter: bytes, sink: Sink, header: bytes = b"") -> None:
    """Under a header the label comes first, as Kaggle has it; without one, last."""

    def text_of(part: Samples) -> bytes:
        pieces = [values.reshape(len(part), -1) for values in (part.x(), part.y()) if values is not None]
        return format_rows(pieces[::-1] if header else pieces, delimiter)

    length = chunk_length([math.prod(samples.shape[1:]) + (samples.one_hot_width or 0)])
    with sink.open(name) as stream:
        stream.write(header)
        for _, text in samples.stream(length, text_of):
            stream.write(text)


def _header(samples: Samples) -> bytes:
    labels = [f"label_{label}" for label in range(samples.one_hot_width or 0)] or ["label"]
    pixels = [f"pixel{index}" for index in range(math.prod(samples.shape[1:]))]
    return ",".join(pixels if samples.labels is None else labels + pixels).encode() + b"\n"


def _holds_only_labels(file: File, hints: Hints) -> bool:
    table = Delimited(file)
    widths = [len(table.cells(line)) for line in table.lines.spread(table.start, 5)]
    if names.role_in(file.basename) == "labels":
        return len(widths) == 1 or max(widths, default=0) < _MOST_LABEL_COLUMNS
    return not hints.shape and max(widths, default=0) < NARROWEST_ROW


def _has_numbered_header(file: File) -> bool:
    table = Delimited(file)
    table.find_numeric_rows()
    return bool(table.header) and table.header[-1].isdecimal()


def _in_step(listed: dict[str, Array], parts: list[Part]) -> Array:
    """The labels, in the order of a table of images that has the same identifiers, if there is one."""
    for part in parts:
        for name in listed.keys() & part.columns.keys():
            ours, theirs = listed[name].astype(str), part.columns[name].astype(str)
            if np.array_equal(np.sort(ours), np.sort(theirs)):
                return listed["labels"][ours.argsort(kind="stable")[theirs.argsort(kind="stable").argsort()]]
    return listed["labels"]
