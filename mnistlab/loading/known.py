"""Recognises the catalogue's datasets by their content, in whatever files they come."""

import math
from collections import Counter

import numpy as np
import xxhash

from mnistlab.formats import names
from mnistlab.formats.file import File
from mnistlab.formats.reading import Part, Reading
from mnistlab.images import Array
from mnistlab.loading.catalogue import Entry, Signature, entries
from mnistlab.loading.download import is_copy_of
from mnistlab.wording import listing

SIGNED_IMAGES = 8

_PIXELS = 28 * 28
_LARGEST_HASHED_ON_SIZE_ALONE = 2**25


def recognise(reading: Reading, sources: list[File]) -> Entry | None:
    """The entry that these parts, read from these files on disk, are all or the beginning of."""
    if not all(math.prod(part.images.shape[1:]) in (_PIXELS, 3 * _PIXELS) for part in reading.parts):
        return None
    firsts = {_split_of(part): part for part in reversed(reading.parts) if len(part.images) >= SIGNED_IMAGES}
    starts = [(part, digest(part.images)) for part in firsts.values()]
    signed = [(entry, one) for entry in entries().values() for one in entry.signatures.values()]
    pictured = [(entry, one, part) for entry, one in signed for part, seen in starts if seen == one.images]
    if pictured:
        # Known pictures under other labels are another dataset, whose classes we cannot name.
        agreed = all(part.labels is None or _begins(part.labels, one.labels) for _, one, part in pictured)
        found = [entry for entry, _, _ in pictured if agreed]
    else:
        found = [entry for entry, one in signed for part, _ in starts if _labels_prove(part, one)]
        found = found or [entry for entry in entries().values() if _is_published(entry, reading, sources)]
    is_one = len({entry.name for entry in found}) == 1
    return found[0] if is_one and has_classes_of(found[0], reading) else None


def digest(images: Array) -> str:
    """A hash of the first images that does not depend on their type or on a scale such as 1/255."""
    values = images[:SIGNED_IMAGES].astype(np.float64) if images.dtype.kind in "iuf" else np.zeros(1)
    with np.errstate(all="ignore"):
        return xxhash.xxh3_64_hexdigest(np.rint(values / values.max() * 255).astype(np.uint8).tobytes())


def has_classes_of(entry: Entry, reading: Reading) -> bool:
    """Whether every label is one of the entry's."""
    labels = [part.labels for part in reading.parts if part.labels is not None and len(part.labels)]
    return all(int(one.min()) in entry.class_names and int(one.max()) in entry.class_names for one in labels)


def describe(reading: Reading, entry: Entry) -> None:
    """Add what the catalogue knows. What the files themselves say stands."""
    credit = {key: getattr(entry, key) for key in ("description", "homepage", "licence", "citation")}
    reading.about = {"name": entry.title} | credit | reading.about
    if has_classes_of(entry, reading):
        reading.class_names = reading.class_names or dict(entry.class_names)
    else:
        reading.notes.append(
            f"These files have labels beyond the {len(entry.class_names)} classes that the catalogue "
            f"lists for {entry.title}, so its class names are not used."
        )
    counts = _counts(reading)
    if None in counts:
        agree = counts[None] in (*entry.counts.values(), sum(entry.counts.values()))
    else:
        agree = counts.items() <= entry.counts.items()
    if not agree:
        reading.notes.append(
            f"The catalogue lists {listing(f'{count:,} {split}' for split, count in entry.counts.items())} "
            f"images for {entry.title}; these files hold "
            f"{listing(f'{count:,} {split}' if split else f'{count:,}' for split, count in counts.items())}."
        )


def _split_of(part: Part) -> str | None:
    return part.split or names.split_in(part.name)


def _counts(reading: Reading) -> Counter[str | None]:
    counts: Counter[str | None] = Counter()
    for part in reading.parts:
        counts[_split_of(part)] += len(part.images)
    return counts


def _begins(values: Array, start: list[int]) -> bool:
    return values[: len(start)].tolist() == start[: len(values)]


def _labels_prove(part: Part, signature: Signature) -> bool:
    """Where the images are not on record, a long run of shuffled labels has to do."""
    if signature.images or part.labels is None or len(part.labels) < len(signature.labels):
        return False
    writers = part.columns.get("writer")
    same_writers = not signature.writers or (writers is not None and _begins(writers, signature.writers))
    return same_writers and _begins(part.labels, signature.labels)


def _is_published(entry: Entry, reading: Reading, sources: list[File]) -> bool:
    """Whether a file of images has a published checksum. Sizes first rule out nearly every file."""
    if any(one.images for one in entry.signatures.values()):
        return False
    same_counts = entry.download_bytes is None and _counts(reading) == entry.counts
    published = [file for file in entry.files if names.role_in(file.name) != "labels"]
    sizes = {file.size for file in published if file.size and file.size <= _LARGEST_HASHED_ON_SIZE_ALONE}
    suspects = [file for file in sources if same_counts or file.identity[0] in sizes]
    largest = max(suspects, key=lambda file: file.identity[0], default=None)
    return largest is not None and any(is_copy_of(largest, file) for file in published)
