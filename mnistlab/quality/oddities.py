"""Images that show nothing, and images that look like no other."""

import numpy as np

from mnistlab import cache
from mnistlab.images import Array
from mnistlab.quality.features import Features

OUTLIER_SCORE = 5.0
"""Images that score above this are listed as outliers."""

_FAINT = 0.03
"""A blank image has at most this share of the contrast of the dataset's stronger images."""


def blanks(features: Features) -> Array:
    """A mask of the samples that are all one shade, or nearly."""

    def measure(shelf: cache.Shelf) -> None:
        contrast = np.concatenate(list(features.dataset.images.scan(_contrast, "Looking for blank images")))
        shelf.append("blank", contrast <= _FAINT * np.quantile(contrast, 0.9, method="lower"))

    return features.remembered("blank", measure).arrays["blank"]


def outlier_scores(features: Features) -> Array:
    """For each sample, by how many deviations it is further from its neighbours than is usual."""
    distances = features.graph[1]
    if not distances.size:
        return np.zeros(len(features.numbers), np.float32)
    remoteness = distances.mean(1)
    usual = np.median(remoteness)
    deviation = max(1.4826 * np.median(np.abs(remoteness - usual)), 0.1 * usual, 1e-6)
    return np.append((remoteness - usual) / deviation, np.float32(0))[features.numbers]


def _contrast(images: Array) -> Array:
    """The widest range of values within one channel of each image."""
    channels = [images] if images.ndim == 3 else np.moveaxis(images, 3, 0)
    ranges = []
    for channel in channels:
        flat = channel.reshape(len(images), -1)
        with np.errstate(invalid="ignore", over="ignore"):
            ranges.append(np.fmax.reduce(flat, 1).astype(float) - np.fmin.reduce(flat, 1))
    return np.nan_to_num(np.max(ranges, 0))
