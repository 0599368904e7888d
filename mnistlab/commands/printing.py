"""What the commands print through."""

from collections.abc import Sequence
from typing import Any


def say(*lines: str, file: Any = None) -> None:
    """Names from files could hold control codes, which a terminal would obey."""
    for line in lines:
        print("".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in line), file=file)


def as_notes(notes: Sequence[str]) -> list[str]:
    return [f"Note: {note}" for note in notes]
