"""Descriptions of an image that need no training: what it looks like, and what its copies share."""

from functools import cache

import numpy as np

from mnistlab.dataset import ValueRange
from mnistlab.images import Array
from mnistlab.quality.linear import unit_length

CELLS = 7
FREQUENCIES = 5
WORKING_SIDE = 32


def planes(images: Array, value_range: ValueRange, longest: int) -> Array:
    """Images as (N, channels, H, W) float32 in 0..1, no side above `longest`. NaN counts as 0."""
    low, high = value_range
    images = images[:, None] if images.ndim == 3 else np.moveaxis(images, 3, 1)
    if images.dtype.kind == "f":
        images = np.fmin(np.fmax(images, low, dtype=np.float64), high)
    scaled = images.astype(np.result_type(images, np.float32), "C")
    scaled -= low
    scaled /= high - low
    scaled = scaled.astype(np.float32, copy=False)
    return _pooled(scaled, longest) if max(scaled.shape[2:]) > longest else scaled


def appearance(pictures: Array) -> Array:
    """How much edge runs in each direction in each part of the image, and how bright each part is."""
    count = len(pictures)
    padded = np.pad(pictures.mean(1), ((0, 0), (1, 1), (1, 1)), mode="edge")
    across, down = padded[:, 1:-1, 2:] - padded[:, 1:-1, :-2], padded[:, 2:, 1:-1] - padded[:, :-2, 1:-1]
    # Each gradient is the sum of a step along an axis and a step along a diagonal.
    wide, tall = np.abs(across), np.abs(down)
    slant = np.minimum(wide, tall)
    level, upright = np.copysign(wide - slant, across), np.copysign(tall - slant, down)
    slant = np.copysign(slant * np.float32(2**0.5), across)
    falling = slant * (across * down > 0)
    signed = np.stack([level, upright, falling, slant - falling], 1)
    net, total = _pooled(signed, CELLS), _pooled(np.abs(signed), CELLS)
    edges = np.sqrt(np.abs(np.concatenate([total + net, total - net], 1))).reshape(count, -1)
    tones = np.sqrt(_pooled(pictures, CELLS)).reshape(count, -1)
    return np.hstack([unit_length(edges), tones * np.float32(0.5 / tones.shape[1] ** 0.5)])


def signature(pictures: Array) -> Array:
    """The strength of each coarse wave in the image, which moving, dimming or noise hardly changes."""
    grey = pictures.mean(1)
    down, across, coarse = _waves(*grey.shape[1:])
    waves = down @ ((grey - grey.mean((1, 2), keepdims=True)) @ across).view(np.complex64)
    return unit_length(np.abs(waves[:, coarse]))


@cache
def _waves(height: int, width: int) -> tuple[Array, Array, Array]:
    """The Fourier transform's few slowest waves down and across (as real pairs), and which products are coarse."""
    down, across = np.fft.fftfreq(height, 1 / height)[:, None], np.arange(min(width // 2, FREQUENCIES) + 1)
    down = down[np.abs(down[:, 0]) <= FREQUENCIES]
    coarse = (np.hypot(down, across) <= FREQUENCIES) & ((across > 0) | (down >= 0))  # Without mirror images.
    turns = down * np.arange(height) / height, np.arange(width)[:, None] * across / width
    downwards, sideways = (np.exp(-2j * np.pi * one).astype(np.complex64) for one in turns)
    return downwards, sideways.view(np.float32), coarse


def tone(pictures: Array) -> Array:
    """The mean brightness and the graininess of each image, which `appearance` mostly ignores."""
    flat = pictures.reshape(len(pictures), -1)
    grain = np.abs(np.diff(flat, 2)).sum(1) / flat.shape[1]
    return np.stack([flat.mean(1), grain], 1)


def _pooled(maps: Array, cells: int) -> Array:
    """Weighted means of the last two axes over a grid of at most `cells` a side."""
    *rest, height, width = maps.shape
    narrow = maps.reshape(-1, width) @ _pooling(width, cells)
    return _pooling(height, cells).T @ narrow.reshape(*rest, height, -1)


@cache
def _pooling(length: int, cells: int) -> Array:
    cells = min(cells, length)
    offsets = (np.arange(length)[:, None] + 0.5) * cells / length - (np.arange(cells) + 0.5)
    weights = np.exp(-0.5 * (offsets / 0.45) ** 2)
    return (weights / weights.sum(0)).astype(np.float32)
