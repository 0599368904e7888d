"""From the parts that a reader found to a Dataset."""

from dataclasses import replace

import numpy as np

from mnistlab.dataset import SPLIT_ORDER, Dataset, Info, Source
from mnistlab.errors import SourceError
from mnistlab.formats import names
from mnistlab.formats.hints import Hints
from mnistlab.formats.reading import MAX_CLASSES, MAX_SAMPLES, Part, Reading
from mnistlab.images import Array, Images
from mnistlab.loading.shapes import upright
from mnistlab.wording import dimensions


def assemble(reading: Reading, hints: Hints, info: Info, identity: object = None) -> Dataset:
    """Join parts, whose labels are already numbered, in the order train, validation, test.

    `identity` changes whenever the files or the hints do. Arrays in memory have none.
    """
    parts = [part for part in reading.parts if len(part.images)]
    if not parts:
        raise SourceError(" ".join([f"{info.name} holds no images.", *reading.notes]))
    if sum(len(part.images) for part in parts) > MAX_SAMPLES:
        raise SourceError(f"{info.name} holds more than {MAX_SAMPLES:,} images, which is the limit.")
    splits = _assign_splits(parts)
    parts.sort(key=lambda part: splits.index(str(part.split)))
    blocks = [upright(part, hints, reading, vouched=identity is None) for part in parts]
    for part, block in zip(parts, blocks, strict=True):
        if block.shape[1:] != blocks[0].shape[1:]:
            raise SourceError(
                f"The images differ in size: {parts[0].name} has {dimensions(blocks[0].shape[1:])} "
                f"but {part.name} has {dimensions(block.shape[1:])}. Open them separately."
            )
    reading.understood.setdefault("shape", blocks[0].shape[1:])
    labels, unlabelled = _joined_labels(parts)
    counts = [len(block) for block in blocks]
    source = Source(
        images=Images(blocks),
        splits=tuple(splits),
        split_codes=np.repeat(np.array([splits.index(str(part.split)) for part in parts], np.int16), counts),
        labels=labels,
        unlabelled=unlabelled,
        columns=_joined_columns(parts),
        names=reading.class_names if labels is not None else {},
        nominal_range=_plain(hints.value_range or reading.value_range),
        info=info,
        identity=identity,
    )
    notes = [*dict.fromkeys(reading.notes), *_label_notes(Dataset(source))]
    described = replace(info, notes=tuple(notes), hints=hints.given(), understood=reading.understood)
    return Dataset(replace(source, info=replace(described, **reading.about)))  # type: ignore[arg-type]


def _assign_splits(parts: list[Part]) -> list[str]:
    found = [part.split or names.split_in(part.name) for part in parts]
    for part, split in zip(parts, found, strict=True):
        part.split = names.safe_split_name(split or ("other" if "train" in found else "train"))
    present = dict.fromkeys(str(part.split) for part in parts)
    return [
        *(split for split in SPLIT_ORDER if split in present),
        *(s for s in present if s not in SPLIT_ORDER),
    ]


def _joined_labels(parts: list[Part]) -> tuple[Array | None, frozenset[str]]:
    labelled = {part.split for part in parts if part.labels is not None}
    if not labelled:
        return None, frozenset()
    for part in parts:
        if part.labels is None and part.split in labelled:
            raise SourceError(
                f"{part.name} has no labels, but other files of the {part.split} split do. Add its labels."
            )
    labels = [np.zeros(len(part.images), np.int64) if part.labels is None else part.labels for part in parts]
    return np.concatenate(labels), frozenset(str(part.split) for part in parts if part.labels is None)


def _joined_columns(parts: list[Part]) -> dict[str, Array]:
    """The columns that every part has. Numbers that meet text become text."""
    joined = {}
    for name in parts[0].columns:
        if all(name in part.columns for part in parts):
            pieces = [part.columns[name] for part in parts]
            if len({piece.dtype.kind in "biuf" for piece in pieces}) > 1:
                pieces = [piece.astype(str) for piece in pieces]
            joined[f"source_{name}" if name in ("row", "split", "label") else name] = np.concatenate(pieces)
    return joined


def _plain(span: tuple[float, float] | None) -> tuple[float, float] | None:
    """(0, 255) rather than (0.0, 255.0)."""
    if span is None:
        return None
    low, high = (int(end) if end == int(end) else float(end) for end in span)
    return low, high


def _label_notes(dataset: Dataset) -> list[str]:
    classes = list(dataset.class_counts)
    if len(classes) > MAX_CLASSES:
        raise SourceError(
            f"There are {len(classes):,} different labels; the limit is {MAX_CLASSES:,}. Check the labels."
        )
    notes = [
        f"The {split} split has no labels."
        for split in dataset.splits
        if classes and not dataset.labelled[dataset.in_split(split).argmax()]
    ]
    if len(classes) > 1 and classes != list(range(len(classes))):
        gaps = " with gaps" if classes[-1] - classes[0] >= len(classes) else ""
        notes.append(f"Labels run from {classes[0]} to {classes[-1]}{gaps}, and are kept as they are.")
        if classes == list(range(1, 11)):
            notes[-1] += (
                " If these are digits, 10 may stand for 0, or each may be one too high: look at a few."
            )
    if len(classes) > 1 and dataset.labels is not None and len(dataset) > 2 * len(classes):
        first = np.asarray(dataset.labels)[: dataset.split_sizes[dataset.splits[0]]]
        if first[0] != first[-1] and (first[1:] >= first[:-1]).all():
            notes.append("Rows are sorted by class: shuffle them, or split with a recipe, before training.")
    return notes
