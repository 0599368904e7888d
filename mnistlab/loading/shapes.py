"""From images as files hold them to upright (N, H, W) or (N, H, W, 3) views. Nothing is copied."""

import math

import numpy as np

from mnistlab.errors import HintNeeded, SourceError
from mnistlab.formats.hints import Hints
from mnistlab.formats.reading import MAX_IMAGE_VALUES, Part, Reading, guess_shape
from mnistlab.images import Array
from mnistlab.wording import dimensions

_SAMPLED_VALUES = 2**16
_FEWEST_TO_JUDGE = 8
_WIDEST_DOUBTED = 200


def upright(part: Part, hints: Hints, reading: Reading, vouched: bool = False) -> Array:
    """A part's images. What is inferred is recorded in `reading`, and so holds for the other parts.

    Unless the caller has `vouched` that they are images, flat rows must also look like images.
    """
    images = part.images.view(np.uint8) if part.images.dtype == bool else part.images
    if images.dtype.kind not in "iuf" or images.ndim not in (2, 3, 4) or 0 in images.shape[1:]:
        raise SourceError(
            f"{part.name} is not a set of images: it holds {images.dtype} {dimensions(images.shape)}."
        )
    if math.prod(images.shape[1:]) > MAX_IMAGE_VALUES:
        raise SourceError(
            f"The images in {part.name} are {dimensions(images.shape[1:])}; the limit is 512×512 in colour."
        )
    settled = reading.understood | hints.given()
    transposed = settled.get("transpose", False)
    shape = settled.get("shape")
    stored = (shape[1], shape[0], *shape[2:]) if shape and transposed else shape
    if images.ndim == 2:
        images = _unflattened(part.name, images, stored, settled.get("channels"), reading)
        if not (shape or vouched):
            _check_resemblance(part.name, images, reading)
    elif images.ndim == 4:
        images = _channels_last(part.name, images, settled.get("channels"))
    if images.shape[3:] == (1,):
        images = images[..., 0]
    images = images.swapaxes(1, 2) if transposed else images
    if hints.shape and images.shape[1:3] != hints.shape[:2]:
        problem = (
            f"The images in {part.name} are {dimensions(images.shape[1:])}, not {dimensions(hints.shape)}."
        )
        raise HintNeeded(f"{problem} Leave out the hint shape; to resize, set size in the recipe.", "shape")
    return images


def _unflattened(
    name: str, flat: Array, shape: tuple[int, ...] | None, channels: str | None, reading: Reading
) -> Array:
    width = flat.shape[1]
    if shape is None:
        if (shape := guess_shape(width)) is None:
            problem = f"{name} has rows of {width:,} values, which is no square image."
            raise HintNeeded(
                f"{problem} If they are images, give the hint shape (--shape HEIGHT,WIDTH).", "shape"
            )
        reading.understood["shape"] = shape
        reading.notes.append(f"Rows of {width:,} values are read as {dimensions(shape)} images.")
    if len(shape) == 2 and 3 * math.prod(shape) == width:
        shape = (*shape, 3)
    if math.prod(shape) != width:
        problem = f"{name} has rows of {width:,} values, but {dimensions(shape)} needs {math.prod(shape):,}."
        raise HintNeeded(f"{problem} Correct the hint shape (--shape).", "shape")
    last = flat.reshape(len(flat), *shape)
    if shape[2:] != (3,):
        return last
    first = np.moveaxis(flat.reshape(len(flat), 3, *shape[:2]), 1, -1)
    if channels is None:
        channels = reading.understood["channels"] = (
            "first" if _roughness(first) < _roughness(last) else "last"
        )
        reading.notes.append(f"Colour is read as channels {channels}, which gives the smoother pictures.")
    return first if channels == "first" else last


def _check_resemblance(name: str, images: Array, reading: Reading) -> None:
    """A table can have a square number of columns by chance. In images, neighbouring pixels are alike."""
    some = _some(images)
    with np.errstate(all="ignore"):
        scores = (some - some.mean(axis=0)) / some.std(axis=0)
        varying = scores[:, np.isfinite(scores).all(axis=0)]
        gaps = [np.diff(scores, axis=axis) ** 2 for axis in (1, 2)]
    gaps = [gap[np.isfinite(gap)] for gap in gaps]
    if len(some) < _FEWEST_TO_JUDGE or not all(gap.size for gap in gaps):
        return
    # The mean squared difference between neighbours, against that between any two pixels of an image.
    if max(gap.mean() for gap in gaps) <= 0.85 * 2 * varying.var(axis=1, ddof=1).mean() + 1e-9:
        return
    problem = f"In {name}, read as {dimensions(images.shape[1:])} images, neighbouring values are unrelated"
    has_pixel_values = some.min() >= -1 and some.max() <= (1 if (some % 1).any() else 255)
    if math.prod(images.shape[1:]) <= _WIDEST_DOUBTED or not has_pixel_values:
        advice = "If they are, give the hint shape (--shape HEIGHT,WIDTH)."
        raise HintNeeded(f"{problem}, so these are not images. {advice}", "shape")
    reading.notes.append(f"{problem}. Check the shape.")


def _some(images: Array) -> Array:
    count = max(_FEWEST_TO_JUDGE, _SAMPLED_VALUES // math.prod(images.shape[1:]))
    some = images[:: max(1, len(images) // count)]
    with np.errstate(invalid="ignore"):
        values = some.astype(np.float64)
    return np.nan_to_num(values).clip(-1e30, 1e30) if some.dtype.kind == "f" else values


def _roughness(images: Array) -> float:
    some = _some(images)
    return float(sum((np.diff(some, axis=axis) ** 2).sum() for axis in (1, 2)))


def _channels_last(name: str, images: Array, channels: str | None) -> Array:
    if channels != "first" and images.shape[3] in (1, 3):
        return images
    if channels != "last" and images.shape[1] in (1, 3):
        return np.moveaxis(images, 1, -1)
    raise SourceError(
        f"The samples in {name} are {dimensions(images.shape[1:])}. Images need 1 or 3 channels, "
        f"{channels or 'first or last'}; volumes and video are not supported."
    )
