"""Pairs of different images that may be copies, and how alike each pair is."""

import numpy as np

from mnistlab import cache
from mnistlab.images import Array, chunk_length
from mnistlab.quality.descriptors import planes
from mnistlab.quality.features import Features
from mnistlab.quality.linear import in_chunks
from mnistlab.quality.neighbours import nearest

MIN_CLOSENESS = 0.95
DEFAULT_CLOSENESS = 0.99
MAX_CLOSENESS = 1.0
"""At this closeness only identical images are copies."""


def similar_pairs(features: Features) -> tuple[Array, Array]:
    """Pairs of image numbers at least MIN_CLOSENESS alike, most alike first, and their similarities."""

    def compare(shelf: cache.Shelf) -> None:
        numbers, distances = nearest(features.signature, 3, features.seed)
        first, rank = np.nonzero(distances**2 / 2 < 0.01)
        pairs = np.unique(np.sort(np.stack([first, numbers[first, rank]], 1)), axis=0)

        def correlate(span: slice) -> Array:
            a, b = (planes(features.images[side], features.dataset.value_range, 64) for side in pairs[span].T)
            a, b = (x.reshape(len(x), -1) - x.mean((1, 2, 3))[:, None] for x in (a, b))
            return np.vecdot(a, b) / np.sqrt(np.vecdot(a, a) * np.vecdot(b, b) + 1e-12)

        size = chunk_length(features.images.shape[1:])
        scores = np.concatenate(
            [np.empty(0, np.float32), *in_chunks(correlate, len(pairs), size, "Comparing")]
        )
        order = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores >= MIN_CLOSENESS)]
        shelf.append("pairs", pairs[order])
        shelf.append("similarity", np.minimum(scores[order], 0.9999))

    arrays = features.remembered("pairs", compare).arrays
    return arrays["pairs"], arrays["similarity"]
