"""The grid on a page, and the decisions made with it."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

import numpy as np
import streamlit as st

from mnistlab.dashboard import frame, workspace
from mnistlab.dashboard.controls import guarded
from mnistlab.prepare.decisions import Decisions
from mnistlab.views.grid import SCRIPT, STYLE, Event, Grid
from mnistlab.wording import counted, markdown_text

_MOST_CLASSES_OFFERED = 2000


def decide(
    title: str, drop: Iterable[int] = (), relabel: Mapping[int, int] | None = None, together: Any = ()
) -> None:
    """Save a decision at once, and have the recipe carry it."""
    here = workspace.current()
    here.journal.record(title, Decisions.on(here.dataset, drop=drop, relabel=relabel, together=together))
    here.uses_decisions = True


def decisions_bar() -> None:
    """What has been decided so far, with undo."""
    journal = workspace.current().journal
    if steps := journal.steps():
        decisions = journal.decisions()
        with st.container(horizontal=True, vertical_alignment="center", border=True):
            st.markdown(
                f"**Saved decisions:** {decisions.summary if decisions else 'no changes'}. "
                "They apply to exports; the findings here describe the source.",
                width="stretch",
            )
            last = steps[-1]
            st.button(
                f"Undo: {markdown_text(last.title)}",
                on_click=guarded(journal.undo),
                args=[last.id],
                icon=":material/undo:",
            )


@st.fragment
def show_grid(grid: Grid, key: str, **look: str) -> None:
    """Paging and selecting run only this again."""
    here = workspace.current()
    key = f"{here.version}-{key}"
    with frame.errors_shown():
        if decided := grid.receive(st.session_state.get(key, {}).get("message") or {}):
            for event in decided:
                guarded(_act)(grid, event)
            st.rerun()
        steps, names = here.journal.steps(), here.dataset.class_names
        payload = grid.payload(
            here.audit,
            here.journal.decisions() if steps else None,
            classes=[(str(label), name) for label, name in names.items()][:_MOST_CLASSES_OFFERED],
            undo=steps[-1]._asdict() if steps else None,
            **look,
        )
        _component()(key=key, data=payload, on_message_change=lambda: None)


def _act(grid: Grid, event: Event) -> None:
    here, rows = workspace.current(), np.flatnonzero(grid.selected).tolist()
    if event["type"] == "undo":
        here.journal.undo(event["step"])
    elif rows and event["type"] == "drop":
        decide(f"Drop {counted(len(rows), 'image')}", drop=rows)
    elif rows and event["type"] == "relabel":
        label = int(event["label"])
        title = f"Relabel {counted(len(rows), 'image')} as {here.dataset.class_names[label]}"
        decide(title, relabel=dict.fromkeys(rows, label))
    grid.selected[:] = False


@cache
def _component() -> Any:
    return st.components.v2.component("mnistlab_grid", js=SCRIPT, css=STYLE)
