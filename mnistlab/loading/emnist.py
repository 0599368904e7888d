"""EMNIST's files: their images lie on their side, and a mapping file names their classes."""

import math
import re

from mnistlab.formats.file import File
from mnistlab.formats.hints import Hints
from mnistlab.formats.reading import Reading
from mnistlab.loading.catalogue import Entry, entries

ARCHIVE = "emnist"

_DATA_NAME = re.compile(r"(emnist)[-_]([a-z]+)[-_](train|test)([-_.]images[-_.]idx3[-_]ubyte|\.csv)$")
_MAPPING_NAME = re.compile(r"emnist[-_][a-z]+[-_]mapping\.txt$", re.IGNORECASE)
_MAPPING_LINE = re.compile(r"(\d{1,3})(?:\s+(\d{2,3}))+")


def variant_of(files: list[File], reading: Reading) -> Entry | None:
    """The variant that files are named after. Unlike MNIST's, these names are no other dataset's."""
    matches = (_DATA_NAME.match(file.basename.lower()) for file in files if "emnist" in file.name.lower())
    found = {f"{match[1]}-{match[2]}" for match in matches if match}
    fits = all(math.prod(part.images.shape[1:]) == 28 * 28 for part in reading.parts)
    return entries().get(found.pop()) if fits and len(found) == 1 else None


def is_mapping(file: File) -> bool:
    return file.name.endswith("mapping.txt") and bool(_MAPPING_NAME.match(file.basename))


def mapping_name(entry: Entry) -> str:
    return f"{entry.name}-mapping.txt"


def turn_upright(reading: Reading, hints: Hints) -> None:
    if hints.transpose is None:
        reading.understood["transpose"] = True
        reading.notes.append(
            "EMNIST stores its images transposed; they are turned upright. "
            "To keep them as stored, give the hint transpose=False."
        )


def name_classes(reading: Reading, entry: Entry, nearby: list[File]) -> None:
    """Use the variant's mapping file if it is there: on each line a label, then character codes."""
    mine = (file for file in nearby if file.basename.lower().replace("_", "-") == mapping_name(entry))
    if (file := next(mine, None)) is None:
        return
    lines = [line.strip() for line in file.head.decode("utf-8-sig", "replace").splitlines()]
    matches = [_MAPPING_LINE.fullmatch(line) for line in lines if line]
    if not matches or not all(matches):
        raise file.error("is not a list of labels and character codes. Download it again, or remove it.")
    reading.class_names = {int(match[1]): chr(int(match[2])) for match in matches if match}
    reading.notes.append(f"Class names are from {file.basename}.")
