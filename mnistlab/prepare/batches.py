"""Batches for a training loop."""

from collections.abc import Iterator

from mnistlab import parallel
from mnistlab.images import Array, chunk_length
from mnistlab.prepare.dealing import order_of, random_keys
from mnistlab.samples import Samples

Batch = tuple[Array, Array | None]

_SHUFFLE = 100
"""Keeps the order of batches apart from the random streams of the splits."""


def oriented(x: Array, y: Array | None, layout: str) -> Batch:
    """With samples last, the arrays are the transposes, and so column-major."""
    return (x.T, None if y is None else y.T) if layout == "samples_last" else (x, y)


class Batches:
    """Iterate over it once for each epoch. The next batches are prepared on threads meanwhile."""

    def __init__(
        self,
        samples: Samples,
        size: int,
        drop_last: bool,
        layout: str,
        order: tuple[int, Iterator[int]] | None,
    ) -> None:
        self._samples, self._size, self._layout, self._order = samples, size, layout, order
        self._count = len(samples) - (len(samples) % self._size if drop_last else 0)

    def __len__(self) -> int:
        return -(-self._count // self._size)

    def __iter__(self) -> Iterator[Batch]:
        samples = self._samples
        if self._order:
            seed, epochs = self._order
            samples = samples[order_of(random_keys(len(samples), seed, _SHUFFLE, next(epochs)))]
        batches_at_once = max(1, 4 * chunk_length(samples.shape[1:]) // self._size)
        for part, x in samples[: self._count].stream(batches_at_once * self._size, Samples.x):
            y = part.y()
            for span in parallel.spans(len(part), self._size):
                yield oriented(x[span], None if y is None else y[span], self._layout)
