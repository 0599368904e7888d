"""Widgets that show state kept elsewhere, so that it survives a page change, a preset and a reload."""

from collections.abc import Callable, Mapping
from typing import Any

import streamlit as st

from mnistlab.dashboard import workspace
from mnistlab.errors import MnistlabError

Widget = Callable[..., Any]


def guarded(action: Callable[..., object]) -> Callable[..., None]:
    """For callbacks: a refusal becomes a message, and the state stays as it was."""

    def run(*arguments: Any) -> None:
        try:
            action(*arguments)
        except MnistlabError as error:
            workspace.current().messages.append(("error", str(error)))

    return run


def bound(widget: Widget, label: str, value: Any, change: Callable[[Any], object], **options: Any) -> None:
    """A widget that shows `value` and calls `change` with what the user enters."""
    key = f"{workspace.current().version}-{options.pop('key', label)}"
    if key not in st.session_state or st.session_state[key] != value:
        st.session_state[key] = value
    if widget is st.number_input:
        options["value"] = None if "placeholder" in options else "min"  # Only with None can it be cleared.
    widget(label, key=key, on_change=guarded(lambda: change(st.session_state[key])), **options)


def among(titles: Mapping[Any, str]) -> dict[str, Any]:
    """The options of a widget that offers a choice."""
    return {"options": list(titles), "format_func": lambda option: titles.get(option, str(option))}


def setting(widget: Widget, label: str, name: str, **options: Any) -> None:
    """A widget for one setting of the recipe. In a list of choices, "" stands for None."""
    here = workspace.current()
    value = getattr(here.settings, name)
    value = "" if value is None and widget is st.selectbox else value
    bound(widget, label, value, lambda new: here.edit(**{name: None if new == "" else new}), **options)


def choice(widget: Widget, label: str, default: Any, **options: Any) -> Any:
    """A page's own small choice, kept in the workspace."""
    choices = workspace.current().choices
    key = options.get("key", label)
    if "options" in options and choices.get(key) not in options["options"]:
        choices.pop(key, None)
    value = choices.get(key, default)
    bound(widget, label, value, lambda new: choices.update({key: default if new is None else new}), **options)
    return value
