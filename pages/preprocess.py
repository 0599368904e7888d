"""Preprocess: padding, scaling and the other transforms, before and after."""

import streamlit as st

import mnistlab
from mnistlab.dashboard import frame, recipe_form, workspace
from mnistlab.dashboard.controls import among, choice
from mnistlab.views import charts
from mnistlab.views.pictures import class_name, strip, variety
from mnistlab.wording import byte_size, dimensions

here = workspace.current()
dataset = here.dataset
with st.container(horizontal=True, vertical_alignment="center"):
    frame.heading("Preprocess")
recipe_form.presets(here)
left, right = st.columns([4, 7], gap="medium")
with left:
    frame.messages()
    recipe_form.pixels(here)

with right, frame.errors_shown():
    plan = here.plan()
    low, high = plan.value_range
    measured = {
        name.capitalize(): ", ".join(f"{value:.4g}" for value in values)
        for name, values in plan.statistics.items()
    }
    frame.facts(
        {
            "Shape": dimensions(plan.shape),
            "Type": plan.dtype.name,
            "Range": f"{low:.4g} to {high:.4g}",
            **measured,
            "Size": byte_size(plan.nbytes),
        }
    )
    rows = here.remembered("examples", None, lambda: variety(dataset, 10).tolist())
    picture = st.container()
    with st.container(horizontal=True, vertical_alignment="center"):
        titles = {row: f"Row {row}: {class_name(dataset, row)}".removesuffix(": ") for row in rows}
        row = choice(
            st.selectbox, "Example", rows[0], width=200, label_visibility="collapsed", **among(titles)
        )
        st.caption(
            "Point at a pixel for its value." + (" The padding is tinted." if any(plan.recipe.pad) else ""),
            width="stretch",
        )

        frame.png_button("Save as PNG", lambda: mnistlab.before_after(plan, rows), "before-after.png")
    with picture:
        frame.chart(charts.comparison(plan, row), height=320)
    st.html(strip(plan.preview(rows), plan.value_range, 64, "Ten examples as they will be exported"))
