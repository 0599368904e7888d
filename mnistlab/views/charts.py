"""Plotly charts. Each is defined once, for the dashboard and for notebooks."""

from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
import plotly.graph_objects as go

from mnistlab.dataset import Dataset
from mnistlab.errors import SettingError
from mnistlab.images import Array, Rows
from mnistlab.prepare.plan import Plan
from mnistlab.quality.statistics import PixelStatistics, counts_by_split, pixel_statistics
from mnistlab.views.pictures import ACCENT, BORDER, PALETTE, class_titles, displayed, png_address
from mnistlab.wording import dimensions

if TYPE_CHECKING:
    from mnistlab.quality.audit import Audit
    from mnistlab.quality.layout import Layout

_SPLIT_COLOURS = {"train": ACCENT, "validation": "#2fb5a3", "test": "#f0a03c"}
_MOST_CONFUSED_CLASSES = 30
_MOST_MAPPED_CLASSES = 64
_MOST_NAMED_BARS = 100


def split_colour(split: str, index: int) -> str:
    return _SPLIT_COLOURS.get(split, PALETTE[(index + 2) % len(PALETTE)])


def label_histogram(source: Dataset | Plan, *, shares: bool = False) -> go.Figure:
    """Bars for each class in each split, as counts or as shares of the split."""
    counts = source.class_counts if isinstance(source, Plan) else counts_by_split(source)
    if not counts:
        raise SettingError("There are no labels to chart.")
    labels = sorted(set().union(*counts.values()))
    titles = class_titles(source.class_names)
    bars = [
        go.Bar(
            name=_text(split),
            x=[_text(titles[label]) for label in labels],
            y=[found.get(label, 0) / (sum(found.values()) if shares else 1) for label in labels],
            customdata=[[split, label] for label in labels],
            marker_color=split_colour(split, index),
            hovertemplate="%{x}: %{y:.1%}" if shares else "%{x}: %{y:,}",
        )
        for index, (split, found) in enumerate(counts.items())
    ]
    y_axis = {"title": "Share of the split" if shares else "Images", "tickformat": ".1~%" if shares else ","}
    # Of hundreds of classes, Plotly would lay out every name before leaving most out.
    are_few = len(labels) <= _MOST_NAMED_BARS
    x_axis = {"type": "category", "title": "Class", "nticks": None if are_few else 20}
    return _figure(bars, xaxis=x_axis, yaxis=y_axis, showlegend=True, barcornerradius=3 * are_few)


def pixel_histogram(source: Dataset | PixelStatistics) -> go.Figure:
    """How often each pixel value occurs. The scale is logarithmic, or the background would dwarf the rest."""
    found = source if isinstance(source, PixelStatistics) else pixel_statistics(source)
    bars = go.Bar(
        x=found.values,
        y=found.counts,
        marker={"color": ACCENT, "line_width": 0},
        hovertemplate="%{x}: %{y:,}<extra></extra>",
    )
    few = len(found.values) < 20
    x_axis = {"title": "Pixel value", "dtick": 1 if few else None}
    y_axis = {
        "title": "Pixels",
        "type": "log",
        "range": [0, np.log10(found.counts.max() + 1) + 0.2],
        "nticks": 5,
    }
    return _figure([bars], xaxis=x_axis, yaxis=y_axis, bargap=0.2 if few else 0)


def comparison(plan: Plan, row: int) -> go.Figure:
    """One image before and after, at the same scale, with the real values on hover and the padding tinted."""
    before, after = plan.dataset.whole.images[row], plan.preview([row])[0]
    x, y = plan.recipe.pad
    figure = _figure([], height=360, margin={"l": 0, "r": 0, "t": 30, "b": 0}, hovermode="closest")
    sides = (("Before", "", before, plan.dataset.value_range), ("After", "2", after, plan.value_range))
    for title, axis, image, span in sides:
        tall, wide = image.shape[:2]
        values = ", ".join(
            f"%{{customdata[{channel}]:.5~g}}" for channel in range(3 if image.ndim == 3 else 1)
        )
        figure.add_image(
            source=png_address(displayed(image, span)),  # Plotly would draw `z` a pixel at a time.
            customdata=np.atleast_3d(image).astype(np.float64),
            hovertemplate=f"<b>{values}</b><br>x %{{x}}, y %{{y}}<extra></extra>",
            xaxis=f"x{axis}",
            yaxis=f"y{axis}",
        )
        # Room around the first picture, as wide as the second one's border, keeps their pixels equal in size.
        room = (0, 0) if axis else (x * wide / (after.shape[1] - 2 * x), y * tall / (after.shape[0] - 2 * y))
        domain = [0.51, 1] if axis else [0, 0.49]
        plain = {"visible": False, "constrain": "domain", "fixedrange": True}
        figure.layout[f"xaxis{axis}"] = {
            **plain,
            "domain": domain,
            "range": [-0.5 - room[0], wide - 0.5 + room[0]],
        }
        figure.layout[f"yaxis{axis}"] = {
            **plain,
            "anchor": f"x{axis}",
            "range": [tall - 0.5 + room[1], -0.5 - room[1]],
        }
        caption = f"<b>{title}</b>  {dimensions(image.shape)} {image.dtype}, {span[0]:.4g} to {span[1]:.4g}"
        figure.add_annotation(
            text=caption,
            x=sum(domain) / 2,
            y=1,
            xref="paper",
            yref="paper",
            xanchor="center",
            yanchor="bottom",
            showarrow=False,
            font_size=14,
            yshift=4,
        )
    if x or y:
        outer, inner = (
            f"M{a - 0.5},{b - 0.5}H{wide - a - 0.5}V{tall - b - 0.5}H{a - 0.5}Z" for a, b in ((0, 0), (x, y))
        )
        tint = {
            "fillcolor": "rgba(255,159,28,.22)",
            "line": {"color": BORDER, "width": 1.5},
            "fillrule": "evenodd",
        }
        figure.add_shape(type="path", path=outer + inner, xref="x2", yref="y2", **tint)
    return figure


