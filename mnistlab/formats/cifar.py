"""CIFAR's binary batches: one label byte (CIFAR-10) or two (CIFAR-100), then three 32×32 colour planes."""

import numpy as np

from mnistlab.errors import HintNeeded
from mnistlab.formats.file import File
from mnistlab.formats.hints import Hints
from mnistlab.formats.reading import Part, Reading
from mnistlab.formats.tables.label_lists import names_in
from mnistlab.images import Array

_PIXELS = 3 * 32 * 32
_MOST_CLASSES = 100
_KINDS = ("coarse_labels", "fine_labels")


def read(files: list[File], hints: Hints) -> Reading:
    if hints.labels and not any(kind.startswith(hints.labels) for kind in _KINDS):
        message = (
            f"There are no labels {hints.labels!r}. The hint labels (--labels) can be {' or '.join(_KINDS)}."
        )
        raise HintNeeded(message, "labels", _KINDS)
    chosen = int(not (hints.labels or "fine").startswith("c"))
    reading, names_file = Reading(), "batches.meta.txt"
    for file in files:
        if not file.basename.lower().endswith(".bin"):
            continue
        records = _records(file)
        part = Part(
            file.name, np.moveaxis(records[:, -_PIXELS:].reshape(-1, 3, 32, 32), 1, -1), records[:, 0]
        )
        if records.shape[1] == _PIXELS + 2:
            part.labels = records[:, chosen]
            part.columns[_KINDS[1 - chosen].removesuffix("s")] = records[:, 1 - chosen].astype(np.int64)
            reading.understood["labels"] = _KINDS[chosen]
            names_file = _KINDS[chosen].removesuffix("s") + "_names.txt"
        reading.parts.append(part)
    for file in files:
        if file.basename == names_file:
            reading.class_names = dict(enumerate(names_in(file)))
    return reading


def _records(file: File) -> Array:
    content = file.content()
    lengths = [length for length in (_PIXELS + 1, _PIXELS + 2) if len(content) and len(content) % length == 0]
    for length in lengths:
        records = content.reshape(-1, length)
        if records[:, :-_PIXELS].max() < _MOST_CLASSES:
            return records
    if lengths:
        raise file.error(f"is damaged, or not a CIFAR batch: it has labels of {_MOST_CLASSES} or more.")
    raise file.error(
        f"is cut short, or not a CIFAR batch: its {len(content):,} bytes are no whole number of records "
        f"of {_PIXELS + 1:,} or {_PIXELS + 2:,} bytes. Download or copy it again."
    )
