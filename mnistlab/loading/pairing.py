"""Works out which of a container's named arrays are images, labels and class names."""

import posixpath
from collections import defaultdict

import numpy as np

from mnistlab.errors import HintNeeded, SourceError
from mnistlab.formats import names
from mnistlab.formats.hints import Hints
from mnistlab.formats.reading import Part, Reading
from mnistlab.images import Array
from mnistlab.loading.labels import is_one_hot
from mnistlab.wording import dimensions, listing

_NARROWEST_FLAT_IMAGE = 16


def pair(reading: Reading, hints: Hints, file_names: set[str]) -> None:
    """Move `reading.arrays` into `reading.parts`."""
    arrays = {
        name: array for name, array in reading.arrays.items() if array.ndim and array.dtype.kind in "biufSU"
    }
    for hint in ("images", "labels"):
        wanted = getattr(hints, hint)
        if arrays and wanted and not any(_is_called(name, wanted) for name in arrays):
            raise _choice(f"There is no array {wanted!r}", hint, list(arrays))
    roles = {name: _role(name, array, hints) for name, array in arrays.items()}
    images = [name for name in arrays if roles[name] == "images"]
    rest = [name for name in arrays if name not in images]
    if arrays and not images and not reading.parts:
        found = listing(f"{name} ({dimensions(array.shape)})" for name, array in arrays.items())
        raise SourceError(f"There are labels here but no images: {found}. Give the images file as well.")
    _refuse_rivals(images, file_names)

    used = set(images)
    for name in images:
        mates = [other for other in rest if names.split_in(other) == names.split_in(name)]
        if sum(names.split_in(other) == names.split_in(name) for other in images) > 1:
            mates = [other for other in mates if _numbers(other) == _numbers(name)]
        elif len(images) == 1 and not mates:
            mates = [other for other in rest if None in (names.split_in(other), names.split_in(name))]
        part, taken = _part(name, mates, arrays, roles)
        reading.parts.append(part)
        used.update(taken)
    for name in rest:
        if name in used:
            continue
        if roles[name] == "names":
            reading.class_names = dict(
                enumerate(arrays[name].ravel().astype(np.dtypes.StringDType()).tolist())
            )
        else:
            what = "holds labels with no images beside them" if roles[name] == "labels" else "was not used"
            reading.notes.append(f"{name} {what}; it is left out.")
    reading.arrays = {}


def _role(name: str, array: Array, hints: Hints) -> str | None:
    """images, labels (by name), names, or None for an array that may be labels or another column."""
    for hint in ("images", "labels"):
        if (wanted := getattr(hints, hint)) and _is_called(name, wanted):
            return hint
    said = names.role_in(name)
    is_text = array.dtype.kind in "SU"
    if (
        is_text
        and {"names", "classes"}.intersection(names.words(posixpath.basename(name)))
        and said == "labels"
    ):
        return "names" if len(np.unique(array)) == array.size else "labels"
    is_list = is_text or array.ndim == 1 or (array.ndim == 2 and array.shape[1] == 1)
    if said == "labels" and np.squeeze(array).ndim > 2 and names.role_in(posixpath.basename(name)):
        raise SourceError(
            f"{name} is named as labels but holds images ({dimensions(array.shape)}). Check the files."
        )
    if said == "images" and array.ndim == 1 and not names.own_words(posixpath.basename(name)):
        raise SourceError(f"{name} is named as images but holds {len(array):,} labels. Give the images file.")
    if said == "labels" and array.ndim <= 2:
        return None if hints.labels else "labels"
    if hints.images or is_list:
        return None
    is_wide = array.shape[1] >= _NARROWEST_FLAT_IMAGE and len(array) > 1 and not is_one_hot(array)
    return "images" if said == "images" or array.ndim > 2 or is_wide else None


def _part(
    name: str, mates: list[str], arrays: dict[str, Array], roles: dict[str, str | None]
) -> tuple[Part, list[str]]:
    images = arrays[name]
    named = [other for other in mates if roles[other] == "labels"]
    unnamed = [other for other in mates if roles[other] is None and _aligned(images, arrays[other])]
    candidates = [other for other in named if _aligned(images, arrays[other])] or named or unnamed
    if not candidates and len(lone := [other for other in mates if roles[other] is None]) == 1:
        candidates = [
            other for other in lone if posixpath.dirname(other) != posixpath.dirname(name) or "/" not in name
        ]
    if not candidates:
        return Part(name, images), []
    # QMNIST has the same labels twice: alone, and as the first of several columns.
    candidates.sort(key=lambda other: -arrays[other].size)
    first = [arrays[other].reshape(len(arrays[other]), -1)[:, 0] for other in candidates]
    if not all(np.array_equal(first[0], column) for column in first[1:]):
        raise _choice(f"Several arrays could be the labels of {name}", "labels", candidates)
    aligned = _aligned(images, arrays[candidates[0]])
    if aligned is None:
        raise SourceError(
            f"The counts differ: {name} has {len(images):,} images but {candidates[0]} has "
            f"{len(arrays[candidates[0]]):,} labels. Check that the files belong together."
        )
    extras = [
        other for other in mates if other not in candidates and arrays[other].shape == (len(aligned[0]),)
    ]
    columns = {
        "_".join(names.own_words(posixpath.basename(other))) or "extra": arrays[other] for other in extras
    }
    split = names.split_in(name) or names.split_in(candidates[0])
    return Part(name, *aligned, columns, split), [*candidates, *extras]


def _aligned(images: Array, labels: Array) -> tuple[Array, Array] | None:
    """Both with samples first, if their counts agree. MATLAB keeps samples on the last axis."""
    may_be_last = (
        images.ndim == 2 or images.shape[0] == images.shape[1] != images.shape[-1] or np.isfortran(images)
    )
    for turned in (images, np.moveaxis(images, -1, 0))[: 1 + may_be_last]:
        for listed in (labels, labels.T):
            if len(turned) == len(listed) and listed.ndim <= 2:
                return turned, listed
    return None


def _refuse_rivals(images: list[str], file_names: set[str]) -> None:
    """Two image arrays for one split in one container are alternatives, not shards."""
    together = defaultdict(list)
    for name in images:
        holder = next(
            (parent for parent in _parents(name) if parent in file_names or parent.endswith(".npz")), name
        )
        together[holder, names.split_in(name)].append(name)
    for rivals in together.values():
        if len(rivals) > 1:
            raise _choice("Several arrays could be the images", "images", rivals)


def _parents(name: str) -> list[str]:
    return [name[:end] for end, character in enumerate(name) if character == "/"]


def _numbers(name: str) -> list[str]:
    return [word for word in names.own_words(name.removesuffix("/arr_0")) if word.isdigit()]


def _is_called(name: str, wanted: str) -> bool:
    """Whether an array has this name, in whichever split."""

    def plain(text: str) -> list[str]:
        return [word for word in names.words(posixpath.basename(text)) if not names.split_in(word)]

    return name == wanted or plain(name) == plain(wanted)


def _choice(problem: str, hint: str, options: list[str]) -> HintNeeded:
    choices = list(dict.fromkeys(map(posixpath.basename, options)))
    return HintNeeded(
        f"{problem}. Choose with the hint {hint} (--{hint}): {listing(choices, 20)}.", hint, choices
    )
