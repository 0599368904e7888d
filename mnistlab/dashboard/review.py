"""The grid on a page, and the decisions made with it.

The grid's script posts what the user does to a route, which answers in a third of the time of a rerun.
"""

import secrets
import threading
import weakref
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
import streamlit as st
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from mnistlab.dashboard import workspace
from mnistlab.dashboard.controls import guarded
from mnistlab.dashboard.files import routes_for
from mnistlab.errors import MnistlabError
from mnistlab.views.grid import SCRIPT, STYLE, Event, Grid
from mnistlab.wording import counted, markdown_text

_MOST_CLASSES_OFFERED = 2000
_UNSEEN_BY_THE_PAGE = ("page", "select")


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


def show_grid(grid: Grid, key: str, **look: str) -> None:
    here = workspace.current()
    line = here.remembered(f"{key} line", grid, lambda: _Line(here, grid, look))
    _component()(key=f"{here.version}-{key}", data=line.answer(), on_rerun_change=st.rerun)


class _Line:
    """Answers one grid's script, under a random token, for as long as its tab has that dataset open."""

    def __init__(self, here: workspace.Workspace, grid: Grid, look: Mapping[str, str]) -> None:
        self._here, self._grid, self._look = weakref.ref(here), grid, look
        self._token, self._lock = secrets.token_hex(16), threading.Lock()
        _lines[self._token] = self

    def answer(self, message: Mapping[str, Any] | None = None) -> bytes:
        here, needs_rerun = self._here(), False
        if here is None or here.dataset is not self._grid.dataset:
            raise LookupError
        with self._lock:
            for event in self._grid.receive(message) if message else ():
                needs_rerun |= event["type"] not in _UNSEEN_BY_THE_PAGE
                self._decide(here, event)
            steps, names = here.journal.steps(), here.dataset.class_names
            return self._grid.payload(
                here.audit,
                here.journal.decisions() if steps else None,
                classes=[(str(label), name) for label, name in names.items()][:_MOST_CLASSES_OFFERED],
                undo=steps[-1]._asdict() if steps else None,
                address=f"grid/{self._token}",
                needsRerun=needs_rerun,
                **self._look,
            )

    def _decide(self, here: workspace.Workspace, event: Event) -> None:
        if event["type"] not in ("undo", "drop", "relabel"):
            return
        rows = np.flatnonzero(self._grid.selected).tolist()
        try:
            if event["type"] == "undo":
                here.journal.undo(event["step"])
            elif rows and event["type"] == "drop":
                here.decide(f"Drop {counted(len(rows), 'image')}", drop=rows)
            elif rows:
                label = int(event["label"])
                title = f"Relabel {counted(len(rows), 'image')} as {here.dataset.class_names[label]}"
                here.decide(title, relabel=dict.fromkeys(rows, label))
            self._grid.selected[:] = False
        except MnistlabError as error:
            here.messages.append(("error", str(error)))


_lines: weakref.WeakValueDictionary[str, _Line] = weakref.WeakValueDictionary()


async def _serve(request: Request) -> Response:
    try:
        line = _lines[request.path_params["token"]]
        payload = await run_in_threadpool(line.answer, await request.json())
    except (LookupError, ValueError, TypeError, MnistlabError):
        # The script then asks for a rerun, which shows the page as it now is, or the error.
        return PlainTextResponse("This grid cannot answer that. Reload the page.", 400)
    return Response(payload, headers={"Content-Encoding": "identity"})  # Or it would be gzipped, slowly.


ROUTES = routes_for("/grid/{token}", _serve, methods=["POST"])


@cache
def _component() -> Any:
    return st.components.v2.component("mnistlab_grid", js=SCRIPT, css=STYLE)
