"""Pixels as a screen shows them, and the colours that all views share."""

import base64
import io
from html import escape

import numpy as np

from mnistlab.dataset import Dataset, ValueRange
from mnistlab.images import Array, Rows

ACCENT = "#5b6cf0"
BORDER = "#ff9f1c"
"""Marks padding."""
PALETTE = (
    "#4c78c8", "#e8822e", "#3f9d58", "#d9534f", "#8e6cc4",
    "#a06a50", "#d667b0", "#74808c", "#9a9a1e", "#1fa5b8",
)  # fmt: skip


def displayed(images: Array, value_range: ValueRange) -> Array:
    """uint8, with the range's bottom black and its top white. NaN is black."""
    low, high = value_range
    if images.dtype == np.uint8 and (low, high) == (0, 255):
        return images
    shares = np.nan_to_num((images.astype(np.float64) - low) / ((high - low) or 1))
    return np.rint(shares.clip(0, 1) * 255).astype(np.uint8)


def png_address(image: Array) -> str:
    """A uint8 picture as a data: address."""
    from PIL import Image

    Image.fromarray(image).save(content := io.BytesIO(), "png", compress_level=1)
    return f"data:image/png;base64,{base64.b64encode(content.getvalue()).decode()}"


def strip(images: Array, value_range: ValueRange, height: int = 56, alt: str = "") -> str:
    """An <img> of some images side by side. It is enlarged beforehand, to stay crisp where styles are removed."""
    if not len(images):
        return ""
    count, tall, wide = images.shape[:3]
    zoom = max(1, round(height / max(tall, wide)))
    shown = displayed(images, value_range).reshape(count, tall, wide, -1)
    opaque = np.concatenate([shown, np.full_like(shown[..., :1], 255)], -1).repeat(zoom, 1).repeat(zoom, 2)
    gap = max(2, tall * zoom // 20)
    sheet = np.hstack(list(np.pad(opaque, [(0, 0), (0, 0), (0, gap), (0, 0)])))[:, :-gap]
    width = round(sheet.shape[1] * min(1, height / max(tall, wide)) if zoom == 1 else sheet.shape[1])
    source = png_address(sheet)
    return f'<img src="{source}" width="{width}" alt="{escape(alt)}" style="image-rendering:pixelated;max-width:100%">'


def alternating(labels: Array) -> Rows:
    """Positions that take each class in turn."""
    order = np.argsort(
        labels.astype(np.int16) if np.abs(labels).max(initial=0) < 2**15 else labels, kind="stable"
    )
    starts = np.flatnonzero(np.diff(labels[order], prepend=labels[order[:1]] - 1))
    turn = np.arange(len(labels)) - np.repeat(starts, np.diff(starts, append=len(labels)))
    return order[np.argsort(turn, kind="stable")]


def variety(dataset: Dataset, count: int) -> Rows:
    """Row numbers of a few samples, of as many classes as there is room for."""
    some = dataset[:: max(1, len(dataset) // 20_000)]
    return (
        some.rows[:count] if some.labels is None else some.rows[alternating(np.asarray(some.labels))[:count]]
    )


def class_name(dataset: Dataset, row: int) -> str:
    """The name of a row's class, or nothing if it has no label."""
    whole = dataset.whole
    return (
        whole.class_names[int(whole.labels[row])] if whole.labels is not None and whole.labelled[row] else ""
    )


def class_titles(names: dict[int, str]) -> dict[int, str]:
    """Names that tell the classes apart, even where the source gives two the same."""
    are_distinct = len({name.strip() for name in names.values()} - {""}) == len(names)
    return names if are_distinct else {label: f"{label} {name}" for label, name in names.items()}
