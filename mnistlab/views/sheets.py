"""Matplotlib figures fit for a paper: a labelled contact sheet, and before and after."""

import io
import warnings
from typing import Any, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from numpy.typing import ArrayLike

from mnistlab.dataset import Dataset, ValueRange
from mnistlab.errors import SettingError, require
from mnistlab.images import Array
from mnistlab.loading.arrays import from_arrays
from mnistlab.prepare.plan import Plan
from mnistlab.views.pictures import BORDER, alternating, class_name, displayed, variety
from mnistlab.wording import dimensions

MAX_IMAGES = 2000

_TILE_INCHES = 0.6
_GAP = 0.08
_CAPTION = 0.3


class Sheet(Figure):
    """Shows in a notebook whether or not pyplot is in use, and only once."""

    def _repr_png_(self) -> bytes:
        return png(self, 100)


def png(figure: Figure, dpi: int = 200) -> bytes:
    content = io.BytesIO()
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # For glyphs that the font lacks.
        figure.savefig(content, format="png", dpi=dpi, bbox_inches="tight", pad_inches=0.05)
    return content.getvalue()


def contact_sheet(
    source: Dataset | Plan, count: int = 100, *, columns: int | None = None, ax: Axes | None = None
) -> Figure:
    """Up to `count` images of a dataset, or of a plan's output, each over its class's name.

    Where there are more, every class gets a fair share.
    """
    dataset = _output_of(source, count) if isinstance(source, Plan) else source
    require(dataset, Dataset, "contact_sheet")
    if not len(dataset) or not 0 < count <= MAX_IMAGES or (columns is not None and columns < 1):
        raise SettingError(f"A contact sheet needs from 1 to {MAX_IMAGES:,} images, in at least one column.")
    if len(dataset) > count or dataset is not source:
        dataset = dataset.take(variety(dataset, count))
        if dataset.labels is not None:
            dataset = dataset[np.argsort(np.asarray(dataset.labels), kind="stable")]
    columns = min(len(dataset), columns or (10 if len(dataset) <= 100 else 20 if len(dataset) <= 500 else 40))
    ax = ax or _axes(columns, -(-len(dataset) // columns) * _pitch(dataset.image_shape))
    captions = [class_name(dataset, row) for row in dataset.rows]
    _tile(ax, dataset.images[:], dataset.value_range, columns, captions)
    return cast(Figure, ax.get_figure(root=True))


def _output_of(plan: Plan, count: int) -> Dataset:
    """Enough of each split, prepared, to choose `count` from."""
    images, labels = {}, {}
    for samples in map(plan.samples, plan.splits):
        chosen = np.arange(len(samples)) if samples.labels is None else alternating(samples.labels)
        some = samples[chosen[: max(1, min(count, MAX_IMAGES))]]
        images[some.split], labels[some.split] = plan.preview(some.rows), some.labels
    return from_arrays(images, labels, plan.class_names, value_range=plan.value_range)


def before_after(plan: Plan, rows: ArrayLike | None = None, *, ax: Axes | None = None) -> Figure:
    """Some images as stored, above the same as the plan prepares them. A line marks where padding begins."""
    require(plan, Plan, "before_after")
    first = plan.dataset.take(plan.rows[plan.splits[0]][:20_000])
    chosen = plan.dataset.take(variety(first, 10) if rows is None else rows)
    if not 0 < len(chosen) <= 50:
        raise SettingError("before_after shows from 1 to 50 rows.")
    after = plan.preview(chosen.rows)
    drop = _pitch(chosen.image_shape)
    ax = ax or _axes(len(chosen), drop + _pitch(after.shape[1:]))
    _tile(ax, chosen.images[:], chosen.value_range, len(chosen), [])
    _tile(
        ax, after, plan.value_range, len(chosen), [class_name(chosen, row) for row in chosen.rows], top=drop
    )
    unit = (1 - _GAP) / after.shape[2]
    x, y = (unit * side for side in plan.recipe.pad)
    for column in range(len(chosen) if x or y else 0):
        inner = (unit * after.shape[2] - 2 * x, unit * after.shape[1] - 2 * y)
        ax.add_patch(Rectangle((column + x, drop + y), *inner, fill=False, edgecolor=BORDER, linewidth=0.7))
    sides = (
        ("Before", 0.0, chosen.image_shape, chosen.value_range),
        ("After", drop, after.shape[1:], plan.value_range),
    )
    for title, top, shape, (low, high) in sides:
        text = f"{title}\n{dimensions(shape)}\n{low:.3g} to {high:.3g}"
        ax.text(-0.15, top + (_pitch(shape) - _CAPTION) / 2, text, ha="right", va="center", fontsize=8)
    return cast(Figure, ax.get_figure(root=True))


def _axes(width: float, height: float) -> Axes:
    return Sheet(figsize=(_TILE_INCHES * width, _TILE_INCHES * min(height, 100))).add_axes((0, 0, 1, 1))


def _pitch(shape: tuple[int, ...]) -> float:
    """The height of a line of tiles, where a tile and its gap are 1 wide."""
    return (1 - _GAP) * shape[0] / shape[1] + _CAPTION


def _tile(
    ax: Axes, images: Array, span: ValueRange, columns: int, captions: list[str], top: float = 0
) -> None:
    """One picture for the whole sheet: a subplot or an image for each tile is many times slower."""
    count, tall, wide = images.shape[:3]
    zoom = -(-50 // wide)  # Small images are enlarged so that the gaps can be a whole number of pixels.
    step = round(wide * zoom / (1 - _GAP))
    pitch = round(_pitch((tall, wide)) * step)
    lines = -(-count // columns)
    sheet = np.zeros((lines * pitch, columns * step, 4), np.uint8)
    for index, image in enumerate(displayed(images, span)):
        line, column = divmod(index, columns)
        tile = sheet[line * pitch :, column * step :][: tall * zoom, : wide * zoom]
        tile[..., :3], tile[..., 3] = np.atleast_3d(image).repeat(zoom, 0).repeat(zoom, 1), 255
    bottom = top + lines * pitch / step
    ax.imshow(sheet, extent=(0, columns, bottom, top), interpolation="nearest" if zoom > 1 else "antialiased")
    ax.set(xlim=(0, columns), ylim=(bottom, 0))
    ax.set_axis_off()
    ax.apply_aspect()
    tile_points = ax.get_window_extent().width / columns * 72 / ax.figure.dpi
    longest = min(max(map(len, captions), default=1), 14)
    style: dict[str, Any] = {"ha": "center", "va": "baseline", "parse_math": False}
    for index, caption in enumerate(captions):
        line, column = divmod(index, columns)
        place = (column + wide * zoom / step / 2, top + (line * pitch + tall * zoom) / step + 0.19)
        text = caption if len(caption) <= 14 else caption[:13] + "…"
        ax.text(*place, text, fontsize=tile_points * min(0.19, 1.7 / max(longest, 1)), **style)
