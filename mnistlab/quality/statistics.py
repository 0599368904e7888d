"""Class balance in words, and pixel statistics that stream."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from mnistlab import cache, parallel
from mnistlab.dataset import Dataset, ValueRange
from mnistlab.errors import require
from mnistlab.images import Array, chunk_length
from mnistlab.wording import counted, listing

_BALANCED, _UNEVEN = 1.5, 3
_BINS = 64


def counts_by_split(dataset: Dataset) -> dict[str, dict[int, int]]:
    """{split: {label: count}} for the splits that have labels."""
    return {split: counts for split in dataset.splits if (counts := dataset[split].class_counts)}


def balance(counts: Mapping[str, Mapping[int, int]], names: Mapping[int, str]) -> tuple[bool, list[str]]:
    """Whether all is well, and plain sentences on imbalance and on classes missing from a split."""
    labels = sorted(set().union(*counts.values()))
    if len(labels) < 2:
        return True, ["There is only one class." if labels else "There are no labels."]
    totals = {label: sum(split.get(label, 0) for split in counts.values()) for label in labels}
    most, least = max(labels, key=totals.__getitem__), min(labels, key=totals.__getitem__)
    ratio = totals[most] / totals[least]
    word = "balanced" if ratio <= _BALANCED else "uneven" if ratio <= _UNEVEN else "imbalanced"
    detail = (
        f"the largest ({names[most]}, {counted(totals[most], 'image')}) is {ratio:,.1f} times "
        f"the smallest ({names[least]}, {totals[least]:,})"
    )
    sentences = [
        f"The classes are {word}: {detail if ratio > 1 else 'each has ' + counted(totals[most], 'image')}."
    ]
    for split, present in counts.items():
        if missing := [names[label] for label in labels if label not in present]:
            sentences.append(f"Missing from {split}: {listing(missing)}.")
    return ratio <= _BALANCED and len(sentences) == 1, sentences


class PixelStatistics(NamedTuple):
    means: Array
    """An image for each class asked for, or one for all if there are no labels."""
    deviations: Array
    values: Array
    """The middle of each bin of the histogram."""
    counts: Array
    """Over all images. Values outside the range count towards its ends; NaN is left out."""


def pixel_statistics(dataset: Dataset, classes: Sequence[int] = ()) -> PixelStatistics:
    """Computed in one pass, and cached."""
    require(dataset, Dataset, "pixel_statistics")
    low, high = dataset.value_range
    is_bytes = dataset.images.dtype == np.uint8 and 0 <= low < high <= 255
    values = np.arange(int(high) + 1) if is_bytes else low + (np.arange(_BINS) + 0.5) * (high - low) / _BINS

    def build(shelf: cache.Shelf) -> None:
        groups = np.zeros(len(dataset), np.int16)
        if classes and dataset.labels is not None:
            groups -= 1
            for index, label in enumerate(classes):
                groups[np.ma.filled(dataset.labels == label, False)] = index
        moments = np.zeros((3, max(len(classes), 1), *dataset.image_shape))
        counts = np.zeros(len(values), np.int64)
        measure = partial(_measure, dataset.value_range, len(values), is_bytes)
        for found, histogram in dataset.images.scan(measure, "Measuring pixels", groups):
            counts += histogram
            for group, sums in found.items():
                moments[:, group] += sums
        means, squares = moments[1:] / np.maximum(moments[0], 1)
        shelf.append("means", means + (0 if is_bytes else low))
        shelf.append("deviations", np.sqrt(np.maximum(squares - means**2, 0)))
        shelf.append("counts", counts)

    arrays = cache.entry(["pixel statistics", dataset.fingerprint, low, high, list(classes)], build).arrays
    return PixelStatistics(arrays["means"], arrays["deviations"], values, arrays["counts"])


def brightness(dataset: Dataset) -> Array:
    """The mean of each image."""
    means = dataset.images.scan(
        lambda chunk: chunk.reshape(len(chunk), -1).mean(1, np.float32), "Measuring brightness"
    )
    return np.concatenate([np.empty(0, np.float32), *means])


def _measure(
    span: ValueRange, bins: int, is_bytes: bool, images: Array, groups: Array
) -> tuple[dict[int, Array], Array]:
    """For each group the count, sum and sum of squares of every pixel; and the histogram."""
    found = {}
    for group in np.unique(groups[groups >= 0]).tolist():
        part = images[groups == group]
        if is_bytes:
            wide = np.uint32 if len(part) < 2**16 else np.uint64
            sums = [len(part), part.sum(0, wide), np.square(part, dtype=np.uint16).sum(0, wide)]
        else:
            part, counts = np.subtract(part, span[0], dtype=np.float64), len(part)
            if not (known := np.isfinite(part)).all():
                part[~known], counts = 0, known.sum(0)
            sums = [counts, part.sum(0), np.einsum("i...,i...->...", part, part)]
        found[group] = np.array(np.broadcast_arrays(*sums), np.float64)
    from PIL import Image  # It counts bytes several times faster than np.bincount.

    flat = images.reshape(len(images), -1)
    histogram = np.array(Image.fromarray(flat if is_bytes else _binned(flat, span)).histogram())
    return found, np.add.reduceat(histogram, np.arange(bins)) if is_bytes else histogram[:bins]


def _binned(values: Array, span: ValueRange) -> Array:
    """Each value's bin as a byte. NaN gets one beyond the last."""
    bins = np.empty(values.shape, np.uint8)
    for chunk in parallel.spans(len(values), chunk_length(values.shape[1:])):
        with np.errstate(over="ignore"):
            places = np.subtract(values[chunk], span[0], dtype=np.float64)
            places *= _BINS / (span[1] - span[0])
        np.fmin(places.clip(0, _BINS - 1, out=places), _BINS, out=bins[chunk], casting="unsafe")
    return bins
