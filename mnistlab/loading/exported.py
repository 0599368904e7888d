"""Opens an export through its manifest, which settles everything that a hint could."""

from dataclasses import replace

from mnistlab.formats import registry
from mnistlab.formats.file import File
from mnistlab.formats.hints import Hints
from mnistlab.formats.manifest import FILE_NAME, Manifest, SplitEntry
from mnistlab.formats.reading import Part, Reading
from mnistlab.loading.labels import number_labels
from mnistlab.loading.unpack import Budget, unpacked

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

    is_first = manifest.layout in ("channels_first", "samples_last")
    settled = Hints.of({"shape": manifest.image_shape, "channels": "first" if is_first else "last"})
    whole = Reading(class_names=manifest.class_names, value_range=manifest.value_range, about=manifest.about)
    whole.understood = settled.given() | {"transpose": False}
    read_back = getattr(registry.writer(manifest.format).load(), "read_back", _read_back)
    for split, about in manifest.splits.items():
        hints = replace(settled, label_column=None if about.labelled else "none")
        reading: Reading = read_back(files, hints, manifest, about)
        whole.understood |= {name: value for name, value in reading.understood.items() if name == "channels"}
        parts = reading.parts
        for part in parts:
            part.split, part.columns = split, {}
            if manifest.one_hot and part.labels is not None and part.labels.shape[1:] == (1,):
                part.labels = part.labels * 0  # One class: a column of ones is label 0.
        count, promised = sum(len(part.images) for part in parts), about.count
        if count != promised:
            raise marker.error(
                f"promises {promised:,} {split} images, but the files hold {count:,}. {_REMEDY}"
            )
        whole.parts += parts
    number_labels(whole)
    return whole


def _read_back(files: list[File], hints: Hints, manifest: Manifest, split: SplitEntry) -> Reading:
    """For a format that needs no more than its usual reader."""
    plain = [
        inner
        for file in files
        for inner in (file.name.endswith((".gz", ".npz")) and unpacked(file, Budget(file))) or [file]
    ]
    if not (mine := split.among(plain)):
        return Reading()
    reading: Reading = registry.writer(manifest.format).load().read(mine, hints)
    # A user's name for a split could be mistaken for a role, so arrays go by the manifest's order.
    listed = (
        array for path in split.paths for name, array in reading.arrays.items() if path.startswith(name)
    )
    if arrays := [array.T if manifest.layout == "samples_last" else array for array in listed if array.ndim]:
        reading.parts = [Part(mine[0].shown, arrays[0], next(iter(arrays[1:]), None))]
    return reading
