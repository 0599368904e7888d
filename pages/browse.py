"""Browse: the images themselves, with filters and an inspector."""

import secrets
import time
from typing import TYPE_CHECKING

import streamlit as st

import mnistlab
from mnistlab.dashboard import address, frame, review, workspace
from mnistlab.dashboard.controls import among, bound
from mnistlab.views.browsing import ORDERS, Filter, orders_for

if TYPE_CHECKING:
    from matplotlib.figure import Figure

here = workspace.current()
dataset, grid = here.dataset, here.grid
address.read_filter(here)
hidden = {"label_visibility": "collapsed"}


def jump(row: int | None) -> None:
    if row is not None and not grid.jump(int(dataset.take(row).rows[0])):
        grid.filter = Filter(order=grid.filter.order, seed=grid.filter.seed)
        grid.arrange(here.audit)
        grid.jump(row)


def sheet() -> "Figure":
    rows = grid.selected.nonzero()[0] if grid.selected.any() else grid.rows
    return mnistlab.contact_sheet(dataset.take(rows), 400 if grid.selected.any() else 100)


def tools() -> None:
    frame.heading()
    if here.audit:
        from mnistlab.quality.audit import FINDINGS

        found = {"": "All images"} | {
            name: f"{title} ({here.audit.counts[name]:,})" for name, title in FINDINGS.items()
        }
        bound(
            st.selectbox,
            "Finding",
            grid.filter.finding or "",
            lambda new: here.refilter(finding=new or None),
            width=190,
            **hidden,
            **among(found),
        )
    orders = among({order: ORDERS[order] for order in orders_for(dataset, here.audit)})
    bound(
        st.selectbox,
        "Order",
        grid.filter.order,
        lambda new: here.refilter(order=new),
        width=170,
        **hidden,
        **orders,
    )
    st.button("Shuffle", on_click=lambda: here.refilter(order="shuffled", seed=secrets.randbelow(10**6)))
    bound(st.number_input, "Go to row", None, jump, step=1, placeholder="Go to row", width=110, **hidden)
    about = "A PNG of up to 400 selected images, or else of 100 of the filtered ones"
    frame.png_button("Contact sheet", sheet, "contact-sheet.png", help=about, disabled=not len(grid.rows))


grid.arrange(here.audit)
top = st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="tools")
frame.messages()
review.show_grid(grid, "grid", frame="calc(100vh - 208px)")  # Before the controls: the images matter most.
if not st.session_state.get("has_browsed"):
    st.session_state["has_browsed"] = True
    time.sleep(0.12)  # Or the browser would fetch the grid's script behind two dozen for the controls.
with top:
    tools()
address.write_filter(here)
