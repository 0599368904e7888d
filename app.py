"""The mnistlab dashboard. Start it with `mnistlab`, or with `streamlit run app.py`."""

import streamlit as st
from starlette.middleware import Middleware

from mnistlab.dashboard import files, frame, review
from mnistlab.dashboard.guard import Guard

PAGES = ("browse", "labels", "audit", "map", "preprocess", "export", "open")


def main() -> None:
    pages = [st.Page(f"pages/{name}.py", title=name.capitalize()) for name in PAGES]
    frame.run(st.navigation(pages, position="top").run)


# `streamlit run` finds this call by parsing the file, so it has to be written here.
app = st.App(
    main,
    lifespan=frame.lifespan,
    routes=[*files.ROUTES, *review.ROUTES],
    middleware=[Middleware(Guard)],
    on_script_error=frame.on_script_error,
)
