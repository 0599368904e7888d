"""Kernel ridge regression that scores each image as if it had been left out of training."""

import numpy as np

from mnistlab import parallel
from mnistlab.images import Array, Rows
from mnistlab.quality.linear import draw, in_chunks, squared_distances

CHUNK = 2048

_LANDMARKS = (1000, 1600)
_SHARPNESS = 1.5
_RIDGE = 0.5


class Classifier:
    """An image's inputs are its likeness to each of some random landmark images.

    `classes` has a class index for each of `numbers`, which may name an image more than once. Such an
    image is taught the mean of its labels, and leaving it out leaves them all out.
    """

    def __init__(self, vectors: Array, numbers: Array, classes: Array, width: int, seed: int) -> None:
        from scipy.linalg import cholesky, lapack
        from scipy.sparse import csr_array

        self._vectors = vectors
        votes = np.bincount(numbers, minlength=len(vectors))
        self._taught = votes > 0
        shares = (1 / votes[numbers]).astype(np.float32)
        self._targets = csr_array((shares, (numbers, classes)), (len(vectors), width))

        landmarks = vectors[draw(len(vectors), np.clip(len(vectors) // 5, *_LANDMARKS), seed)]
        # Halfway to whitening: fine detail counts for more, without drowning the overall shape.
        spread = landmarks.std(0)
        weights = 1 / np.sqrt(spread + 0.01 * spread.max() + 1e-9)
        self._weights = weights * np.sqrt(_SHARPNESS / (2 * np.sum((spread * weights) ** 2) + 1e-9))
        self._landmarks = landmarks * self._weights
        among = np.exp(-squared_distances(self._landmarks, self._landmarks))
        self._usual = among.mean(0)

        taught = np.flatnonzero(self._taught)

        def sums(span: slice) -> tuple[Array, Array]:
            inputs = self._inputs(taught[span])
            return inputs.T @ inputs, self._targets[taught[span]].T @ inputs

        gram = np.pad(_RIDGE * among.astype(float), (0, 1))
        moments = np.zeros((width, len(gram)))
        for square, moment in in_chunks(sums, len(taught), CHUNK, "Learning the classes"):
            gram += square
            moments += moment
        # The floor outweighs float32 rounding, which would otherwise break the factoring on alike images.
        gram[np.diag_indices_from(gram)] += 1e-3 + 1e-6 * np.trace(gram[:-1, :-1])
        root = lapack.dtrtri(cholesky(gram, check_finite=False))[0]
        self._root = root.astype(np.float32)
        self._coefficients = (root @ (moments @ root).T).astype(np.float32)

    def scores(self, numbers: Rows) -> Array:
        """A score of about 0..1 for each class, which owes nothing to the image's own label."""
        inputs = self._inputs(numbers)
        leverage = np.zeros(len(numbers), np.float32)
        for block in parallel.spans(len(self._root), 256):  # In blocks, to skip the triangle of zeros.
            part = inputs[:, : block.stop] @ self._root[: block.stop, block]
            leverage += np.vecdot(part, part)
        leverage = (leverage * self._taught[numbers])[:, None]
        own = leverage * self._targets[numbers].toarray()
        return (inputs @ self._coefficients - own) / np.maximum(1 - leverage, 1e-4)

    def _inputs(self, numbers: Rows) -> Array:
        """Centred likenesses to the landmarks, then a constant."""
        likeness = squared_distances(self._vectors[numbers] * self._weights, self._landmarks)
        np.exp(np.negative(likeness, out=likeness), out=likeness)
        inputs = np.ones((len(numbers), len(self._landmarks) + 1), np.float32)
        np.subtract(likeness, self._usual, out=inputs[:, :-1])
        return inputs
