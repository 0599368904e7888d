"""Makes a picture of one character look as MNIST's do: cropped, in a 20/28 box, centred by mass."""

import numpy as np
from scipy import ndimage

from mnistlab.images import Array
from mnistlab.prepare.resizing import resized

_BOX = 20 / 28
_STROKE = 0.11
"""The width of a thin MNIST stroke, as a share of the box."""
_FAINTEST_INK = 0.12


def like_mnist(images: Array, size: tuple[int, int], value_range: tuple[float, float]) -> Array:
    """`images` are grey, with ink lighter than the paper."""
    low, high = value_range
    result = np.zeros((len(images), *size), np.float32)
    for image, frame in zip(images, result, strict=True):
        ink = _ink(np.nan_to_num((image.astype(np.float32) - low) / (high - low)))
        if ink is not None:
            _place(_boxed(ink, size), frame)
    result = result * (high - low) + low
    return (result if images.dtype.kind == "f" else np.rint(result)).astype(images.dtype)


def _ink(image: Array) -> Array | None:
    """The strokes from 0 to 1, cropped, without paper, shadows or specks. None if the paper is empty."""
    window = max(image.shape) // 3 | 1
    margin = np.pad(
        image, window, mode="edge"
    )  # Mirroring would make a ridge of light that falls off to one side.
    paper = ndimage.grey_opening(margin, window)[window:-window, window:-window]
    lifted = (image - paper) / np.maximum(1 - paper, 0.2)  # Ink in a shadow has less contrast.
    lifted -= np.median(lifted)
    peak = np.percentile(lifted[lifted >= lifted.max() / 2], 75)
    if peak < _FAINTEST_INK:
        return None
    # Only firm strokes and their soft edges count, which leaves out the lines of ruled paper.
    blots, count = ndimage.label(lifted > 0.45 * peak, np.ones((3, 3)))
    mass = np.bincount(blots.ravel(), minlength=count + 1) * (np.arange(count + 1) > 0)
    strokes = ndimage.maximum_filter(mass[blots] >= mass.max() / 20, 3)
    ink = np.clip((lifted / peak - 0.15) / 0.75, 0, 1) * strokes
    return ink[ndimage.find_objects((ink > 0).astype(np.uint8))[0]]


def _boxed(ink: Array, size: tuple[int, int]) -> Array:
    # A stroke's area is its length times its width, and its outline is twice its length.
    outline = np.hypot(*np.gradient(np.pad(ink, 2))).sum()
    if (lacking := int((_STROKE * max(ink.shape) - 2 * ink.sum() / outline) / 2 + 0.5)) > 0:
        nib = np.hypot(*np.ogrid[-lacking : lacking + 1, -lacking : lacking + 1]) <= lacking + 0.5
        ink = ndimage.grey_dilation(np.pad(ink, lacking), footprint=nib)
    ratio = _BOX * min(size[0] / ink.shape[0], size[1] / ink.shape[1])
    height, width = (max(1, round(side * ratio)) for side in ink.shape)
    boxed = resized(ink[None], (height, width))[0]
    return boxed / boxed.max()


def _place(ink: Array, frame: Array) -> None:
    centre = ndimage.center_of_mass(ink)
    top, left = (
        int(np.clip(round(frame.shape[i] // 2 - centre[i]), 0, frame.shape[i] - ink.shape[i])) for i in (0, 1)
    )
    frame[top : top + ink.shape[0], left : left + ink.shape[1]] = ink
