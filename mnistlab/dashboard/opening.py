"""Opening a source from the page, and the controls that correct what was understood."""

from dataclasses import fields, replace
from typing import Any

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from mnistlab.arguments import parse_value
from mnistlab.dashboard import frame, settings
from mnistlab.dashboard.workspace import Attempt, Workspace
from mnistlab.errors import HintNeeded, MnistlabError
from mnistlab.formats.hints import Hints
from mnistlab.loading.load import load_named, load_within
from mnistlab.prepare.recipe import PHOTO_WORKING_SIZE

_HINTS_BY_FORMAT = {
    "pictures": ("size",),
    "tfdata": ("shape", "shard_order"),
    "minibatches": ("shape", "pattern"),
}


def try_to_open(here: Workspace, attempt: Attempt) -> None:
    """If it fails, the dataset that was open stays open."""
    try:
        hints = Hints.of(attempt.hints)
        if attempt.is_name:
            dataset = load_named(attempt.source[0], hints)
        else:
            allowed = [attempt.upload.path.resolve()] if attempt.upload else settings.current.allowed
            dataset = load_within(attempt.source, hints, allowed)
        _ = dataset.value_range
    except MnistlabError as error:
        here.failed = replace(attempt, failure=error.with_traceback(None))
    else:
        here.open(dataset, attempt.upload)
        if (
            context := get_script_run_ctx()
        ):  # Or Streamlit would keep every upload in memory until the tab closes.
            context.uploaded_file_mgr.remove_session_files(context.session_id)
    st.rerun()


def show_failure(here: Workspace, attempt: Attempt) -> None:
    """The one message, and under it the means to answer it."""
    failure = attempt.failure
    text = attempt.upload.without_folder(str(failure)) if attempt.upload else failure
    frame.say("warning" if isinstance(failure, HintNeeded) else "error", text)
    if isinstance(failure, HintNeeded) and failure.choices:
        with st.form("answer", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
            answer = st.selectbox(_title(failure.hint), failure.choices)
            if st.form_submit_button("Open this", type="primary"):
                try_to_open(here, replace(attempt, hints={**attempt.hints, failure.hint: answer}))
    elif isinstance(failure, HintNeeded) or attempt.hints:
        asked = [failure.hint] if isinstance(failure, HintNeeded) else []
        proposed = {"size": PHOTO_WORKING_SIZE} if asked == ["size"] else {}
        _hints_form(here, replace(attempt, hints={**proposed, **attempt.hints}), asked, {}, "Try again")


def corrections(here: Workspace) -> None:
    dataset, info = here.dataset, here.dataset.info
    if not info.source or info.format == "export":
        return
    understood = {"shape": dataset.image_shape, "value_range": dataset.value_range, **info.understood}
    inferred = [name for name in info.understood if name != "shape"]
    names = ["transpose", "value_range", *_HINTS_BY_FORMAT.get(info.format, ("shape",)), *inferred]
    _hints_form(here, Attempt(info.source, info.hints, here.upload), names, understood, "Read again")


def _hints_form(
    here: Workspace, attempt: Attempt, names: list[str], understood: dict[str, Any], action: str
) -> None:
    hints = dict(attempt.hints)
    shown = [hint for hint in fields(Hints) if hint.name in names or hint.name in hints]
    with (
        st.form(f"{here.version}-{action}", border=False),
        st.container(horizontal=True, vertical_alignment="bottom"),
    ):
        for hint in shown:
            given, about = hints.get(hint.name), hint.metadata
            common: dict[str, Any] = {"help": about["meaning"].capitalize(), "width": 135}
            if choices := about["choices"] or (() if about["example"] else (True, False)):
                inferred = understood.get(hint.name, False if isinstance(choices[0], bool) else None)
                index = choices.index(given) if given in choices else None
                hints[hint.name] = st.selectbox(
                    _title(hint.name), choices, index, _spelled, placeholder=_spelled(inferred), **common
                )
            else:
                example = _spelled(understood.get(hint.name)) or (
                    f"e.g. {about['example']}" if not understood else ""
                )
                text = st.text_input(
                    _title(hint.name), _spelled(given), placeholder=example, **common
                ).strip()
                hints[hint.name] = (text if "str" in str(hint.type) else parse_value(text)) if text else None
        if st.form_submit_button(action, type="secondary" if understood else "primary"):
            try_to_open(
                here,
                replace(attempt, hints={name: value for name, value in hints.items() if value is not None}),
            )


def _title(hint: str) -> str:
    return hint.replace("_", " ").capitalize()


def _spelled(value: Any) -> str:
    if isinstance(value, bool):
        return "Yes" if value else "No"
    return ",".join(f"{part:g}" for part in value) if isinstance(value, tuple | list) else str(value or "")
