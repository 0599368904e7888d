"""Works out which of a container's named arrays are images, labels and class names."""

from collections import defaultdict

import numpy as np

from mnistlab.errors import HintNeeded, SourceError
from mnistlab.formats import names
from mnistlab.formats.hints import Hints
from mnistlab.formats.reading import Part, Reading
from mnistlab.formats.tables.column_names import is_bookkeeping
from mnistlab.images import Array
from mnistlab.loading.labels import is_qmnist, refuse_broken_text
from mnistlab.loading.named_arrays import Named, aligned, holder_of, is_called, role_of, samples_first
from mnistlab.wording import dimensions, listing

_MNIST_TEST_IMAGES = 10_000
_MORE_THAN_CLASSES = 100


def pair(reading: Reading, hints: Hints, file_names: set[str]) -> None:
    """Move `reading.arrays` into `reading.parts`, and give labels to the parts that lack them."""
    arrays = [
        Named(name, values, holder_of(name, file_names))
        for name, values in reading.arrays.items()
        if values.ndim and values.size and values.dtype.kind in "biufSU"
    ]
    reading.arrays = {}
    if not arrays:
        return
    for hint in ("images", "labels"):
        if (wanted := getattr(hints, hint)) and not any(is_called(one.name, wanted) for one in arrays):
            raise _choice(f"There is no array {wanted!r}", hint, arrays)
    for one in arrays:
        refuse_broken_text(one.name, one.values)
        one.role = role_of(one, hints)
    if by_class := _by_class(arrays):
        reading.parts += by_class
        reading.notes.append("There is an array for each class, so the number in its name is the label.")
        return
    images = _without_rivals(arrays)
    if not images and not reading.parts:
        found = listing(f"{one.name} ({dimensions(one.values.shape)})" for one in arrays)
        advice = "Give the images file as well, or name their array with the hint images (--images)."
        raise SourceError(f"There are no images here, only labels or other data: {found}. {advice}")
    reading.parts += [Part(one.name, one.values) for one in images]
    rest = [one for one in arrays if one not in images]
    used = []
    for part in reading.parts:
        if part.labels is None:
            used += _label(part, _mates(part, reading.parts, rest, file_names), hints, reading)
    _account_for([one for one in rest if one not in used], used, reading)


def _by_class(arrays: list[Named]) -> list[Part]:
    """As in mnist_all.mat, which holds train0 to train9 and test0 to test9."""
    spelled = [names.words(one.title) for one in arrays]
    are_numbered = all(
        len(words) == 2 and names.split_in(words[0]) and words[1].isdecimal() for words in spelled
    )
    if not are_numbered or {(one.holder, one.role) for one in arrays} != {(arrays[0].holder, "images")}:
        return []
    labels = (np.full(len(one.values), float(words[1])) for one, words in zip(arrays, spelled, strict=True))
    return [
        Part(one.name, one.values, label)
        for one, label in zip(arrays, labels, strict=True)
        if len(arrays) > 1
    ]


def _without_rivals(arrays: list[Named]) -> list[Named]:
    """Two image arrays for one split in one container are alternatives, not shards."""
    together = defaultdict(list)
    for one in arrays:
        if one.role == "images":
            together[one.holder, one.split].append(one)
    labels = [one for one in arrays if one.role == "labels"]
    kept = []
    for (holder, split), rivals in together.items():
        named = [one for one in rivals if names.role_in(one.title) == "images"]
        paired = [one for one in named or rivals if any(aligned(one.values, mate.values) for mate in labels)]
        if split is None and not (named or paired) and any(other == holder and s for other, s in together):
            continue  # Beside the splits, as a mean image is.
        if len(likely := paired or named or rivals) > 1:
            raise _choice("Several arrays could be the images", "images", rivals)
        kept += likely
    return kept


def _mates(part: Part, parts: list[Part], rest: list[Named], file_names: set[str]) -> list[Named]:
    """The arrays that could belong with a part's images."""
    split = names.split_in(part.name)
    mates = [one for one in rest if one.split == split]
    if sum(names.split_in(other.name) == split for other in parts) > 1:
        inside = [one for one in mates if one.holder == holder_of(part.name, file_names)]
        return inside or [one for one in mates if _numbers(one.name) == _numbers(part.name)]
    return [one for one in rest if None in (one.split, split)] if len(parts) == 1 and not mates else mates


