"""Opens an export through its manifest, which settles everything that a hint could."""

from dataclasses import replace

from mnistlab.formats.file import File
from mnistlab.formats.hints import Hints
from mnistlab.formats.manifest import FILE_NAME, Manifest
from mnistlab.formats.reading import Part, Reading
from mnistlab.loading.labels import number_labels
from mnistlab.loading.survey import Survey


def read_export(files: list[File]) -> Reading:
    """`files` are the manifest and everything below its folder."""
    marker = min((file for file in files if file.basename == FILE_NAME), key=lambda file: len(file.name))
    manifest = Manifest.parse(marker.read(), marker.shown)
    root = marker.name.removesuffix(FILE_NAME)
    present = {file.name.removeprefix(root): file for file in files}
    remedy = f"Export it again, or remove {FILE_NAME} to open the files as they are."
    if missing := manifest.files.keys() - present.keys():
        raise marker.error(f"lists {min(missing)}, which is missing. {remedy}")

    survey = Survey()
    for name, file in present.items():
        file.name = name
    survey.add([file for name, file in present.items() if name in manifest.files])
    if survey.faults:
        raise survey.faults[0][1]
    found = [(group.reader, file) for group in survey.groups.values() for file in group.files]

    channels = {"channels_first": "first", "samples_last": "first"}.get(manifest.layout, "last")
    settled = Hints.of({"shape": manifest.image_shape, "channels": channels})
    whole = Reading(class_names=manifest.class_names, value_range=manifest.value_range, about=manifest.about)
    whole.understood = settled.given() | {"transpose": False}
    for split, about in manifest.splits.items():
        mine = [(reader, file) for reader, file in found if file.name.startswith(about.paths)]
        if not mine:
            raise marker.error(f"describes a {split} split whose files cannot be read. {remedy}")
        reader, split_files = mine[0][0], [file for _, file in mine]
        label_column = None if about.labelled else "none"
        reading: Reading = reader.load().read(split_files, replace(settled, label_column=label_column))
        if reading.arrays:
            # A user's name for a split could be mistaken for a role, so go by the manifest's order.
            arrays = [
                next((a for n, a in reading.arrays.items() if path.startswith(n)), None)
                for path in about.paths
            ]
            turned = [
                array.T if manifest.layout == "samples_last" else array
                for array in arrays
                if array is not None
            ]
            reading.parts = [Part(split_files[0].shown, *turned[:2])]
        for part in reading.parts:
            part.split, part.columns = split, {}
            if manifest.one_hot and part.labels is not None and part.labels.shape[1:] == (1,):
                part.labels = part.labels * 0  # One class: a column of ones is label 0.
        count = sum(len(part.images) for part in reading.parts)
        if count != about.count:
            raise marker.error(
                f"promises {about.count:,} {split} images, but the files hold {count:,}. {remedy}"
            )
        whole.parts += reading.parts
    number_labels(whole)
    return whole
