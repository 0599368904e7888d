"""What the names of a table's columns say."""

import re
from collections import Counter
from collections.abc import Sequence

from mnistlab.errors import HintNeeded
from mnistlab.formats.reading import NARROWEST_ROW
from mnistlab.wording import listing

_LABEL = re.compile(
    r"(.*[\W_])?(label|class|target|digit|category|character|letter)s?([\W_].*|\d*|id|name)|y[\W_]?\d*|gnd",
    re.I,
)
_INDEX = re.compile(
    r"|(image|img|row|sample)?[\W_]?(id|idx|index|no|nr)|row|unnamed: \d+|__index_level_\d+__", re.I
)
_NEVER_LABEL = re.compile(r".*(file|path).*|split|usage|set|subset|fold", re.I)
_NUMBERED = re.compile(r"(\D*)(\d{1,9})")
_NOT_LETTERS = re.compile(r"[\W\d_]+")
_PIXEL = re.compile(r"pix|px|\d+x\d+$", re.I)


def label_columns(names: Sequence[str]) -> list[str]:
    """The names that say 'label'. A plain one outranks those that say more, such as label_name."""
    found = [name for name in names if _LABEL.fullmatch(name)]
    plain = [name for name in found if name.lower() in ("label", "labels", "fine_label")]
    return plain or [name for name in found if name.isalpha()] or found


def is_bookkeeping(name: str) -> bool:
    """Whether a column's name says that it is an index, a file name or a split."""
    return bool(_INDEX.fullmatch(name) or _NEVER_LABEL.fullmatch(name))


def label_question(problem: str, choices: Sequence[str]) -> HintNeeded:
    advice = f"Choose with the hint label_column (--label-column): {listing(choices, 12)}."
    return HintNeeded(f"{problem}. {advice}", "label_column", choices)


def names_pixel(name: str | None) -> bool:
    """Whether a name such as 'pixel7' or '3x4' says that the table holds images."""
    return bool(_PIXEL.match(name or ""))


def other_than_pixels(names: Sequence[str | None]) -> set[int]:
    """The columns whose names set them apart from the pixels."""
    named = {column: name for column, name in enumerate(names) if name is not None}
    # What numbered names share, such as 'pixel', or 'r', 'g' and 'b'.
    stems = {c: _NOT_LETTERS.sub("", name.lower()) for c, name in named.items() if not _LABEL.fullmatch(name)}
    counts = Counter(stem for column, stem in stems.items() if named[column])
    family = {stem for stem, count in counts.items() if count >= NARROWEST_ROW or _PIXEL.match(stem)}
    return named.keys() - {
        column
        for column, stem in stems.items()
        if (stem in family or not family) and not _INDEX.fullmatch(named[column])
    }


def by_number(pixels: list[int], names: Sequence[str | None]) -> list[int]:
    """Sorting columns by name puts pixel10 before pixel2. Their numbers give the order back."""
    found = [_NUMBERED.fullmatch(names[column] or "") for column in pixels]
    numbers = [int(match[2]) for match in found if match and found[0] and match[1] == found[0][1]]
    if len(set(numbers)) == len(pixels) == max(numbers, default=0) - min(numbers, default=0) + 1:
        return [column for _, column in sorted(zip(numbers, pixels, strict=True))]
    return pixels