def confusion(audit: "Audit") -> go.Figure:
    """Given against suggested labels, without the agreements, for the classes that are confused most."""
    pairs = audit.most_confused(10_000)
    labels = sorted(
        list(dict.fromkeys(label for pair in pairs for label in pair[:2]))[:_MOST_CONFUSED_CLASSES]
    )
    counts = {(given, suggested): count for given, suggested, count in pairs}
    titles = class_titles(audit.dataset.class_names)
    names = [_text(titles[label]) for label in labels]
    cells = go.Heatmap(
        z=[[counts.get((given, suggested)) for suggested in labels] for given in labels],
        x=names,
        y=names,
        text=[[str(counts.get((given, suggested), "")) for suggested in labels] for given in labels],
        texttemplate="%{text}",
        colorscale=[(0, "#e4e7fd"), (1, "#3a49c9")],
        showscale=False,
        hoverongaps=False,
        xgap=2,
        ygap=2,
        hovertemplate="%{z:,} labelled %{y} look like %{x}<extra></extra>",
    )
    axis = {"type": "category", "showgrid": False}
    return _figure(
        [cells],
        height=440,
        xaxis={**axis, "title": "Looks like"},
        yaxis={**axis, "title": "Given label", "autorange": "reversed"},
    )


def dataset_map(
    dataset: Dataset, placed: "Layout", colouring: str, audit: "Audit | None"
) -> tuple[go.Figure, list[Rows]]:
    """A point for each image, coloured by class, split or finding; and the row numbers behind each trace."""
    points = placed.points
    groups = [group for group in _map_groups(dataset.take(placed.rows), colouring, audit) if group[1].any()]
    size = 7 if len(points) < 1000 else 4 if len(points) < 20_000 else 2.5
    traces = [
        go.Scattergl(
            name=_text(name),
            x=points[positions, 0],
            y=points[positions, 1],
            mode="markers",
            marker={"color": colour, "size": size},
            hoverinfo="name",
            unselected={"marker": {"opacity": 0.25}},
        )
        for name, positions, colour in groups
    ]
    hidden = {"visible": False}
    figure = _figure(traces, xaxis=hidden, yaxis=hidden, dragmode="lasso", showlegend=len(groups) > 1)
    figure.update_layout(
        legend={"itemsizing": "constant", "x": 0, "xanchor": "left", "y": 0, "yanchor": "top"}
    )
    return figure, [placed.rows[mask] for _, mask, _ in groups]


def _map_groups(shown: Dataset, colouring: str, audit: "Audit | None") -> list[tuple[str, Array, str]]:
    """A name, a mask and a colour for each trace. Each point is in one."""
    if colouring == "split":
        return [
            (name, shown.in_split(name), split_colour(name, index)) for index, name in enumerate(shown.splits)
        ]
    if audit:
        from mnistlab.quality.audit import FINDINGS

        masks = {
            title: np.isin(shown.rows, audit.dataset.rows[audit.mask(name)])
            for name, title in FINDINGS.items()
        }
        named = [(title, mask, PALETTE[index]) for index, (title, mask) in enumerate(masks.items())]
    else:
        largest = sorted(
            sorted(shown.class_counts, key=lambda label: -shown.class_counts[label])[:_MOST_MAPPED_CLASSES]
        )
        titles = class_titles(shown.class_names)
        named = [
            (titles[one], np.ma.filled(shown.labels == one, False), PALETTE[abs(one) % len(PALETTE)])
            for one in largest
        ]
    rest, groups = np.ones(len(shown), bool), []
    for name, mask, colour in named:
        groups.append((name, mask & rest, colour))
        rest &= ~mask
    return [("No finding" if audit else "Other", rest, "rgba(140,145,165,.35)"), *groups]


def _figure(traces: list[Any], **layout: Any) -> go.Figure:
    legend = {"orientation": "h", "x": 1, "xanchor": "right", "y": 1, "yanchor": "bottom"}
    plain = {"height": 340, "margin": {"l": 0, "r": 0, "t": 24, "b": 0}, "legend": legend}
    return go.Figure(traces, plain | layout)


def _text(name: str) -> str:
    """Plotly reads a little HTML in names, links included."""
    return escape(name, quote=False)
