"""Map: the dataset in two dimensions. A lasso shows its images in the grid."""

import numpy as np
import streamlit as st

import mnistlab
from mnistlab.dashboard import frame, review, workspace
from mnistlab.dashboard.controls import among, choice
from mnistlab.quality.layout import layout
from mnistlab.views import charts
from mnistlab.views.grid import Grid

here = workspace.current()
dataset = here.dataset
with st.container(horizontal=True, vertical_alignment="center"):
    frame.heading("Map")
    kinds = ({"class": "By class"} if dataset.class_counts else {}) | {
        "split": "By split",
        "finding": "By finding",
    }
    colouring = choice(
        st.segmented_control,
        "Colour",
        next(iter(kinds)),
        required=True,
        label_visibility="collapsed",
        **among(kinds),
    )
frame.messages()

with st.spinner("Laying out the images"):
    placed = here.remembered("layout", None, lambda: layout(dataset))
    if colouring == "finding":
        here.audit = here.audit or mnistlab.audit(dataset)
drawn = (colouring, here.audit if colouring == "finding" else None)
figure, rows_by_trace = here.remembered("map", drawn, lambda: charts.dataset_map(dataset, placed, *drawn))

chart_key = f"{here.version}-{colouring}"


@st.fragment(key="lassoed")  # A whole rerun would make the browser draw the map again.
def show_lassoed() -> None:
    points = st.session_state[chart_key].selection.points
    rows = np.array([rows_by_trace[one["curve_number"]][one["point_index"]] for one in points], np.int64)
    grid = here.remembered("map grid", None, lambda: Grid(dataset))
    if not np.array_equal(grid.rows, rows := np.random.default_rng(0).permutation(rows)):
        grid.show(rows)
    with frame.errors_shown():
        review.show_grid(
            grid,
            "map grid",
            frame="520px",
            empty="Images that look alike lie together. Draw a loop around some to see them here.",
        )


left, right = st.columns([1, 1], gap="medium")
with left:
    tools = {
        "modeBarButtons": [["lasso2d", "pan2d", "resetScale2d"]],
        "displaylogo": False,
        "displayModeBar": True,
        "scrollZoom": True,
    }
    frame.chart(
        figure,
        on_select=lambda: st.rerun("lassoed"),
        selection_mode="lasso",
        key=chart_key,
        height=560,
        config=tools,
    )
    frame.small_print([placed.note] if placed.note else [])
with right:
    show_lassoed()
