"""Hints: what a user can tell `load` where the files do not."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any

from mnistlab.errors import SettingError
from mnistlab.wording import listing


def _hint(meaning: str, example: str, choices: tuple[str, ...] = ()) -> Any:
    return field(default=None, metadata={"meaning": meaning, "example": example, "choices": choices})


@dataclass(frozen=True)
class Hints:
    """None leaves a question to be settled from the files."""

    dataset: str | None = _hint("which dataset to open, where the source holds several", "emnist-letters")
    shape: tuple[int, ...] | None = _hint("an upright image's height and width, and 3 if colour", "20,16")
    transpose: bool | None = _hint("swap rows and columns, for images stored column by column", "")
    channels: str | None = _hint("where colour is stored in an image", "first", ("first", "last"))
    size: tuple[int, int] | None = _hint("height and width to fit picture files into", "128,128")
    value_range: tuple[float, float] | None = _hint("the values of black and white", "0,255")
    label_column: str | None = _hint("first, last, none, one-hot, or a column's name", "last")
    images: str | None = _hint("the name of the array or feature that holds the images", "X")
    labels: str | None = _hint("the name of the array or feature that holds the labels", "fine_labels")
    pattern: str | None = _hint("the file names of saved minibatches", "dataset-%d.bin")
    shard_order: str | None = _hint(
        "how tf.data shards are joined", "sequential", ("round-robin", "sequential")
    )

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "Hints":
        """Check hints as a user or a manifest gives them."""
        known = {hint.name: hint for hint in fields(cls)}
        if unknown := given.keys() - known.keys():
            raise SettingError(
                f"Unknown hint {listing(sorted(unknown))}. The hints are: {listing(known, 20)}."
            )
        values: dict[str, Any] = {}
        for name, value in given.items():
            if name == "size" and isinstance(value, Integral):
                value = (value, value)
            if value is None:
                continue
            about = known[name].metadata
            if not _is_valid(name, value) or (about["choices"] and value not in about["choices"]):
                wanted = " or ".join(about["choices"]) or about["example"] or "True"
                raise SettingError(
                    f"The hint {name}={value!r} is not valid. It gives {about['meaning']}: {wanted}."
                )
            number = float if name == "value_range" else int
            values[name] = tuple(map(number, value)) if isinstance(value, tuple | list) else value
        return cls(**values)

    def given(self) -> dict[str, Any]:
        """The hints that are set."""
        return {name: value for name, value in vars(self).items() if value is not None}


def hint_flag(name: str) -> str:
    """A hint's option. One hint shares its name with a recipe's setting, and one with a format's option."""
    return f"source_{name}" if name in ("size", "pattern") else name


def _is_valid(name: str, value: Any) -> bool:
    if name == "transpose":
        return isinstance(value, bool)
    if name not in ("shape", "size", "value_range"):
        return isinstance(value, str)
    if not isinstance(value, tuple | list):
        return False
    if name == "value_range":
        finite = all(isinstance(end, Real) and math.isfinite(end) for end in value)
        return len(value) == 2 and finite and value[0] < value[1]
    channels = [[], [1], [3]] if name == "shape" else [[]]
    sides = all(isinstance(side, Integral) and int(side) > 0 for side in value)
    return len(value) >= 2 and sides and list(value[2:]) in channels
