"""LIBSVM: a label, then index:value for each pixel that is not 0. The width is not in the file."""

import math
import re
from collections.abc import Iterator
from functools import partial

import numpy as np

from mnistlab import cache, parallel, progress
from mnistlab.errors import HintNeeded
from mnistlab.formats.file import File
from mnistlab.formats.hints import Hints
from mnistlab.formats.reading import MAX_IMAGE_VALUES, Part, Reading, guess_shape
from mnistlab.formats.shelving import shelve
from mnistlab.formats.tables.lines import Lines, as_text
from mnistlab.formats.tables.numerals import parse_cells
from mnistlab.images import Array, chunk_length
from mnistlab.wording import dimensions

_ONLY_MARKS = bytes(set(range(256)) - set(b": "))


def read(files: list[File], hints: Hints) -> Reading:
    sparse = [cache.entry(["libsvm", file.identity], partial(_parse, Lines(file))) for file in files]
    lowest, highest = min(entry.facts[0] for entry in sparse), max(entry.facts[1] for entry in sparse)
    first = min(lowest, 1)
    needed = highest + 1 - first
    # Images with a blank border never mention their last pixels, so then the highest index is not the width.
    shape = hints.shape or (guess_shape(needed) if lowest <= 1 else None)
    if shape is None or not needed <= math.prod(shape) <= MAX_IMAGE_VALUES:
        problem = (
            f"which {dimensions(shape)} does not suit"
            if shape
            else "and LIBSVM files do not give their width"
        )
        advice = "If the rows are images, give the hint shape (--shape HEIGHT,WIDTH; 28,28 for MNIST)."
        raise HintNeeded(
            f"The highest index in {files[0].shown} is {highest:,}, {problem}. {advice}", "shape"
        )
    reading = Reading(notes=[f"LIBSVM indices are counted from {first}."])
    width = math.prod(shape)
    for file, entry in zip(files, sparse, strict=True):
        file.check_expansion(len(entry.arrays["labels"]) * width)
        dense = cache.entry(
            ["libsvm", file.identity, first, width], partial(_fill, entry.arrays, first, width)
        )
        reading.parts.append(Part(file.name, dense.arrays["pixels"], entry.arrays["labels"]))
    return reading


def _parse(lines: Lines, shelf: cache.Shelf) -> tuple[int, int]:
    """Store the file as it is, sparse, and return its lowest and highest index."""

    def blocks() -> Iterator[tuple[Array, Array]]:
        for name in ("labels", "counts", "indices"):
            shelf.discard(name)
        for labels, counts, pairs in parallel.threaded(partial(_block, lines), lines.blocks(lines.start)):
            indices = pairs[:, 0].astype(np.int32)
            for name, values in {"labels": labels, "counts": counts, "indices": indices}.items():
                shelf.append(name, values)
            yield pairs[:, 1], np.array([indices.min(), indices.max()]) if len(indices) else indices

    with progress.step(f"Reading {lines.file.basename}", lines.end):
        extremes = np.concatenate(shelve(shelf, "values", blocks))
    if not len(extremes):
        raise lines.file.error("holds no pixels. Check that it is a LIBSVM file of images.")
    return int(extremes.min()), int(extremes.max())


def _block(lines: Lines, block: slice) -> tuple[Array, Array, Array]:
    progress.advance(block.stop - block.start)
    rows = [line.partition(b"#")[0].strip() for line in lines[block].splitlines()]
    if parsed := _numbers(rows) or _numbers([b" ".join(row.split()) for row in rows]):
        return parsed
    index, row = next((i, row) for i, row in enumerate(rows) if not _numbers([b" ".join(row.split())]))
    if re.match(rb"\d+,\d", row):
        raise lines.error(block, index, "the row has several labels. Multi-label data is not supported.")
    problem = f"the row, which ends in {as_text(row[-20:])!r}, is not a label followed by index:value pairs."
    raise lines.error(block, index, f"{problem} Correct it or, if the file was cut short, copy it again.")


def _numbers(rows: list[bytes]) -> tuple[Array, Array, Array] | None:
    """Each row's label and number of pairs, and all the pairs. None if a row is malformed."""
    rows = [row for row in rows if row]
    marks = [row.translate(None, _ONLY_MARKS) for row in rows]
    counts = np.array([len(row) // 2 for row in marks], np.int64)
    if any(row != b" :" * (len(row) // 2) for row in marks):
        return None
    text = np.frombuffer(b" ".join([*rows, b""]), np.uint8)
    values = parse_cells(text, np.flatnonzero((text == ord(" ")) | (text == ord(":"))))
    if values is None:
        return None
    starts = np.cumsum(2 * counts + 1) - (2 * counts + 1)
    pairs = np.delete(values, starts).reshape(-1, 2)
    indices = pairs[:, 0]
    if not ((indices >= 0) & (indices < 2**31) & (indices == indices.round())).all():
        return None
    return values[starts], counts, pairs


def _fill(sparse: dict[str, Array], first: int, width: int, shelf: cache.Shelf) -> None:
    counts = sparse["counts"]
    values = sparse.get("values", np.empty(0, np.uint8))
    starts = np.concatenate([[0], np.cumsum(counts)])
    for span in parallel.spans(len(counts), chunk_length([width])):
        pairs = slice(starts[span.start], starts[span.stop])
        dense = np.zeros((span.stop - span.start, width), values.dtype)
        dense[np.repeat(np.arange(len(dense)), counts[span]), sparse["indices"][pairs] - first] = values[
            pairs
        ]
        shelf.append("pixels", dense)
