"""The parts of the Export page."""

import re
from html import escape
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

import mnistlab
from mnistlab.dashboard import frame
from mnistlab.dashboard.controls import among, bound, guarded
from mnistlab.dashboard.files import Download
from mnistlab.dashboard.workspace import Workspace
from mnistlab.formats.registry import WRITERS, writer
from mnistlab.output.code import command_line, python_code
from mnistlab.output.export import export, prepare_job
from mnistlab.output.rebuild import difference, read_stored
from mnistlab.prepare.plan import Plan
from mnistlab.views import cards
from mnistlab.wording import byte_size


def format_controls(here: Workspace) -> None:
    def choose(name: str) -> None:
        here.format, here.options = name, {}

    def option(name: str, about: Any) -> None:
        def change(new: Any) -> None:
            here.options = {**here.options, name: new}

        title, value = name.replace("_", " ").capitalize(), here.options.get(name, about)
        if isinstance(about, tuple):
            bound(
                st.selectbox,
                title,
                here.options.get(name, about[0]),
                change,
                options=about,
                key=f"{here.format} {name}",
            )
        elif isinstance(about, int):
            bound(st.number_input, title + ("" if about else " (0: single images)"), value, change, step=1)
        else:
            bound(st.text_input, title, value, change)

    bound(
        st.selectbox,
        "Format",
        here.format,
        choose,
        **among({one.name: f"{one.name}: {one.summary}" for one in WRITERS}),
    )
    if options := writer(here.format).options:
        with st.container(horizontal=True, wrap=False):
            for name, about in options.items():
                option(name, about)


def decisions_control(here: Workspace) -> None:
    if decisions := here.journal.decisions():
        title = f"Apply my decisions: {decisions.summary}"
        bound(
            st.toggle,
            title,
            here.uses_decisions,
            lambda new: setattr(here, "uses_decisions", new),
            key="decisions",
        )


def recipe_files(here: Workspace) -> None:
    key = f"{here.version}-recipe file"

    def load() -> None:
        if file := st.session_state[key]:
            recipe, manifest = read_stored(file.getvalue(), file.name)
            here.adopt(recipe)
            if manifest:
                here.format, here.options = writer(manifest.format).name, manifest.options
            if manifest and (reason := difference(manifest, here.dataset)):
                here.messages.append(("warning", f"{file.name} {reason}, so the export will differ."))
            else:
                here.messages.append(("success", f"Loaded {file.name}."))

    with st.container(horizontal=True):
        st.download_button(
            "Save recipe", here.recipe.to_json, "recipe.json", "application/json", on_click="ignore"
        )
        with st.popover("Load recipe"):
            st.file_uploader(
                "A recipe.json or an export's manifest.json", "json", key=key, on_change=guarded(load)
            )


def leak_warning(here: Workspace, plan: Plan) -> None:
    """Identical images are always checked; near-duplicates, once an audit has found them."""
    audit = here.audit

    def count() -> int:
        return len(plan.leaks(audit.pairs("near_duplicates") if audit else ()))

    leaks = here.remembered("leaks", (plan.recipe.of_rows(), audit), count) if len(plan.splits) > 1 else 0
    if not leaks:
        return
    problem = (
        f"This split leaks: {leaks:,} images have {'a' if audit else 'an identical'} copy in another split."
    )
    decided = plan.recipe.decisions.together if plan.recipe.decisions else ()
    if audit and plan.recipe.split and not set(map(tuple, audit.groups())) <= set(decided):
        frame.say("warning", problem)
        title = "Keep near-duplicates together"
        st.button(title, on_click=guarded(lambda: here.decide(title, together=audit.groups())))
    else:
        frame.say("warning", f"{problem} Drop the copies on the Audit page, or deal new splits.")


@st.fragment  # Pressing it changes nothing else on the page.
def export_button(here: Workspace, plan: Plan) -> None:
    with frame.reporting():
        _build_or_offer(here, plan)


def _build_or_offer(here: Workspace, plan: Plan) -> None:
    prepare_job(plan, here.format, here.options)  # A refusal shows in place of the button.
    wanted = (plan.recipe, here.format, here.options)
    place, is_new = st.empty(), False
    if not here.built or here.built[0] != wanted:
        here.built = None
        if not place.button("Export", type="primary", width="stretch", icon=":material/download:"):
            return
        place.button("Exporting…", width="stretch", disabled=True)
        name = re.sub(r"\W+", "-", here.dataset.info.name).strip("-").lower()[:60] or "dataset"
        download = Download(f"{name}-{here.format}.zip")
        export(plan, download.file, here.format, **here.options)
        here.built, is_new = (wanted, download), True
    download = here.built[1]
    text = f"Download {download.name} ({byte_size(download.file.stat().st_size)})"
    start = "<script>document.querySelector('a.download').click()</script>" if is_new else ""
    place.html(
        f'<a class="download" href="{download.link}" download>{escape(text)}</a>{start}',
        unsafe_allow_javascript=True,
    )


@st.fragment  # A whole rerun would stop an export that is being built.
def outcome(here: Workspace, plan: Plan) -> None:
    """Only the open tab is drawn: the code's highlighter is the slowest script on the page."""
    counts, python, command = st.tabs(
        ["What you get", "Python", "Command line"], on_change="rerun", key="shown"
    )
    if not counts.open:
        _code(here, python, command)
        return
    with counts:
        st.html(here.remembered("plan table", plan, lambda: cards.plan_table(plan)))
        about = "A PNG of up to 200 of these images"
        frame.png_button(
            "Contact sheet", lambda: mnistlab.contact_sheet(plan, 200), "contact-sheet.png", help=about
        )


def _code(here: Workspace, python: DeltaGenerator, command: DeltaGenerator) -> None:
    info = here.dataset.info
    source = [path.name for path in here.upload.paths] if here.upload else info.source
    source = source if here.dataset is here.dataset.whole else ()  # No path gives a notebook's subset.
    arguments = (source, info.hints, here.recipe, here.format, here.options)
    where = (
        "Run it in the folder that holds the files you uploaded."
        if here.upload
        else "Run it where you started mnistlab."
    )
    python.code(python_code(*arguments), "python", wrap_lines=True)
    if source:
        command.code(command_line(*arguments), "bash", wrap_lines=True)
        for tab in (python, command):
            tab.caption(where)
    else:
        command.caption("This dataset came from a notebook, so no command can open it. Use the Python code.")
