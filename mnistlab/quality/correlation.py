"""How alike two pictures are, forgiving a change of brightness, a move of one pixel or a slight blur."""

from functools import cache

import numpy as np

from mnistlab.images import Array
from mnistlab.quality.linear import unit_length

_FORGIVING_FROM = 12
"""In a picture with a shorter side, a pixel's move or blur is no small edit."""

_BLUR = 0.1
"""The share of a pixel that each of its four neighbours gets."""


def correlations(first: Array, second: Array) -> Array:
    """For each pair of (N, channels, H, W) pictures, the best correlation of their pixels."""
    a, b = standardized(first), standardized(second)
    if min(first.shape[2:]) < _FORGIVING_FROM:
        return np.vecdot(a, b)
    moved = _best_move(a.reshape(first.shape), b.reshape(first.shape))
    blurred = [np.vecdot(standardized(_blurred(sharp)), soft) for sharp, soft in ((first, b), (second, a))]
    return np.max([moved, *blurred], 0)


def standardized(pictures: Array) -> Array:
    """Flat vectors whose dot product is the pictures' correlation."""
    flat = pictures.reshape(len(pictures), -1)
    return unit_length(flat - flat.mean(1, keepdims=True))


def _best_move(first: Array, second: Array) -> Array:
    """The highest correlation over nine moves, each taken where the two pictures overlap."""
    a, b = _framed(first), _framed(second)
    offsets, overlaps = _moves(first.shape[1:])
    start, stop = max(offsets), a.shape[1] - max(offsets)
    products = np.stack([np.vecdot(a[:, start:stop], b[:, start + by : stop + by]) for by in offsets], 1)
    # `second` overlaps as in the opposite move, which is at the other end of the list.
    sizes = overlaps.sum(0)
    a_sums, b_sums = a @ overlaps, (b @ overlaps)[:, ::-1]
    a_spread = (a * a) @ overlaps - a_sums**2 / sizes
    b_spread = ((b * b) @ overlaps)[:, ::-1] - b_sums**2 / sizes
    # An overlap that leaves out most of what a picture shows proves nothing.
    spread = np.sqrt(np.maximum(a_spread, 0.5) * np.maximum(b_spread, 0.5))
    return ((products - a_sums * b_sums / sizes) / spread).max(1)


def _framed(pictures: Array) -> Array:
    """Flat, with zeros around each channel, so that a move is a plain offset."""
    count, channels, height, width = pictures.shape
    framed = np.zeros((count, channels, height + 4, width + 1), np.float32)
    framed[:, :, 2:-2, :-1] = pictures
    return framed.reshape(count, -1)


@cache
def _moves(shape: tuple[int, ...]) -> tuple[list[int], Array]:
    """The offset of each move in a framed picture, and a column that marks its overlap."""
    inside = _framed(np.ones((1, *shape)))[0]
    offsets = [down * (shape[2] + 1) + across for down in (-1, 0, 1) for across in (-1, 0, 1)]
    return offsets, np.stack([inside * np.roll(inside, -offset) for offset in offsets], 1)


def _blurred(pictures: Array) -> Array:
    """Flat. Neighbours trade a share of their difference, along lines and then along columns."""
    height, width = pictures.shape[2:]
    flat = pictures.flatten()
    for step, length in ((1, width), (width, height * width)):
        traded = np.empty_like(flat)
        np.subtract(flat[step:], flat[:-step], out=traded[:-step])
        traded.reshape(-1, length)[:, -step:] = 0  # Nothing crosses an edge.
        traded *= _BLUR
        flat += traded
        flat[step:] -= traded[:-step]
    return flat.reshape(len(pictures), -1)
