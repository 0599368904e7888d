"""`.amat`, as binarized MNIST is published: space-separated rows, no header, the label last if any."""

import math
from functools import partial

from mnistlab.errors import ExportError
from mnistlab.formats.file import File
from mnistlab.formats.hints import Hints
from mnistlab.formats.manifest import Manifest, SplitEntry
from mnistlab.formats.reading import Reading, fills_an_image
from mnistlab.formats.tables.columns import add_table, check_label_hint
from mnistlab.formats.tables.delimited import Delimited
from mnistlab.formats.tables.text_rows import decode
from mnistlab.formats.text_table import write_rows
from mnistlab.formats.writing import Job, Task


def read(files: list[File], hints: Hints, dtype: str | None = None) -> Reading:
    """Text has no type, so a manifest may give the `dtype` that the pixels had."""
    reading = Reading()
    for file in files:
        settled = Hints(shape=hints.shape, label_column=hints.label_column or _label_column(file, hints))
        add_table(reading, file.name, *decode(file, settled, "", may_have_header=False, dtype=dtype))
    check_label_hint(reading, hints)
    return reading


def read_back(files: list[File], hints: Hints, manifest: Manifest, split: SplitEntry) -> Reading:
    return read(split.among(files), hints, manifest.dtype.name)


def tasks(job: Job) -> list[Task]:
    for samples in job.splits.values():
        if samples.labels is not None and samples.one_hot_width:
            raise ExportError("An amat row ends in one label. Turn one_hot off, or export as csv.")
    return [
        Task(partial(write_rows, samples, f"{split}.amat", b" "), len(samples))
        for split, samples in job.splits.items()
    ]


def locate(job: Job, split: str) -> list[str]:
    return [f"{split}.amat"]


def snippet(job: Job) -> str:
    lines = ["import numpy as np"]
    for split, samples in job.splits.items():
        width, shape = math.prod(samples.shape[1:]), (-1, *samples.shape[1:])
        lines += [
            f'\ntable = np.loadtxt("{split}.amat", ndmin=2)',
            f'x_{split} = table[:, :{width}].astype("{samples.dtype}").reshape{shape}',
        ]
        if samples.labels is not None:
            lines.append(f'y_{split} = table[:, -1].astype("int64")')
    return "\n".join(lines)


def _label_column(file: File, hints: Hints) -> str | None:
    table = Delimited(file)
    table.find_numeric_rows(may_have_header=False)
    if fills_an_image(table.width, hints.shape):
        return "none"
    return "last" if fills_an_image(table.width - 1, hints.shape) else None
