"""Each distinct image of a dataset as short vectors, kept in the cache."""

from collections.abc import Callable
from functools import cached_property
from itertools import chain

import numpy as np

from mnistlab import cache, parallel, progress
from mnistlab.dataset import Dataset, ValueRange
from mnistlab.errors import SettingError, require
from mnistlab.images import Array, Images, Rows, chunk_length
from mnistlab.prepare.linking import equal_pairs
from mnistlab.quality import descriptors
from mnistlab.quality.linear import draw, principal_axes, serial_blas
from mnistlab.quality.neighbours import nearest

MOST_IMAGES = 1_000_000
"""Beyond this many distinct images, a seeded sample of them is studied."""

NEIGHBOURS = 12
_DIMENSIONS = 160
_NEIGHBOUR_DIMENSIONS = 48
_FITTED_ON = 3000
_CHUNKS_PER_TASK = 4


def check_arguments(function: str, ds: Dataset, seed: int) -> None:
    """Refuse what neither an audit nor a map can work on."""
    require(ds, Dataset, function)
    if not len(ds):
        raise SettingError("This selection has no images. Choose at least one.")
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise SettingError(f"seed must be a whole number from 0, not {seed!r}.")


class Features:
    """The images that are studied closely, numbered from 0. Identical images share a number."""

    def __init__(self, ds: Dataset, seed: int) -> None:
        self.dataset, self.seed = ds, seed
        self._arrays = self.remembered("features", self._describe).arrays
        self.positions: Rows = self._arrays["positions"]
        """Where in the dataset each studied image first occurs."""
        self.original: Rows = self._arrays["original"]
        """For each sample, the first position that holds the same image."""
        self.appearance = self._arrays["appearance"]
        self.unexplained = self._arrays["unexplained"]
        """The length of the part of each image's appearance that the search for neighbours leaves out."""
        self.tone = self._arrays["tone"]
        self.signature = self._arrays["signature"]
        self.images = ds.images.select(self.positions)

    def __len__(self) -> int:
        return len(self.positions)

    @cached_property
    def numbers(self) -> Array:
        """For each sample, the number of its image, or -1 if it is outside the sample."""
        numbers = np.full(len(self.original), -1, np.int32)
        numbers[self.positions] = np.arange(len(self))
        return numbers[self.original]

    @cached_property
    def split_order(self) -> list[str]:
        """The splits from the most expendable to the one that must stay as it is."""
        usual = {"train": 0, "validation": 2, "test": 3}
        return sorted(self.dataset.splits, key=lambda name: usual.get(name, 1))

    @cached_property
    def split_ranks(self) -> Array:
        """For each sample, its split's place in `split_order`."""
        ranks = np.zeros(len(self.dataset), np.int16)
        for rank, name in enumerate(self.split_order):
            ranks[self.dataset.in_split(name)] = rank
        return ranks

    @cached_property
    def graph(self) -> tuple[Array, Array]:
        """The numbers of the images that look most like each, and the distances to them."""

        def search(shelf: cache.Shelf) -> None:
            found = nearest(self.appearance[:, :_NEIGHBOUR_DIMENSIONS], NEIGHBOURS, self.seed)
            shelf.append("numbers", found[0])
            shelf.append("distances", found[1])

        arrays = self.remembered("neighbours", search).arrays
        return arrays["numbers"], arrays["distances"]

    def most_like(self, position: int, count: int) -> Rows:
        """The positions of the samples that look most like one, which need not be among those studied."""
        looks = _looks(self.dataset.images[[position]], self.dataset.value_range)[0]
        vector = (looks - self._arrays["mean"]) @ self._arrays["axes"]
        gaps = np.append(self._lengths - 2 * (self.appearance @ vector), np.float32(np.inf))[self.numbers]
        gaps[self.original == self.original[position]] = -np.inf
        gaps[position] = np.inf
        count = max(0, min(count, len(gaps) - 1))
        found = np.flatnonzero(gaps <= np.partition(gaps, count)[count])
        found = found[np.argsort(gaps[found], kind="stable")[:count]]
        return found[gaps[found] < np.inf]

    @cached_property
    def _lengths(self) -> Array:
        return np.vecdot(self.appearance, self.appearance)

    def remembered(self, name: str, build: Callable[[cache.Shelf], object]) -> cache.Entry:
        """A result that depends only on the dataset and the seed."""

        def serially(shelf: cache.Shelf) -> object:
            with serial_blas():
                return build(shelf)

        ds = self.dataset
        return cache.entry(["audit", name, ds.fingerprint, ds.value_range, self.seed, MOST_IMAGES], serially)

    def _describe(self, shelf: cache.Shelf) -> None:
        ds, limits = self.dataset, self.dataset.value_range
        original = np.arange(len(ds))
        firsts, repeats = equal_pairs(ds.hashes)
        original[repeats] = firsts
        distinct = np.flatnonzero(original == np.arange(len(ds)))
        positions = distinct[draw(len(distinct), MOST_IMAGES, self.seed)]
        shelf.append("original", original)
        shelf.append("positions", positions)

        images = ds.images.select(positions)
        images.check_reachable()
        length = chunk_length(ds.image_shape)
        fitted = images.select(draw(len(images), _FITTED_ON, self.seed))
        spans = parallel.spans(len(fitted), length)
        examples = np.concatenate(list(parallel.threaded(lambda span: _looks(fitted[span], limits), spans)))
        mean, axes = examples.mean(0), principal_axes(examples, _DIMENSIONS)
        shelf.append("mean", mean)
        shelf.append("axes", axes)

        def describe(chunk: Array) -> dict[str, Array]:
            pictures = descriptors.planes(chunk, limits, descriptors.WORKING_SIDE)
            looks = descriptors.appearance(pictures) - mean
            appearance = looks @ axes
            main = appearance[:, :_NEIGHBOUR_DIMENSIONS]
            return {
                "appearance": appearance,
                "unexplained": np.sqrt(np.abs(np.vecdot(looks, looks) - np.vecdot(main, main))),
                "signature": descriptors.signature(pictures),
                "tone": descriptors.tone(pictures),
            }

        def describe_all(part: Images) -> list[dict[str, Array]]:
            return [describe(part[span]) for span in parallel.spans(len(part), length)]

        parts = [images.select(span) for span in parallel.spans(len(images), _CHUNKS_PER_TASK * length)]
        with progress.step("Describing images", len(images)):
            for described in chain.from_iterable(parallel.distributed(describe_all, parts)):
                for name, values in described.items():
                    shelf.append(name, values)
                progress.advance(len(described["tone"]))


def _looks(images: Array, value_range: ValueRange) -> Array:
    return descriptors.appearance(descriptors.planes(images, value_range, descriptors.WORKING_SIDE))
