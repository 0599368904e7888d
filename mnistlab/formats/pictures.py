"""Folders of picture files. Written as PNG in a folder for each split and class, for ImageFolder."""

from collections import defaultdict
from functools import partial
from operator import methodcaller

import numpy as np

from mnistlab import cache, progress
from mnistlab.errors import ExportError, SourceError
from mnistlab.formats import names
from mnistlab.formats.file import File, identity_of, members_of
from mnistlab.formats.hints import Hints
from mnistlab.formats.imaging.picture_labels import Placed, placed
from mnistlab.formats.reading import Part, Reading
from mnistlab.formats.registry import is_picture
from mnistlab.formats.writing import Job, Sink, Task
from mnistlab.samples import Samples

_PER_TASK = 500
_PLACEHOLDER = (
    "empty.txt",
    b"This split has no image of this class. The folder keeps later classes' numbers right.\n",
)


def read(files: list[File], hints: Hints) -> Reading:
    key = ["pictures", identity_of(files), hints.size, hints.shape, hints.label_column]
    arrays, facts = cache.entry(key, partial(_store, files, hints))
    reading = Reading(
        notes=facts["notes"], value_range=(0, 255) if arrays["pixels"].dtype == np.uint8 else None
    )
    start = 0
    for index, (split, count) in enumerate(facts["splits"]):
        pixels, columns = arrays["pixels"][start : start + count], {"file": arrays[f"files {index}"]}
        reading.parts.append(Part("the pictures", pixels, arrays.get(f"labels {index}"), columns, split))
        start += count
    return reading


def tasks(job: Job) -> list[Task]:
    from mnistlab.formats.imaging.pixels import require_pictures

    require_pictures(job)
    labelled = [samples for samples in job.splits.values() if samples.labels is not None]
    if any(samples.one_hot_width for samples in labelled):
        raise ExportError("A picture's label is its folder, which cannot be one-hot. Turn one_hot off.")
    classes = sorted({label for samples in labelled for label in _labels_in(samples)})
    if classes != list(range(len(classes))):
        raise ExportError(
            "ImageFolder numbers class folders from 0 without gaps, so it would change these "
            f"{len(classes):,} labels, which run from {classes[0]} to {classes[-1]}. Set renumber."
        )
    # Equal lengths make the folders sort as their numbers do.
    digits, found = len(str(len(classes) - 1)), []
    for split, samples in job.splits.items():
        for index, part in enumerate(samples.cut(_PER_TASK)):
            write = partial(_write, part, index * _PER_TASK, len(str(len(samples) - 1)), digits)
            found.append(Task(write, len(part)))
        if samples.labels is not None and (absent := sorted(set(classes) - set(_labels_in(samples)))):
            found.append(Task(partial(_hold_places, [f"{split}/{label:0{digits}}" for label in absent])))
    return found


def locate(job: Job, split: str) -> list[str]:
    return [f"{split}/"]


def snippet(job: Job) -> str:
    is_grey = len(job.image_shape) == 2
    lines = [
        "from pathlib import Path\n" * any(samples.labels is None for samples in job.splits.values()),
        "from PIL import Image",
        "from torchvision.datasets import ImageFolder\n",
        "def read_picture(path):",
        "    with Image.open(path) as picture:",
        f'        return picture.convert("{"L" if is_grey else "RGB"}")\n',
        "# allow_empty keeps the labels right when a split lacks a class.",
    ]
    for split, samples in job.splits.items():
        if samples.labels is None:
            lines.append(
                f'{split}_set = [read_picture(path) for path in sorted(Path("{split}").glob("*.png"))]'
            )
        else:
            lines.append(f'{split}_set = ImageFolder("{split}", loader=read_picture, allow_empty=True)')
    return "\n".join(lines).lstrip()


def _store(files: list[File], hints: Hints, shelf: cache.Shelf) -> dict[str, object]:
    from mnistlab.formats.imaging.picture_stack import skipped_note, store_pictures

    notes: list[str] = []
    pictures = members_of([file for file in files if is_picture(file.name)])
    tables = [file for file in files if not is_picture(file.name)]
    splits = defaultdict(list)
    for one in placed(pictures, tables, hints, notes):
        splits[one.split].append(one)
    ordered = [one for members in splits.values() for one in _in_order(members)]
    sources = [one.file for one in ordered]
    with progress.step("Reading pictures", len(sources)):
        faults = store_pictures(
            shelf, lambda: [sources], methodcaller("read"), lambda at: sources[at].shown, hints
        )
    notes += skipped_note([(sources[position].name, fault) for position, fault in faults])
    if len(faults) == len(sources):
        raise SourceError(" ".join(["No picture could be read.", *notes]))
    unread = {sources[position] for position, _ in faults}
    splits.clear()
    for one in ordered:
        if one.file not in unread:
            splits[one.split].append(one)
    for index, members in enumerate(splits.values()):
        shelf.append(f"files {index}", np.array([one.file.name for one in members]))
        if members[0].label is not None:
            shelf.append(f"labels {index}", np.array([one.label for one in members]))
    return {"notes": notes, "splits": [(split, len(members)) for split, members in splits.items()]}


def _in_order(pictures: list[Placed]) -> list[Placed]:
    """By number if every file has its own, as in an export; otherwise folder by folder."""
    stems = [one.file.basename.rpartition(".")[0] for one in pictures]
    if all(stem.isdecimal() and len(stem) < 30 for stem in stems):
        by_number = dict(zip(map(int, stems), pictures, strict=True))
        if len(by_number) == len(pictures):
            return [by_number[number] for number in sorted(by_number)]
    return sorted(pictures, key=lambda one: names.natural_order(one.file.name))


def _labels_in(samples: Samples) -> list[int]:
    return [] if samples.labels is None else np.unique(samples.labels).tolist()


def _write(samples: Samples, position: int, position_digits: int, label_digits: int, sink: Sink) -> None:
    from mnistlab.formats.imaging.pixels import encode_png

    folders = {label: f"{samples.split}/{label:0{label_digits}}" for label in _labels_in(samples)}
    for folder in folders.values() or [samples.split]:
        sink.folder(folder)
    for part, images in samples.stream():
        for index, image in enumerate(images):
            folder = samples.split if part.labels is None else folders[part.labels[index]]
            sink.put(f"{folder}/{position:0{position_digits}}.png", encode_png(image))
            position += 1


def _hold_places(folders: list[str], sink: Sink) -> None:
    """An empty folder would be lost in a ZIP or in Git."""
    for folder in folders:
        sink.folder(folder)
        sink.put(f"{folder}/{_PLACEHOLDER[0]}", _PLACEHOLDER[1])
