"""Pairs of different images that may be copies, and how alike each pair is.

Similarity is correlation, except that a difference counts for more among images that are alike by nature,
such as thin 1s. Dropping training images changes neither the similarity of any pair nor which test images
another is compared with, so that removing leaks does not turn up new ones.
"""

import math
from collections.abc import Iterator

import numpy as np

from mnistlab import cache
from mnistlab.dataset import Dataset
from mnistlab.images import Array, Rows, chunk_length
from mnistlab.quality.correlation import correlations, standardized
from mnistlab.quality.descriptors import planes
from mnistlab.quality.features import Features
from mnistlab.quality.linear import in_chunks
from mnistlab.quality.neighbours import nearest, smallest

MIN_CLOSENESS = 0.95
DEFAULT_CLOSENESS = 0.985
MAX_CLOSENESS = 1.0
"""At this closeness only identical images are copies."""

FEWEST_PIXELS = 36
"""Smaller images correlate by chance."""

_LONGEST_SIDE = 64
_CANDIDATES = 4
_CANDIDATES_PER_SPLIT = 2
_SIGNATURE_REACH = 0.45
"""How far off the nearest signature may be to be worth comparing; the second half as far, and so on."""
_REFERENCES = 800
_USUAL_GAP = 0.15
"""One minus the correlation of an ordinary image with its closest half percent of the others."""
_MOST_WEIGHT = 6


def is_comparable(ds: Dataset) -> bool:
    """Whether the images are large enough to tell near copies from coincidence."""
    return math.prod(ds.image_shape[:2]) >= FEWEST_PIXELS


def similar_pairs(features: Features) -> tuple[Array, Array]:
    """Pairs of image numbers at least MIN_CLOSENESS alike, most alike first, and their similarities."""
    if not is_comparable(features.dataset):
        return np.empty((0, 2), np.int64), np.empty(0)

    def compare(shelf: cache.Shelf) -> None:
        codes = np.unique(np.concatenate(list(_candidates(features))))
        pairs = np.stack(np.divmod(codes, len(features)), 1)
        similarity = similarities(features, pairs)
        order = np.argsort(-similarity, kind="stable")[: np.count_nonzero(similarity >= MIN_CLOSENESS)]
        shelf.append("pairs", pairs[order])
        shelf.append("similarity", similarity[order])

    arrays = features.remembered("pairs", compare).arrays
    return arrays["pairs"], arrays["similarity"]


def similarities(features: Features, pairs: Rows) -> Array:
    """From 0 to just below 1, for pairs of image numbers."""

    def correlate(span: slice) -> Array:
        return correlations(_pictures(features, pairs[span, 0]), _pictures(features, pairs[span, 1]))

    size = 2 * chunk_length(features.images.shape[1:])  # With less, threads mostly wait for each other.
    gaps = 1 - np.concatenate([np.empty(0), *in_chunks(correlate, len(pairs), size, "Comparing images")])
    close = gaps <= 1 - MIN_CLOSENESS  # Weighing the others could not make copies of them.
    if close.any():
        gaps[close] *= _weights(features, pairs[close])
    return np.clip(1 - gaps, 0, 0.9999)


def _images_by_split(features: Features) -> list[Rows]:
    """Each image under the last split that holds it, in an order that depends on content alone."""
    studied = features.numbers >= 0
    last = np.zeros(len(features), np.int16)
    np.maximum.at(last, features.numbers[studied], features.split_ranks[studied])
    order = np.argsort(features.dataset.hashes[features.positions])
    return [order[last[order] == rank] for rank in np.unique(last)]


def _candidates(features: Features) -> Iterator[Rows]:
    """Pairs with close signatures, each as one number.

    Every later split is searched apart: an image's many copies at home must not hide the one that leaks.
    """
    signatures = features.signature
    earlier = np.empty(0, np.int64)
    for images in _images_by_split(features):
        vectors = signatures[images]
        searches = [(images, nearest(vectors, _CANDIDATES, features.seed))]
        if len(earlier):
            found = nearest(vectors, _CANDIDATES_PER_SPLIT, features.seed, signatures[earlier])
            searches.append((earlier, found))
        for asking, (numbers, distances) in searches:
            which, rank = np.nonzero(distances * np.arange(1, distances.shape[1] + 1) < _SIGNATURE_REACH)
            first, second = asking[which], images[numbers[which, rank]]
            yield np.minimum(first, second) * len(features) + np.maximum(first, second)
        earlier = np.concatenate([earlier, images])


def _weights(features: Features, pairs: Rows) -> Array:
    """How much a difference counts in each pair: more if unrelated images come close to both."""
    images, sides = np.unique(pairs, return_inverse=True)
    references = _images_by_split(features)[-1][:_REFERENCES]
    others = -standardized(_pictures(features, references)).T
    rank = max(1, len(references) // 200)

    def usual_gaps(span: slice) -> Array:
        gaps = standardized(_pictures(features, images[span])) @ others + 1
        gaps[gaps < (1 - DEFAULT_CLOSENESS) / 2] = np.inf  # The image itself, and its own copies.
        return smallest(gaps, rank)[1][:, -1]

    size = chunk_length(features.images.shape[1:])
    usual = np.concatenate(list(in_chunks(usual_gaps, len(images), size, "Weighing differences")))
    return np.clip(_USUAL_GAP / usual[sides].max(1), 1, _MOST_WEIGHT)


def _pictures(features: Features, numbers: Rows) -> Array:
    return planes(features.images[numbers], features.dataset.value_range, _LONGEST_SIDE)
