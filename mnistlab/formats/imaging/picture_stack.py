"""Decodes many pictures into one cached array. Serves picture folders and Parquet."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import TypeVar

import numpy as np

from mnistlab import cache, parallel, progress
from mnistlab.errors import HintNeeded
from mnistlab.formats.hints import Hints
from mnistlab.formats.imaging.pixels import TooLarge, decode_picture
from mnistlab.formats.imaging.plain import decode_alike
from mnistlab.formats.shelving import shelve
from mnistlab.images import CHUNK_VALUES, Array, chunk_length
from mnistlab.wording import counted, dimensions, listing

Item = TypeVar("Item")
Decoded = list[Array | ValueError]

_FIRST_BATCH = 4
_TINY_VALUES = 32 * 32 * 3
_LONGEST_BATCH = 256
_MOST_NAMED = 100
_SIZE_ADVICE = "Give the hint size (--size HEIGHT,WIDTH) to fit every picture into one size, such as 128,128."


def store_pictures(
    shelf: cache.Shelf,
    runs: Callable[[], Iterable[Sequence[Item]]],
    content_of: Callable[[Item], bytes],
    name_of: Callable[[int], str],
    hints: Hints,
) -> list[tuple[int, str]]:
    """Store the readable pictures as 'pixels', and return the position and fault of each other one.

    `runs` gives the items in order, any number at a time. They are grey unless one has real colour.
    """

    def chunks() -> Iterator[tuple[Array, list[tuple[int, str]]]]:
        model: tuple[int, Array] | None = None
        images: list[Array] = []
        faults: list[tuple[int, str]] = []
        results = chain.from_iterable(each_decoded(run, content_of, hints.size) for run in runs())
        for position, result in enumerate(results):
            if isinstance(result, TooLarge):
                raise HintNeeded(f"{name_of(position)}: {result}. {_SIZE_ADVICE}", "size")
            if isinstance(result, ValueError):
                faults.append((position, str(result)))
                continue
            model = model or (position, result)
            if result.shape[:2] != model[1].shape[:2] or result.dtype != model[1].dtype:
                found = (f"{name_of(at)} is {_kind(image)}" for at, image in (model, (position, result)))
                raise HintNeeded(f"The pictures differ: {' but '.join(found)}. {_SIZE_ADVICE}", "size")
            images.append(result)
            if len(images) * result.size >= CHUNK_VALUES:
                yield _stacked(images), []
                images = []
        yield _stacked(images), faults

    forms = [_as_colour] if hints.shape and hints.shape[2:] == (3,) else [_as_grey, _as_colour]
    return shelve(shelf, "pixels", chunks, forms)[-1]


def skipped_note(faults: Sequence[Sequence[object]]) -> list[str]:
    """A note that names each unreadable picture, given with its fault."""
    named = listing((f"{name} ({fault})" for name, fault in faults), _MOST_NAMED)
    return [f"Skipped {counted(len(faults), 'unreadable picture')}: {named}."] if faults else []


def each_decoded(
    items: Sequence[Item], content_of: Callable[[Item], bytes], size: tuple[int, int] | None
) -> Iterator[Array | ValueError]:
    """Each item's picture, or what is wrong with it. Advances progress."""
    if not len(items):
        return
    decode = partial(_decoded, content_of, size)
    first, rest = decode(items[:_FIRST_BATCH]), items[_FIRST_BATCH:]
    # Pictures that are fitted to a size may have been large.
    values = (not size and max(getattr(one, "size", 0) for one in first)) or CHUNK_VALUES // _FIRST_BATCH
    batches = [rest[span] for span in parallel.spans(len(rest), min(_LONGEST_BATCH, chunk_length([values])))]
    # Tiny pictures spend their time in Python, where threads only get in each other's way.
    for results in chain([first], (map if values <= _TINY_VALUES else parallel.threaded)(decode, batches)):
        progress.advance(len(results))
        yield from results


def _decoded(
    content_of: Callable[[Item], bytes], size: tuple[int, int] | None, items: Sequence[Item]
) -> Decoded:
    contents = list(map(content_of, items))
    if not size and (alike := decode_alike(contents)) is not None:
        return list(alike)
    results: Decoded = []
    for content in contents:
        try:
            results.append(decode_picture(content, size))
        except ValueError as error:
            results.append(error)
    return results


def _kind(image: Array) -> str:
    return dimensions(image.shape[:2]) + ("" if image.dtype == np.uint8 else f" {image.dtype}")


def _stacked(images: list[Array]) -> Array:
    if len({image.ndim for image in images}) > 1:
        images = [image if image.ndim == 3 else np.dstack([image] * 3) for image in images]
    return np.array(images)


def _as_grey(images: Array) -> Array | None:
    if images.ndim == 3:
        return images
    red, green, blue = np.moveaxis(images, -1, 0)
    return red if np.array_equal(red, green) and np.array_equal(red, blue) else None


def _as_colour(images: Array) -> Array:
    return images if images.ndim == 4 else np.stack([images] * 3, axis=-1)
