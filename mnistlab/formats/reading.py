"""What a reader returns. A format's module has `read(files, hints) -> Reading`."""

from dataclasses import dataclass, field
from typing import Any

from mnistlab.images import Array

MAX_IMAGE_VALUES = 512 * 512 * 3
MAX_SAMPLES = 200_000_000
MAX_CLASSES = 100_000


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
