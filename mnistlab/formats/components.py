"""Which of the named values in a TensorFlow element is the image, and which the label."""

from collections.abc import Sequence

import numpy as np

from mnistlab.errors import HintNeeded
from mnistlab.formats.hints import Hints
from mnistlab.images import Array
from mnistlab.wording import listing

_LONGEST_TEXT = 256


def settle(hint: str, hints: Hints, possible: Sequence[str], likely: Sequence[str], shown: str) -> str | None:
    """The answer to the hint images or labels: the one given, or the only likely one, or None."""
    wanted: str | None = getattr(hints, hint)
    if hint == "labels" and hints.label_column == "none":
        return None
    if wanted in possible or (wanted is None and len(likely) <= 1):
        return wanted or next(iter(likely), None)
    problem = f"has no {wanted!r} that can be" if wanted else "has several values that could be"
    advice = f"Choose with the hint {hint} (--{hint}): {listing(possible, 20) or 'there is none'}."
    raise HintNeeded(f"{shown} {problem} the {hint}. {advice}", hint, possible)


def as_text(values: list[bytes]) -> Array | None:
    """Strings as a column of the table, or None if they are too long to be names."""
    if max(map(len, values), default=0) > _LONGEST_TEXT:
        return None
    return np.array([value.decode("utf-8", "replace") for value in values], np.str_)


def left_out(names: Sequence[str]) -> list[str]:
    """The note for values that are neither image, label nor one number or name for each sample."""
    return [f"Left out, as not one number or name for each image: {listing(names)}."] if names else []
