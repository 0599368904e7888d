"""What a reader returns. A format's module has `read(files, hints) -> Reading`."""

import math
from dataclasses import dataclass, field
from typing import Any

from mnistlab.images import Array

MAX_IMAGE_VALUES = 512 * 512 * 3
MAX_SAMPLES = 200_000_000
MAX_CLASSES = 100_000

NARROWEST_ROW = 16
"""Rows with fewer values are taken for labels or other data, unless a hint says that they are images."""

_SMALLEST_GUESSED_SIDE = 5


def guess_shape(width: int) -> tuple[int, ...] | None:
    """The square grey or colour image that has this many values."""
    for channels in ((), (3,)):
        side = math.isqrt(max(width, 0) // math.prod(channels))
        if side >= _SMALLEST_GUESSED_SIDE and side * side * math.prod(channels) == width:
            return (side, side, *channels)
    return None


def fills_an_image(width: int, shape: tuple[int, ...] | None) -> bool:
    """Whether a row of this many values is an image of that shape, or else a square one."""
    return width in (math.prod(shape), 3 * shape[0] * shape[1]) if shape else bool(guess_shape(width))


@dataclass
class Part:
    """Images that belong to one split, with their labels."""

    name: str
    """The name of its file, to find the split in and for messages."""
    images: Array
    """As stored, samples first: flat rows or shaped, with channels first or last."""
    labels: Array | None = None
    """As stored: numbers or text, N or Nx1, or one-hot."""
    columns: dict[str, Array] = field(default_factory=dict)
    split: str | None = None
    """Set it where the format says; otherwise it is found in `name`."""


@dataclass
class Reading:
    """Everything found in the files of one dataset."""

    parts: list[Part] = field(default_factory=list)
    arrays: dict[str, Array] = field(default_factory=dict)
    """From containers, which leave it to the loader to pair them. Keys are 'file name/array name'."""
    class_names: dict[int, str] = field(default_factory=dict)
    value_range: tuple[float, float] | None = None
    notes: list[str] = field(default_factory=list)
    understood: dict[str, Any] = field(default_factory=dict)
    """Answers to hints that were not given, such as shape, channels, transpose or label_column."""
    about: dict[str, str] = field(default_factory=dict)
    """Any of name, description, homepage, licence and citation."""


def is_one_hot(labels: Array) -> bool:
    """Whether each row has exactly one 1, and otherwise 0 (or otherwise -1)."""

    def holds(rows: Array) -> bool:
        others_plain = any(bool(((rows == 1) | (rows == off)).all()) for off in (0, -1))
        return others_plain and bool(((rows == 1).sum(axis=1) == 1).all())

    return labels.ndim == 2 and labels.shape[1] > 1 and holds(labels[:16]) and holds(labels)