def _label(part: Part, mates: list[Named], hints: Hints, reading: Reading) -> list[Named]:
    """Give a part its labels and columns, with samples first. Returns the arrays that it took."""
    for one in mates:
        _trim_qmnist(one, len(part.images), reading.notes)
    fitting = [one for one in mates if aligned(part.images, one.values)]
    candidates = [] if hints.label_column == "none" else _candidates(part, mates, fitting)
    if not candidates:
        part.images = samples_first(part.images, hints)
        return []
    # QMNIST has the same labels twice: alone, and as the first of several columns.
    chosen, *twins = sorted(candidates, key=lambda one: -one.values.size)
    if not all(np.array_equal(_first_column(chosen.values), _first_column(one.values)) for one in twins):
        raise _choice(f"Several arrays could be the labels of {part.name}", "labels", candidates)
    if (both := aligned(part.images, chosen.values)) is None:
        raise SourceError(
            f"The counts differ: {part.name} has {len(part.images):,} images but {chosen.name} has "
            f"{max(chosen.values.shape[:2]):,} labels. Check that the files belong together."
        )
    part.images, part.labels = both
    part.split = part.split or names.split_in(part.name) or chosen.split
    extras = [one for one in fitting if one not in candidates and one.values.size == len(part.images)]
    for one in extras:
        values = one.values.reshape(-1)
        title = "_".join(word for word in names.words(one.title) if not names.split_in(word))
        part.columns[title] = (
            np.strings.decode(values, "utf-8", "replace") if values.dtype.kind == "S" else values
        )
    return [chosen, *twins, *extras]


def _trim_qmnist(labels: Named, count: int, notes: list[str]) -> None:
    if (
        count == _MNIST_TEST_IMAGES < len(labels.values)
        and labels.split == "test"
        and is_qmnist(labels.values)
    ):
        labels.values = labels.values[:count]
        notes.append("MNIST's test images are the first 10,000 of QMNIST's, so only those labels are used.")


def _candidates(part: Part, mates: list[Named], fitting: list[Named]) -> list[Named]:
    named = [one for one in mates if one.role == "labels"]
    labels = [one for one in named if not one.may_name_classes]
    if (
        found := [one for one in labels if one in fitting]
        or labels
        or [one for one in named if one in fitting]
    ):
        return [
            one for one in found if "fine" in names.words(one.title)
        ] or found  # CIFAR-100 has coarse ones too.
    unnamed = [
        one
        for one in mates
        if one.role is None
        and not is_bookkeeping(one.title)
        and not (one.values.size > _MORE_THAN_CLASSES and one.is_distinct)
    ]
    # A file of its own beside the images is meant as their labels, even if the counts differ.
    alone = [one for one in unnamed if one.holder == one.name and len(unnamed) == 1]
    return [one for one in unnamed if one in fitting] or alone


def _account_for(unused: list[Named], used: list[Named], reading: Reading) -> None:
    """Take the class names from what is left, and say what else was."""
    labels = [
        part.labels for part in reading.parts if part.labels is not None and part.labels.dtype.kind in "biuf"
    ]
    own = set(names.own_words(used[0].title)) if used else set()
    for one in sorted(unused, key=lambda one: -len(own.intersection(names.words(one.title)))):
        if one.may_name_classes and labels and not reading.class_names:
            titles = [
                text.decode("utf-8", "replace") if isinstance(text, bytes) else str(text)
                for text in one.values.flat
            ]
            lowest, highest = min(map(np.min, labels)), max(map(np.max, labels))
            first = int(lowest == 1 and highest == len(titles))  # Labels 1..26 with 26 names.
            if lowest >= 0 and highest < first + len(titles):
                reading.class_names = dict(enumerate(map(str.strip, titles), first))
                unused.remove(one)
    for one in unused:
        if one.role == "labels" and one.split and not one.may_name_classes:
            reading.notes.append(f"{one.name} holds labels, but no images here need them; it is left out.")
            unused = [other for other in unused if other is not one]
    if unused:
        reading.notes.append(f"Not used: {listing(one.name for one in unused)}.")


def _first_column(values: Array) -> Array:
    return values.reshape(len(values), -1)[:, 0]


def _numbers(name: str) -> list[str]:
    return [word for word in names.own_words(name.removesuffix("/arr_0")) if word.isdigit()]


def _choice(problem: str, hint: str, options: list[Named]) -> HintNeeded:
    titles = [one.title for one in options]
    choices = [one.title if titles.count(one.title) == 1 else one.name for one in options]
    return HintNeeded(
        f"{problem}. Choose with the hint {hint} (--{hint}): {listing(choices, 20)}.", hint, choices
    )
