"""Pickles, such as mnist.pkl.gz and CIFAR's batches: the arrays in them, named by key or by position."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from mnistlab import cache
from mnistlab.dataset import SPLIT_ORDER
from mnistlab.formats.file import File
from mnistlab.formats.hints import Hints
from mnistlab.formats.reading import NARROWEST_ROW, Reading, is_one_hot
from mnistlab.formats.shelving import shelve_array
from mnistlab.formats.unpickling import PickledArray, unpickled
from mnistlab.images import Array

_MOST_MEMBERS = 6
"""A longer list holds samples; a shorter one may hold the images and labels of up to three splits."""
_MOST_ENTRIES = 1000
_DEEPEST = 8
_SPLITS = {1: [""], 2: ["train", "test"], 3: list(SPLIT_ORDER)}

Named = Iterator[tuple[str, Array]]


def read(files: list[File], hints: Hints) -> Reading:
    reading = Reading()
    for file in files:
        if file.basename.endswith(".txt"):  # The class names of CIFAR's binary version.
            continue
        arrays = cache.entry(["pickle", file.identity], partial(_store, file)).arrays
        reading.arrays |= {f"{file.name}/{name}": array for name, array in arrays.items()}
        if "data" in arrays and "filenames" in arrays and arrays["data"].shape[1:] == (3072,):
            reading.understood |= {"shape": (32, 32, 3), "channels": "first"}  # CIFAR
    return reading


def _store(file: File, shelf: cache.Shelf) -> None:
    for name, array in dict(_Contents(file).arrays(unpickled(file), 0)).items():
        if array.size and array.ndim:
            shelve_array(shelf, name or "data", array)


class _Contents:
    """Walks what was unpickled, within limits: a pickle can refer to one thing many times, or to itself."""

    def __init__(self, file: File) -> None:
        self._file = file
        self._entries = self._bytes = 0

    def arrays(self, value: Any, depth: int) -> Named:
        self._entries += 1
        if depth > _DEEPEST or self._entries > _MOST_ENTRIES:
            raise self._file.error("holds too many nested objects to be a dataset. Save its arrays as NPZ.")
        value = _unwrapped(value)
        if isinstance(value, np.ndarray):
            yield "", self._counted(value)
        elif isinstance(value, dict):
            for key, item in value.items():
                title = key.decode("latin-1") if isinstance(key, bytes) else str(key)
                yield from (
                    (f"{title}/{name}".rstrip("/"), array) for name, array in self.arrays(item, depth + 1)
                )
        elif isinstance(value, list | tuple) and value:
            if len(value) <= _MOST_MEMBERS and not np.isscalar(value[0]):
                yield from _by_position(
                    [array for item in value for _, array in self.arrays(item, depth + 1)]
                )
            elif all(isinstance(item, list | tuple) and len(item) == 2 for item in value) and not np.isscalar(
                value[0][0]
            ):
                yield from self._stacked("images", [image for image, _ in value])
                yield from self._stacked("labels", [label for _, label in value])
            else:
                yield from self._stacked("", value)

    def _stacked(self, name: str, items: Any) -> Named:
        items = list(map(_unwrapped, items))
        inner, count = items, 1
        for _ in range(_DEEPEST):
            if isinstance(inner, list | tuple) and inner:
                inner, count = inner[0], count * len(inner)
        self._file.check_expansion(self._bytes + count * getattr(inner, "nbytes", 8))
        try:
            array = np.array(items)
        except ValueError:
            raise self._file.error("holds a list of images of different sizes. Make them one size.") from None
        if array.dtype.kind in "biufSU":
            # Samples saved as column vectors, as in Nielsen's book.
            yield name, self._counted(array[..., 0] if array.shape[2:] == (1,) else array)

    def _counted(self, array: Array) -> Array:
        self._bytes += array.nbytes
        self._file.check_expansion(self._bytes)
        return array


def _unwrapped(value: Any) -> Any:
    return getattr(value, "values", None) if isinstance(value, PickledArray) else value


def _by_position(arrays: list[Array]) -> Named:
    """Images are matched with labels in order, whether as (x, y), ((x, y), (x, y)) or (x, x, y, y)."""

    def is_images(array: Array) -> bool:
        return array.ndim > 2 or (
            array.ndim == 2 and array.shape[1] >= NARROWEST_ROW and not is_one_hot(array)
        )

    images, labels = list(filter(is_images, arrays)), [array for array in arrays if not is_images(array)]
    if len(images) in _SPLITS and len(labels) <= len(images):
        for role, found in (("images", images), ("labels", labels)):
            for split, array in zip(_SPLITS[len(images)], found, strict=False):
                yield f"{split}_{role}".lstrip("_"), array
    else:
        yield from ((f"item_{index}", array) for index, array in enumerate(arrays))
