"""Images that show nothing, and images that look like no other."""

import numpy as np

from mnistlab import cache
from mnistlab.images import Array
from mnistlab.quality.features import Features

OUTLIER_SCORE = 4.5
"""Images that score above this are listed as outliers."""

_FEWEST_IMAGES = 20
_TONE_WEIGHT = 0.7
"""Bold strokes and checked shirts are unusual in tone without being out of place."""

_FAINT = 0.03
"""A blank image has at most this share of the contrast of the dataset's stronger images."""


def blanks(features: Features) -> Array:
    """A mask of the samples that are all one shade, or nearly."""

    def measure(shelf: cache.Shelf) -> None:
        contrast = np.concatenate(list(features.dataset.images.scan(_contrast, "Looking for blank images")))
        shelf.append("blank", contrast <= _FAINT * np.quantile(contrast, 0.9, method="lower"))

    return features.remembered("blank", measure).arrays["blank"]


def outlier_scores(features: Features) -> Array:
    """For each sample, how many deviations from usual its remoteness, brightness or graininess is."""
    scores = np.zeros(len(features) + 1, np.float32)  # The last is for samples that were not studied.
    if len(features) >= _FEWEST_IMAGES:
        remoteness = np.hypot(features.graph[1][:, -1], features.unexplained)
        brightness, grain = features.tone.T
        tones = np.max([_deviations(measure) for measure in (brightness, -brightness, grain)], 0)
        scores[:-1] = np.maximum(_deviations(remoteness), _TONE_WEIGHT * tones)
    return scores[features.numbers]


def _deviations(values: Array) -> Array:
    """A deviation is judged from the upper side alone, since these measures are lopsided."""
    low, middle, high = np.quantile(values, [0.25, 0.5, 0.92])
    return (values - middle) / max((high - middle) / 1.4, middle - low, 0.02 * abs(middle), 0.005)


def _contrast(images: Array) -> Array:
    """The widest range of values within one channel of each image."""
    channels = [images] if images.ndim == 3 else np.moveaxis(images, 3, 0)
    ranges = []
    for channel in channels:
        flat = channel.reshape(len(images), -1)
        with np.errstate(invalid="ignore", over="ignore"):
            ranges.append(np.fmax.reduce(flat, 1).astype(float) - np.fmin.reduce(flat, 1))
    return np.nan_to_num(np.max(ranges, 0))
