"""Open: an upload, a path or a dataset by name, beside what was understood of it."""

import streamlit as st

from mnistlab.dashboard import frame, opening, settings, workspace
from mnistlab.dashboard.files import Upload
from mnistlab.dashboard.workspace import Attempt
from mnistlab.loading.catalogue import entries
from mnistlab.views.cards import figure, figure_row
from mnistlab.views.pictures import class_name, strip, variety
from mnistlab.wording import byte_size, dimensions, listing, markdown_text

here = workspace.current()
dataset, info = here.dataset, here.dataset.info
frame.heading("Open")
left, right = st.columns([4, 7], gap="medium")

with left:
    files = st.file_uploader(
        "Drop your files (IDX, NPZ, CSV, Parquet…) or a ZIP of a folder",
        accept_multiple_files=True,
        key=f"{here.version}-upload",
    )
    if files and here.choices.get("uploaded") != (uploaded := [file.file_id for file in files]):
        here.choices["uploaded"] = uploaded
        with frame.errors_shown():
            upload = Upload(files)
            opening.try_to_open(here, Attempt(tuple(map(str, upload.paths)), {}, upload))
    with (
        st.form("path", border=False),
        st.container(horizontal=True, wrap=False, vertical_alignment="bottom"),
    ):
        inside = markdown_text(f"Inside {listing(settings.current.allowed)}. Add folders with --allow.")
        path = (
            st.text_input("Or a file or folder on this machine", placeholder="data/mnist", help=inside)
            .strip()
            .strip("\"'")
        )
        if st.form_submit_button("Open path") and path:
            opening.try_to_open(here, Attempt((path,), {}))
    if st.button("Open the sample of 5,000 MNIST digits", width="stretch"):
        opening.try_to_open(here, Attempt(("sample",), {}, is_name=True))
    if here.failed:
        opening.show_failure(here, here.failed)

with right:
    frame.messages()
    with st.container(border=True):
        with st.container(horizontal=True, vertical_alignment="center"):
            frame.section(info.name, "is open")
            if st.button("Browse it", type="primary", size="small"):
                here.look_at(here.grid.filter)
        low, high = dataset.value_range
        labels = f"{len(dataset.class_counts):,} classes" if dataset.class_counts else "none"
        column = (
            f", from column: {info.understood['label_column']}"
            if dataset.class_counts and "label_column" in info.understood
            else ""
        )
        splits = ", ".join(f"{name} {size:,}" for name, size in dataset.split_sizes.items())
        frame.facts(
            {
                "Format": info.format,
                "Shape": dimensions(dataset.image_shape),
                "Range": f"{low:g} to {high:g}",
                "Labels": labels + column,
                "Splits": splits,
            }
        )
        rows = variety(dataset, 10)
        st.html(
            figure_row(
                (
                    figure(strip(dataset.whole.images[[row]], (low, high), 56), class_name(dataset, row)[:10])
                    for row in rows
                ),
                gap=10,
            )
        )
        frame.small_print([here.upload.without_folder(note) if here.upload else note for note in info.notes])
        opening.corrections(here)

frame.section("Or fetch a dataset by name", "Each is downloaded once, checked, and kept in the cache.")
listed = list(entries().values())
for start in range(0, len(listed), 4):
    for place, entry in zip(st.columns(4), listed[start : start + 4], strict=False):
        with place.container(border=True, height="stretch", gap="xsmall"):
            size = (
                "Downloaded"
                if entry.is_downloaded()
                else byte_size(entry.download_bytes)
                if entry.download_bytes
                else "Size not published"
            )
            st.markdown(
                f"**{entry.title}**  \n{entry.description}",
            )
            st.caption(f"{size} · Licence: {entry.licence}")
            st.space("stretch")
            with st.container(horizontal=True):
                if st.button("Open", key=f"fetch-{entry.name}", size="small"):
                    opening.try_to_open(here, Attempt((entry.name,), {}, is_name=True))
                with st.popover("About", type="tertiary", size="small"):
                    st.markdown(
                        f"`{entry.name}`, version {entry.version or 'not stated'}\n\n{entry.homepage}\n\n"
                        f"Cite: {markdown_text(entry.citation)}"
                    )
