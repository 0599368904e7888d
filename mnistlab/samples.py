"""Samples: a run of prepared images and labels. Previews, batches and writers all read through it."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from mnistlab import parallel, progress
from mnistlab.images import Array, Images, Rows, chunk_length

_CHUNKS_PER_PIECE = 8


class Transform(Protocol):
    """Turns stored images into output, each image independently of the others."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    @property
    def only_copies(self) -> bool: ...
    def __call__(self, images: Array, out: Array) -> None: ...


@dataclass(frozen=True, eq=False)
class Samples:
    """One split of a plan, or a part of one. Cheap to slice and to send to another process."""

    split: str
    rows: Rows
    labels: Rows | None
    """The output label of each sample, never one-hot."""
    one_hot_width: int | None
    source: Images
    """The whole source, indexed by row number."""
    transform: Transform

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, key: slice | Rows) -> "Samples":
        return replace(self, rows=self.rows[key], labels=None if self.labels is None else self.labels[key])

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of `x()`."""
        return (len(self), *self.transform.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.transform.dtype

    @property
    def nbytes(self) -> int:
        """The size of `x()` and `y()` together."""
        label_bytes = 0 if self.labels is None else 4 * self.one_hot_width if self.one_hot_width else 8
        return math.prod(self.shape) * self.dtype.itemsize + len(self) * label_bytes

    def x(self) -> Array:
        """The prepared images, as a new array with samples on the first axis."""
        out = np.empty(self.shape, self.dtype)
        length = _CHUNKS_PER_PIECE * min(map(chunk_length, (self.transform.shape, self.source.shape[1:])))

        def fill(piece: slice) -> None:
            if self.transform.only_copies:
                self.source.read_into(self.rows[piece], out[piece].reshape(-1, *self.source.shape[1:]))
            else:
                self.transform(self.source.peek(self.rows[piece]), out[piece])

        parallel.each(fill, parallel.spans(len(self), length))
        return out

    def peek(self) -> Array:
        """Like `x`, but only for reading: unchanged images that lie one after another are not copied."""
        return self.source.peek(self.rows).reshape(self.shape) if self.transform.only_copies else self.x()

    def y(self) -> Array | None:
        """The labels as a new array: int64, or float32 rows when one-hot."""
        if self.labels is None or not self.one_hot_width:
            return None if self.labels is None else self.labels.copy()
        encoded = np.zeros((len(self), self.one_hot_width), np.float32)
        encoded[np.arange(len(self)), self.labels] = 1
        return encoded

    def cut(self, length: int | None = None) -> list["Samples"]:
        """Successive parts of `length` samples; by default, of a few megabytes."""
        widest = max(math.prod(self.transform.shape), self.one_hot_width or 1)
        length = length or _CHUNKS_PER_PIECE * chunk_length([widest])
        return [self[span] for span in parallel.spans(len(self), length)]

    def stream(
        self, length: int | None = None, prepare: "Callable[[Samples], Any]" = peek
    ) -> Iterator[tuple["Samples", Any]]:
        """Each part of `cut` with its images, or what `prepare` makes of it, a little ahead. Advances progress."""
        parts = self.cut(length)
        for part, prepared in zip(parts, parallel.threaded(prepare, parts), strict=True):
            yield part, prepared
            progress.advance(len(part))
