"""`from_arrays`: arrays, tensors and frames in memory become a Dataset."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mnistlab import parallel
from mnistlab.dataset import Dataset, Info
from mnistlab.errors import SettingError, SourceError
from mnistlab.formats import names
from mnistlab.formats.hints import Hints
from mnistlab.formats.reading import Part, Reading
from mnistlab.formats.tables.column_names import label_columns
from mnistlab.images import Array
from mnistlab.loading.assemble import assemble
from mnistlab.loading.labels import number_labels

_COPIED_AT_ONCE = 2**23


def from_arrays(
    images: Any,
    labels: Any = None,
    class_names: Mapping[int, str] | Sequence[str] | None = None,
    *,
    name: str = "arrays",
    **hints: Any,
) -> Dataset:
    """A Dataset over a copy of arrays, tensors or frames. Takes the hints of `load`.

    For several splits, give `images` and `labels` as dicts by split name. A list of `class_names` is
    indexed by label. A frame's labels may be one of its columns.
    """
    settled = Hints.of(hints)
    if not isinstance(images, Mapping):
        images, labels = {"train": images}, {"train": labels}
    labels = {} if labels is None else labels
    if not isinstance(labels, Mapping) or not labels.keys() <= images.keys():
        raise SettingError("The images are given by split, so give the labels as a dict of the same splits.")
    reading = Reading(
        [_part(name, str(split), images[split], labels.get(split), settled) for split in images]
    )
    number_labels(reading)
    if class_names is not None:
        _name_classes(reading, class_names)
    return assemble(reading, settled, Info(name=name))


def _part(name: str, split: str, images: Any, labels: Any, hints: Hints) -> Part:
    if hasattr(images, "columns"):
        titles = {str(title): title for title in images.columns}
        wanted = labels if isinstance(labels, str) else hints.label_column
        if found := ([wanted] if wanted in titles else label_columns(list(titles))):
            columns = [titles[title] for title in found]
            labels = images[columns] if labels is None or isinstance(labels, str) else labels
            images = images.drop(columns=columns)
    if np.ma.is_masked(labels):
        raise SourceError(
            "Some of the labels are masked. Give the unlabelled images as a split of their own."
        )
    pixels = _copied(images)
    if pixels.dtype == object:  # As from a frame with nullable columns.
        pixels = _copied(pixels.tolist())
    usual = names.split_in(split) if len(names.words(split)) == 1 else None
    return Part(name, pixels, None if labels is None else _copied(labels), split=usual or split)


def _copied(values: Any) -> Array:
    try:
        if hasattr(values, "detach"):  # A torch tensor, which may be on a GPU or carry gradients.
            values = values.detach().cpu()
            values = (values.float() if "bfloat" in str(values.dtype) else values).numpy()
        elif hasattr(values, "toarray"):
            values = values.toarray()
        given = np.atleast_1d(np.asarray(values))
    except (ValueError, TypeError, RuntimeError) as error:
        raise SourceError(f"The values do not form one array ({error}). Give images of one size.") from None
    copy = np.empty(given.shape, given.dtype)
    spans = parallel.spans(len(given), 1 + _COPIED_AT_ONCE // (given[:1].nbytes or 1))
    parallel.each(lambda span: np.copyto(copy[span], given[span]), spans)
    return copy


def _name_classes(reading: Reading, class_names: Mapping[int, str] | Sequence[str]) -> None:
    try:
        pairs = class_names.items() if isinstance(class_names, Mapping) else enumerate(class_names)
        given = {int(label): str(text) for label, text in pairs}
    except (TypeError, ValueError):
        raise SettingError("class_names must be a list of names, or a dict from label to name.") from None
    labelled = [(part, part.labels) for part in reading.parts if part.labels is not None and len(part.labels)]
    label_of = {text: label for label, text in given.items()}
    if reading.class_names and set(reading.class_names.values()) <= label_of.keys():
        # The labels were these very names, so they are numbered as given rather than in sorted order.
        renumbered = np.array([label_of[text] for text in reading.class_names.values()])
        for part, labels in labelled:
            part.labels = renumbered[labels]
    elif labelled and not isinstance(class_names, Mapping):
        lowest, highest = (
            min(labels.min() for _, labels in labelled),
            max(labels.max() for _, labels in labelled),
        )
        if lowest < 0 or highest >= len(given):
            raise SettingError(
                f"class_names has {len(given)} names, for labels from 0, but the labels run from "
                f"{lowest} to {highest}. Give a dict of label to name."
            )
    reading.class_names = given
