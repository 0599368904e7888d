"""Labels: class balance, and what each class looks like on average."""

import streamlit as st

from mnistlab.dashboard import frame, workspace
from mnistlab.dashboard.controls import among, choice
from mnistlab.quality.statistics import balance, counts_by_split, pixel_statistics
from mnistlab.views import cards, charts
from mnistlab.views.browsing import Filter

CLASSES_AT_ONCE = 50

here = workspace.current()
dataset = here.dataset
frame.heading("Labels")
frame.messages()

if dataset.class_counts:
    counts = here.remembered("counts", None, lambda: counts_by_split(dataset))
    is_well, sentences = balance(counts, dataset.class_names)
    frame.say("success" if is_well else "warning", " ".join(sentences))
    left, right = st.columns([7, 2 + len(counts) / 2], gap="medium")
    with left:
        with st.container(horizontal=True, vertical_alignment="center"):
            frame.section("Images by class", "Click a bar to browse its images.")
            units = among({False: "Counts", True: "Shares"})
            shares = choice(
                st.segmented_control,
                "Unit",
                False,
                required=True,
                size="small",
                label_visibility="collapsed",
                **units,
            )
        figure = here.remembered("histogram", shares, lambda: charts.label_histogram(dataset, shares=shares))
        for point in frame.chart(figure, on_select="rerun", selection_mode="points").selection.points:
            here.look_at(
                Filter(
                    split=list(counts)[point["curve_number"]],
                    classes=(list(dataset.class_counts)[point["point_index"]],),
                )
            )
    with right:
        st.html(cards.count_table(counts, dataset.class_names, shares))
else:
    frame.say(
        "info",
        "This dataset has no labels, so there are no classes to balance. Its pixels are described below.",
    )

classes = list(dataset.class_counts)
frame.section(
    "Mean and deviation", "The average image of each class, and beside it where its images differ most."
)
if len(classes) > CLASSES_AT_ONCE:
    start = CLASSES_AT_ONCE * (st.pagination(-(-len(classes) // CLASSES_AT_ONCE)) - 1)
    classes = classes[start : start + CLASSES_AT_ONCE]
found = here.remembered("pixels", classes, lambda: pixel_statistics(dataset, classes))
st.html(
    cards.class_averages(
        found, [dataset.class_names[label] for label in classes] or ["all images"], dataset.value_range
    )
)
frame.section("Pixel values")
frame.chart(charts.pixel_histogram(found), height=240)
