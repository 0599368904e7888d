"""Resizes many images at once, with Pillow's bilinear filter."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from mnistlab.images import Array


def fitted(images: Array, size: tuple[int, int], fit: str, background: float) -> Array:
    """contain: all of the image, centred. cover: the middle of it. stretch: other proportions."""
    if fit == "stretch":
        return resized(images, size)
    ratio = (min if fit == "contain" else max)(size[0] / images.shape[1], size[1] / images.shape[2])
    if fit == "cover":
        seen = [max(1, round(side / ratio)) for side in size]
        return resized(images[:, *_centred(seen, images.shape[1:3])], size)
    height, width = (max(1, round(side * ratio)) for side in images.shape[1:3])
    result = np.full((len(images), *size, *images.shape[3:]), background, images.dtype)
    result[:, *_centred((height, width), size)] = resized(images, (height, width))
    return result


def resized(images: Array, size: tuple[int, int]) -> Array:
    """`images` are uint8 or floats. Pillow has one type for each."""
    planes = images if images.dtype == np.uint8 else images.astype(np.float32, copy=False)
    return _resized_axis(_resized_axis(planes, 2, size[1]), 1, size[0]).astype(images.dtype, copy=False)


def _resized_axis(images: Array, axis: int, length: int) -> Array:
    """Every line along one axis becomes a row of one tall picture, which takes a single call."""
    if images.shape[axis] == length:
        return images
    lines = np.moveaxis(images, axis, -1)
    picture = Image.fromarray(np.ascontiguousarray(lines).reshape(-1, lines.shape[-1]))
    result = np.asarray(picture.resize((length, picture.height), Image.Resampling.BILINEAR))
    return np.moveaxis(result.reshape(*lines.shape[:-1], length), -1, axis)


def _centred(inner: Sequence[int], outer: tuple[int, ...]) -> list[slice]:
    return [
        slice((big - small) // 2, (big - small) // 2 + small) for small, big in zip(inner, outer, strict=True)
    ]
