"""What surrounds every page: style, messages, progress, and errors in plain words."""

import inspect
import threading
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from html import escape
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import streamlit as st

from mnistlab import progress
from mnistlab.dashboard import workspace
from mnistlab.errors import MnistlabError
from mnistlab.wording import markdown_text

if TYPE_CHECKING:
    import matplotlib.figure
    from plotly.graph_objects import Figure

_STYLE = f"<style>{Path(__file__).with_name('style.css').read_text('utf-8')}</style>"
_LOGO = Path(__file__).with_name("logo.svg").read_text("utf-8")
# The logo's square. The browser would fetch a Material icon from another host, and an emoji is slow to check.
_ICON = _LOGO.replace("126", "28")


def run(page: Callable[[], object]) -> None:
    st.set_page_config(page_title="mnistlab", page_icon=_ICON, layout="wide")
    st.html(_STYLE)
    st.logo(_LOGO, size="medium")
    with reporting():
        here = workspace.enter()
        try:
            page()
        finally:
            here.publish()


@contextmanager
def reporting() -> Iterator[None]:
    """Show the progress and the refusals of the block, in its place."""
    bar = st.empty()

    def show(label: str, share: float | None) -> None:
        if share is None:
            bar.empty()
        else:
            bar.progress(share, markdown_text(label))

    with progress.reporting(show), errors_shown():
        yield


def heading(title: str = "") -> None:
    """The page's title and the open dataset, on one line."""
    dataset = workspace.current().dataset
    name = escape(dataset.info.name)
    first, rest = (escape(title), f"{name} · ") if title else (name, "")
    st.html(f'<div class="heading"><h1>{first}</h1><span>{rest}{escape(dataset.summary)}</span></div>')


def messages() -> None:
    """Anything that an action left to say. One container, so that what follows keeps its place."""
    pending = workspace.current().messages
    with st.container(key="messages"):
        while pending:
            say(*pending.pop(0))


def say(kind: str, text: object) -> None:
    """An error, warning, info or success box. The text stays text."""
    getattr(st, kind)(markdown_text(text))


def section(title: str, note: str = "") -> None:
    st.html(f'<div class="section"><h2>{escape(title)}</h2><span>{escape(note)}</span></div>')


def facts(values: dict[str, str]) -> None:
    """A row of named figures."""
    cells = (f"<div><dt>{escape(name)}</dt><dd>{escape(value)}</dd></div>" for name, value in values.items())
    st.html(f'<dl class="facts">{"".join(cells)}</dl>')


def small_print(lines: Sequence[str]) -> None:
    if lines:
        st.caption("  \n".join(map(markdown_text, lines)))


def chart(figure: "Figure", **options: Any) -> Any:
    options.setdefault("config", {"displayModeBar": False})
    return st.plotly_chart(figure, **options)


def png_button(
    label: str, draw: Callable[[], "matplotlib.figure.Figure"], file_name: str, **options: Any
) -> None:
    """Offers a Matplotlib figure, which is drawn only when the button is pressed."""

    def content() -> bytes:
        from mnistlab.views.sheets import png

        return png(draw())

    st.download_button(label, content, file_name, "image/png", on_click="ignore", **options)


@contextmanager
def errors_shown() -> Iterator[None]:
    try:
        yield
    except MnistlabError as error:
        say("error", error)


@asynccontextmanager
async def lifespan(_: object) -> AsyncIterator[None]:
    """While the browser fetches its scripts, do the slow things that Streamlit leaves to a page's first run."""

    def warm_up() -> None:
        import_module("PIL.Image")
        inspect.stack()  # Streamlit calls this once, and the first call looks up the file of every module.

    threading.Thread(target=warm_up, daemon=True).start()
    yield


def on_script_error(error: Exception) -> bool:
    """A fault of ours. Streamlit has already written the traceback to the terminal."""
    say(
        "error",
        f"mnistlab ran into a fault of its own ({type(error).__name__}). The terminal has the details.",
    )
    return True
