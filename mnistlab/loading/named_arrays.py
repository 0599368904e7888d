"""One array of a container, and what its name and shape say about it."""

import posixpath
from dataclasses import dataclass

import numpy as np

from mnistlab.errors import SourceError
from mnistlab.formats import names
from mnistlab.formats.hints import Hints
from mnistlab.formats.reading import NARROWEST_ROW, fills_an_image, is_one_hot
from mnistlab.images import Array
from mnistlab.wording import dimensions


@dataclass(eq=False)
class Named:
    name: str
    values: Array
    holder: str
    """The file that it came from."""
    role: str | None = None
    """images, labels, or None for an array that may be labels or another column."""

    @property
    def title(self) -> str:
        return posixpath.basename(self.name)

    @property
    def split(self) -> str | None:
        return names.split_in(self.name)

    @property
    def is_distinct(self) -> bool:
        return len(np.unique(self.values)) == self.values.size

    @property
    def may_name_classes(self) -> bool:
        return self.values.dtype.kind in "SU" and names.role_in(self.title) == "labels" and self.is_distinct


def holder_of(name: str, file_names: set[str]) -> str:
    parents = (name[:end] for end, character in enumerate(name) if character == "/")
    return next((parent for parent in parents if parent in file_names or parent.endswith(".npz")), name)


def role_of(one: Named, hints: Hints) -> str | None:
    for hint in ("images", "labels"):
        if (wanted := getattr(hints, hint)) and is_called(one.name, wanted):
            return hint
    values, said = one.values, names.role_in(one.title)
    is_text = values.dtype.kind in "SU"
    if said == "labels" and np.squeeze(values).ndim > 2:
        raise SourceError(
            f"{one.name} is named as labels but holds images ({dimensions(values.shape)}). Check the files."
        )
    if said == "images" and values.ndim == 1 and not is_text and not names.own_words(one.title):
        raise SourceError(
            f"{one.name} is named as images but holds {len(values):,} labels. Give the images file."
        )
    if said != "labels" and not is_text and values.ndim > 1:
        is_wide = min(values.shape) > 1 and values.shape[1] >= NARROWEST_ROW
        is_encoded = is_wide and (is_one_hot(values) or is_one_hot(values.T))
        is_hinted = hints.shape is not None and fills_an_image(values.shape[1], hints.shape)
        if values.ndim > 2 or (said and values.shape[1] > 1) or is_hinted or (is_wide and not is_encoded):
            return None if hints.images else "images"
    # 'arr_0' says nothing, so its file's name counts; 'ids' speaks for itself.
    if all(map(str.isdigit, names.own_words(one.title))):
        said = names.role_in(one.name)
    return "labels" if said == "labels" and not hints.labels else None


def is_called(name: str, wanted: str) -> bool:
    """Whether an array has this name, in whichever split."""

    def plain(text: str) -> list[str]:
        return [word for word in names.words(posixpath.basename(text)) if not names.split_in(word)]

    return f"/{name}".endswith(f"/{wanted}") or ("/" not in wanted and plain(name) == plain(wanted))


def aligned(images: Array, labels: Array) -> tuple[Array, Array] | None:
    """Both with samples first, if their counts agree. MATLAB keeps samples on the last axis."""
    may_be_last = images.ndim == 2 or images.shape[0] == images.shape[1] or not images.flags.c_contiguous
    for turned in (images, np.moveaxis(images, -1, 0))[: 1 + may_be_last]:
        for listed in (labels, labels.T):
            if len(turned) == len(listed) and listed.ndim <= 2:
                return turned, listed
    return None


def samples_first(images: Array, hints: Hints) -> Array:
    """Without labels to count by, samples are last if the shape says so and the storage or a hint agrees."""
    if images.ndim == 2:
        is_last = fills_an_image(len(images), hints.shape) and not fills_an_image(
            images.shape[1], hints.shape
        )
    else:
        is_last = images.shape[-1] > max(images.shape[:-1])
    is_plausible = not images.flags.c_contiguous or (images.ndim == 2 and hints.shape)
    return np.moveaxis(images, -1, 0) if is_last and is_plausible else images
