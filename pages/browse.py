"""Browse: the images themselves, with filters and an inspector."""

import secrets
import time
from typing import TYPE_CHECKING

import streamlit as st

import mnistlab
from mnistlab.dashboard import address, frame, review, workspace
from mnistlab.dashboard.controls import among, bound
from mnistlab.views.browsing import ORDERS, Filter, orders_for
from mnistlab.views.pictures import class_titles
from mnistlab.wording import markdown_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

here = workspace.current()
dataset, grid = here.dataset, here.grid
address.read_filter(here)
hidden = {"label_visibility": "collapsed"}


def arrange() -> None:
    here.remembered(
        "shown", (here.filter, here.audit), lambda: grid.show(here.arranger.rows(here.filter, here.audit))
    )


def jump(row: int | None) -> None:
    if row is not None and not grid.jump(int(dataset.take(row).rows[0])):
        here.filter = Filter(order=here.filter.order, seed=here.filter.seed)
        arrange()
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
            here.filter.finding or "",
            lambda new: here.refilter(finding=new or None),
            width=190,
            **hidden,
            **among(found),
        )
    orders = among({order: ORDERS[order] for order in orders_for(dataset, here.audit)})
    bound(
        st.selectbox,
        "Order",
        here.filter.order,
        lambda new: here.refilter(order=new),
        width=170,
        **hidden,
        **orders,
    )
    st.button("Shuffle", on_click=lambda: here.refilter(order="shuffled", seed=secrets.randbelow(10**6)))
    bound(st.number_input, "Go to row", None, jump, step=1, placeholder="Go to row", width=110, **hidden)
    about = "A PNG of up to 400 selected images, or else of 100 of the filtered ones"
    frame.png_button("Contact sheet", sheet, "contact-sheet.png", help=about, disabled=not len(grid.rows))


def filters() -> None:
    if len(dataset.splits) > 1:
        splits = among({"": "All"} | {name: markdown_text(name) for name in dataset.splits})
        bound(
            st.segmented_control,
            "Split",
            here.filter.split or "",
            lambda new: here.refilter(split=new or None),
            size="small",
            **hidden,
            **splits,
        )
    titles = class_titles({label: dataset.class_names[label] for label in dataset.class_counts})
    chosen, choose = list(here.filter.classes), lambda new: here.refilter(classes=tuple(sorted(new)))
    if sum(len(title) + 4 for title in titles.values()) > 135:
        bound(st.multiselect, "Classes", chosen, choose, placeholder="All classes", **hidden, **among(titles))
    elif titles:
        st.caption("Class", width="content")
        pills = among({label: markdown_text(title) for label, title in titles.items()})
        bound(st.pills, "Classes", chosen, choose, selection_mode="multi", size="small", **hidden, **pills)


def page() -> None:
    arrange()
    top = st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="tools")
    second = st.container(horizontal=True, vertical_alignment="center", key="filters")
    frame.messages()
    review.show_grid(
        grid, "grid", frame="calc(100vh - 222px)"
    )  # Before the controls: the images matter most.
    if not st.session_state.get("has_browsed"):
        st.session_state["has_browsed"] = True
        time.sleep(0.12)  # Or the browser would fetch the grid's script behind two dozen for the controls.
    with top:
        tools()
    with second:
        filters()
    address.write_filter(here)


frame.part(page)
