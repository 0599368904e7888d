"""Export: splits, labels and format; one button; and the same as code."""

import streamlit as st

from mnistlab.dashboard import exporting, frame, recipe_form, workspace
from mnistlab.wording import byte_size, dimensions

here = workspace.current()
frame.heading("Export")
left, right = st.columns([4, 7], gap="medium")
with left:
    frame.messages()
    recipe_form.splits(here)
    recipe_form.labels(here)
    exporting.format_controls(here)
    exporting.decisions_control(here)
    exporting.recipe_files(here)

with right, frame.errors_shown():
    plan = here.plan()
    low, high = plan.value_range
    sizes = {name: f"{len(rows):,}" for name, rows in plan.rows.items()}
    frame.facts(
        sizes
        | {
            "Each image": f"{dimensions(plan.shape)} {plan.dtype}, {low:.4g} to {high:.4g}",
            "Size as arrays": byte_size(plan.nbytes),
        }
    )
    exporting.leak_warning(here, plan)
    exporting.export_button(here, plan)
    frame.small_print(plan.notes)
    exporting.outcome(here, plan)
