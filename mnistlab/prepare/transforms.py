"""A recipe's pixel transforms in their fixed order: orient, grey, invert, fit, binarize, pad, scale, store."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from mnistlab import parallel
from mnistlab.dataset import Dataset, ValueRange
from mnistlab.errors import SettingError
from mnistlab.images import Array, Images, chunk_length
from mnistlab.prepare.recipe import Recipe

_LUMA = (19595, 38470, 7471)
"""ITU-R 601 weights out of 65,536, as Pillow has them."""

_ORIENT: dict[str, Callable[[Array], Array]] = {
    "transpose": lambda images: images.swapaxes(1, 2),
    "rotate_left": lambda images: np.rot90(images, 1, (1, 2)),
    "rotate_right": lambda images: np.rot90(images, -1, (1, 2)),
    "rotate_180": lambda images: images[:, ::-1, ::-1],
    "flip_horizontal": lambda images: images[:, :, ::-1],
    "flip_vertical": lambda images: images[:, ::-1],
}


class Pipeline:
    """Turns stored images into output. It holds no pixels, so it is cheap to send to another process."""

    def __init__(self, dataset: Dataset, recipe: Recipe, training: Images | None) -> None:
        self._recipe = recipe.replace(decisions=None)
        self._source_range = dataset.value_range
        self._shaped_range: ValueRange = (0, 1) if recipe.binarize is not None else dataset.value_range
        if recipe.fit == "mnist" and len(dataset.image_shape) == 3 and not recipe.grey:
            raise SettingError("fit='mnist' works on grey images. Set grey as well.")
        shaped = self._shaped(dataset.images[:1])
        is_scaled = bool(recipe.scale or recipe.standardize)
        natural = np.float32 if is_scaled else shaped.dtype
        self.dtype: np.dtype[Any] = np.dtype(recipe.dtype or natural)
        self._working = (
            np.dtype(np.float64 if self.dtype == np.float64 else np.float32) if is_scaled else None
        )

        height, width, *channels = shaped.shape[1:]
        self.image_shape = (height + 2 * recipe.pad[1], width + 2 * recipe.pad[0], *channels)
        self.shape = self._laid_out(np.empty((0, *self.image_shape))).shape[1:]

        is_reordered = len(self.image_shape) == 3 and recipe.layout in ("channels_first", "samples_last")
        is_plain = self._recipe.without_transforms() == self._recipe.replace(layout=None, dtype=None)
        self.only_copies = is_plain and not is_reordered and self.dtype == dataset.images.dtype

        self.mean = self.deviation = np.empty(0)
        if recipe.standardize:
            if training is None:
                raise SettingError("Standardizing needs a split called train to measure. Set a split.")
            self.mean, self.deviation = _combined(
                training.scan(self._moments, "Measuring the training split")
            )
        ends = np.array(self._shaped_range, np.float64)[:, None] + np.zeros(channels or 1)
        ends = self._scaled(ends, np.empty(ends.shape, self._working)) if self._working else ends
        self.border: Array = ends[0] if recipe.fill is None else np.full(ends.shape[1], recipe.fill)
        """The border's output value in each channel."""
        extremes = [ends.min(), ends.max(), *(self.border if any(recipe.pad) else ())]
        self.value_range: ValueRange = (float(min(extremes)), float(max(extremes)))
        certain = np.array([*(extremes[:2] if is_scaled else ()), *extremes[2:]])
        self._store(certain, np.empty(len(certain), self.dtype))

    def __call__(self, images: Array, out: Array) -> None:
        """Fill `out`, which has the output's layout."""
        images = self._shaped(images)
        x, y = self._recipe.pad
        target = self.pictures(out)
        inner = (slice(None), slice(y, y + images.shape[1]), slice(x, x + images.shape[2]))
        is_plain_border = self._shaped_range[0] == 0 and self._recipe.fill is None
        if x or y:
            # Padding first, in the small stored type, leaves one unbroken run for the arithmetic.
            padded = np.full(target.shape, 0 if is_plain_border else images.flat[0], images.dtype)
            _lines(padded[inner])[...] = _lines(np.ascontiguousarray(images))
            images = padded
        if self._working is None:
            self._store(images, target)
        elif self._working == self.dtype and target.flags.c_contiguous:
            self._scaled(images, target)
        else:
            self._store(self._scaled(images, np.empty(images.shape, self._working)), target)
        if (x or y) and not is_plain_border:
            for edge in (
                target[:, :y],
                target[:, inner[1].stop :],
                target[:, :, :x],
                target[:, :, inner[2].stop :],
            ):
                edge[...] = self.border

    def pictures(self, output: Array) -> Array:
        """Output as (N, H, W) or (N, H, W, 3), whatever its layout."""
        if self._recipe.layout in ("channels_first", "samples_last") and len(self.image_shape) == 3:
            return np.moveaxis(output, 1, -1)
        return output.reshape(len(output), *self.image_shape)

    def _laid_out(self, images: Array) -> Array:
        layout, is_grey = self._recipe.layout, images.ndim == 3
        if layout == "flat":
            return images.reshape(len(images), np.prod(images.shape[1:]))
        if layout == "stored" or (layout == "samples_last" and is_grey):
            return images
        images = images[..., None] if is_grey else images
        return images if layout == "channels_last" else np.moveaxis(images, -1, 1)

    def _shaped(self, images: Array) -> Array:
        recipe = self._recipe
        low, high = self._source_range
        if recipe.orient:
            images = _ORIENT[recipe.orient](images)
        if recipe.grey and images.ndim == 4:
            images = _grey(images)
        if recipe.invert:
            images = _inverted(images, self._source_range, only_dark_ink=recipe.invert == "auto")
        if recipe.size and images.dtype.kind != "f" and (images.dtype != np.uint8 or (low, high) != (0, 255)):
            images = images.astype(np.float32)  # Only an 8-bit picture has levels fine enough to round to.
        if recipe.size and recipe.fit == "mnist":
            from mnistlab.prepare.handwriting import like_mnist

            images = like_mnist(images, recipe.size, self._source_range)
        elif recipe.size:
            from mnistlab.prepare.resizing import fitted

            images = fitted(images, recipe.size, recipe.fit, low)
        if recipe.binarize is not None:
            threshold = low + recipe.binarize * (high - low)
            images = (images > (threshold if images.dtype.kind == "f" else int(threshold // 1))).view(
                np.uint8
            )
        return images

    def _scaled(self, images: Array, out: Array) -> Array:
        """The steps of `(x - low) / span * width + bottom`, in that order, so it equals the formula exactly."""
        low, high = self._shaped_range
        steps: list[tuple[np.ufunc, Any]] = [(np.subtract, self.mean), (np.divide, self.deviation)]
        if self._recipe.scale:
            bottom, top = self._recipe.scale
            span, width = high - low, top - bottom
            if math.frexp(width)[0] == 0.5:  # A power of two rounds nothing, so it can join the division.
                span, width = span / width, 1
            steps = [(np.subtract, low), (np.divide, span), (np.multiply, width), (np.add, bottom)]
        needed = []
        for operation, value in steps:
            operand = np.asarray(value, out.dtype).squeeze()
            if (operand != (operation in (np.divide, np.multiply))).any():
                # A whole image of operands: a last axis of three would make NumPy's inner loop tiny.
                needed.append(
                    (operation, np.broadcast_to(operand, out.shape[1:]).copy() if operand.ndim else operand)
                )
        for chunk in parallel.spans(len(out), chunk_length(out.shape[1:])):
            values = out[chunk]
            np.copyto(values, images[chunk], casting="unsafe")
            for operation, operand in needed:
                operation(values, operand, out=values)
        return out

    def _store(self, values: Array, out: Array) -> None:
        """Copy, refusing to clip, wrap or round to a whole number."""
        with np.errstate(invalid="ignore", over="ignore"):
            np.copyto(out, values, casting="unsafe")
        if np.can_cast(values.dtype, out.dtype):
            return
        lost = np.isinf(out) & np.isfinite(values) if out.dtype.kind == "f" else out != values
        if lost.any():
            raise SettingError(
                f"{out.dtype} cannot hold the value {values[lost][0]:g}. Set dtype to float32 or float64."
            )

    def _moments(self, images: Array) -> Array:
        """Count, mean and summed squared deviation of each channel, leaving out NaN."""
        shaped = self._shaped(images)
        moments = []
        for channel in np.moveaxis(shaped if shaped.ndim == 4 else shaped[..., None], -1, 0):
            values = channel.ravel()
            if values.dtype == np.uint8:
                count, total = len(values), int(values.sum(dtype=np.uint64))
                squares = int(np.square(values, dtype=np.uint16).sum(dtype=np.uint64))
                moments.append((count, total / count, (squares * count - total * total) / count))
            else:
                with np.errstate(invalid="ignore"):
                    total = values.sum(dtype=np.float64)
                if not np.isfinite(total):
                    values = values[np.isfinite(values)]
                    total = values.sum(dtype=np.float64)
                mean = total / max(len(values), 1)
                gaps = (
                    np.subtract(values[span], mean, dtype=np.float64)
                    for span in parallel.spans(len(values), 2**16)
                )
                moments.append((len(values), mean, sum(np.einsum("i,i", gap, gap) for gap in gaps)))
        return np.array(moments).T


def _combined(chunks: Iterable[Array]) -> tuple[Array, Array]:
    counts, means, squares = np.stack(list(chunks), axis=1)
    count = np.maximum(counts.sum(axis=0), 1)
    mean = (counts * means).sum(axis=0) / count
    deviation = np.sqrt((squares + counts * (means - mean) ** 2).sum(axis=0) / count)
    return mean, np.where(deviation > 0, deviation, 1.0)  # A constant channel is only centred.


def _lines(images: Array) -> Array:
    """A view with each line of pixels as one element, which NumPy copies faster than many short loops."""
    flat = images.reshape(*images.shape[:2], -1, copy=False)
    return flat.view(f"V{flat.shape[2] * flat.itemsize}")


def _grey(images: Array) -> Array:
    wide = np.uint32 if images.dtype == np.uint8 else np.float64
    total: Any = sum(images[..., channel].astype(wide) * weight for channel, weight in enumerate(_LUMA))
    return np.asarray(total / 65536 if images.dtype.kind == "f" else (total + 32768) // 65536).astype(
        images.dtype
    )


def _inverted(images: Array, value_range: ValueRange, only_dark_ink: bool) -> Array:
    ends = sum(value_range)
    if images.dtype.kind == "f" or (images.dtype == np.uint8 and ends == 255):
        inverted = ends - images
    else:
        exact = ends - images.astype(np.float64)
        with np.errstate(invalid="ignore"):
            inverted = exact.astype(images.dtype)
        if not np.array_equal(inverted, exact):
            raise SettingError(f"Inverted pixels do not fit {images.dtype}. Check the value_range hint.")
    if not only_dark_ink:
        return inverted
    # Most of a picture is paper, so the ink is on the side that reaches further from the median.
    darkest, paper, lightest = np.percentile(images.reshape(len(images), -1), [0.3, 50, 99.7], axis=1)
    return np.where(
        (paper - darkest > lightest - paper).reshape(-1, *[1] * (images.ndim - 1)), inverted, images
    )
