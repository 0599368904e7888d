"""Opens an export through its manifest, which settles everything that a hint could."""

import json
from dataclasses import replace

import numpy as np

from mnistlab.formats import registry
from mnistlab.formats.file import File
from mnistlab.formats.hints import Hints
from mnistlab.formats.manifest import FILE_NAME, Manifest, SplitEntry
from mnistlab.formats.reading import Part, Reading
from mnistlab.loading.labels import number_labels
from mnistlab.loading.survey import Survey

_BATCH_FORMATS = ("minibatches", "multi-minibatches")
_PIXEL_TYPES = [np.dtype(code).name for code in np.typecodes["AllInteger"] + "efd"]
_REMEDY = f"Export it again, or remove {FILE_NAME} to open the files as they are."


def read_export(files: list[File]) -> Reading:
    """`files` are the manifest and everything below its folder."""
    marker = min(
        (file for file in files if file.basename.lower() == FILE_NAME), key=lambda file: len(file.name)
    )
    manifest = Manifest.parse(marker.read(), marker.shown)
    root = marker.name.removesuffix(marker.basename)
    for file in files:
        file.name = file.name.removeprefix(root)
    if missing := manifest.files.keys() - {file.name for file in files}:
        raise marker.error(f"lists {min(missing)}, which is missing. {_REMEDY}")
    files = [file for file in files if file.name in manifest.files]

    # DL4J has colour first, so that is how its files hold the stored layout.
    is_first = manifest.layout in ("channels_first", "samples_last") or (
        manifest.format in _BATCH_FORMATS and manifest.layout == "stored"
    )
    settled = Hints.of({"shape": manifest.image_shape, "channels": "first" if is_first else "last"})
    whole = Reading(class_names=manifest.class_names, value_range=manifest.value_range, about=manifest.about)
    whole.understood = settled.given() | {"transpose": False}
    read = _read_batches if manifest.format in _BATCH_FORMATS else _read_surveyed
    for split, parts in read(marker, manifest, files, settled).items():
        for part in parts:
            part.split, part.columns = split, {}
            if manifest.one_hot and part.labels is not None and part.labels.shape[1:] == (1,):
                part.labels = part.labels * 0  # One class: a column of ones is label 0.
        count, promised = sum(len(part.images) for part in parts), manifest.splits[split].count
        if count != promised:
            raise marker.error(
                f"promises {promised:,} {split} images, but the files hold {count:,}. {_REMEDY}"
            )
        whole.parts += parts
    number_labels(whole)
    return whole


def _read_batches(
    marker: File, manifest: Manifest, files: list[File], settled: Hints
) -> dict[str, list[Part]]:
    """A user's pattern can make batches look like anything, and whole-number pixels were saved as floats."""
    if (dtype := json.loads(marker.read())["output"].get("dtype")) not in _PIXEL_TYPES:
        raise marker.error(f"does not give the type of the pixels. {_REMEDY}")
    read = registry.writer(manifest.format).load().read
    return {
        split: read([file for file in files if file.name.startswith(about.paths)], settled, dtype).parts
        for split, about in manifest.splits.items()
    }


def _read_surveyed(
    marker: File, manifest: Manifest, files: list[File], settled: Hints
) -> dict[str, list[Part]]:
    survey = Survey()
    survey.add(files)
    if survey.faults:
        raise survey.faults[0][1]
    found = [(group.reader, file) for group in survey.groups.values() for file in group.files]
    parts = {}
    for split, about in manifest.splits.items():
        mine = [(reader, file) for reader, file in found if file.name.startswith(about.paths)]
        if not mine:
            raise marker.error(f"describes a {split} split whose files cannot be read. {_REMEDY}")
        reader, split_files = mine[0][0], [file for _, file in mine]
        if reader.name == "tfds":  # Its splits share their description. What is decoded is cached.
            every = reader.load().read([file for one, file in found if one is reader], settled).parts
            parts[split] = [part for part in every if part.name.startswith(about.paths)]
            continue
        hints = replace(settled, label_column=None if about.labelled else "none")
        if reader.name == "tfdata":  # A one-hot label may be larger than a tiny image.
            hints = replace(hints, images="0", labels="1")
        reading: Reading = reader.load().read(split_files, hints)
        parts[split] = reading.parts or _paired(reading, about, manifest.layout, split_files[0].shown)
    return parts


def _paired(reading: Reading, about: SplitEntry, layout: str, shown: str) -> list[Part]:
    """A user's name for a split could be mistaken for a role, so go by the manifest's order."""
    arrays = [
        next((a for name, a in reading.arrays.items() if path.startswith(name)), None) for path in about.paths
    ]
    turned = [
        array.T if layout == "samples_last" else array for array in arrays if array is not None and array.ndim
    ]
    return [Part(shown, turned[0], next(iter(turned[1:]), None))] if turned else []
