"""The pages in Chromium, against a plain Streamlit app that shows and exports the same."""

import re
import statistics

import numpy as np
from bench_dashboard import launched
from browser import chromium
from harness import FASHION, Result, colour_photos, empty_cache, seconds

import mnistlab

PLAIN_APP = """
import io
import numpy as np, pandas as pd, plotly.express as px, streamlit as st
from sklearn.model_selection import train_test_split

x, y = st.cache_resource(lambda: tuple(np.load("source.npz").values()))()

def prepared(images):
    pad = st.session_state.get("pad", 0)
    return np.pad(images, [(0, 0), (pad, pad), (pad, pad), (0, 0)][: images.ndim])

def first():
    st.button("Ready")

def labels():
    st.plotly_chart(px.bar(pd.Series(y).value_counts()))
    for image in (np.mean, np.std):
        st.image([image(x[y == label], 0).astype(np.uint8) for label in np.unique(y)])
    st.plotly_chart(px.bar(np.bincount(x.ravel())))

def preprocess():
    st.session_state.pad = st.number_input("Padding", 0)
    for column, images in zip(st.columns(2), (x[:10], prepared(x[:10]))):
        column.plotly_chart(px.imshow(images[0]), key=str(id(column)))
        column.image(list(images))

def export():
    x_train, x_test, y_train, y_test = train_test_split(x, y, test_size=0.2, stratify=y, random_state=0)
    st.table({"train": np.bincount(y_train), "test": np.bincount(y_test)})

    def content():
        np.savez(file := io.BytesIO(), prepared(x_train), prepared(x_test), y_train, y_test)
        return file.getvalue()

    st.download_button("Export", content, "dataset.npz")

st.html('<p class="heading">Plain</p>')
pages = [st.Page(page, title=page.__name__.title()) for page in (first, labels, preprocess, export)]
st.navigation(pages, position="top").run()
"""


def run(scratch):
    fashion, source = mnistlab.load(FASHION), scratch / "source.npz"
    steps = {
        "Open Labels": lambda tab: tab.go("Labels"),
        "Open Preprocess and pad": lambda tab: tab.go("Preprocess").enter("Padding", 2),
        "Open Export and download": lambda tab: tab.go("Export").download(
            re.compile("Export$"), scratch / "got"
        ),
    }
    with chromium() as browser:
        for title, x in (
            ("500 images", fashion.images[:500]),
            ("10,000 colour 64×64", colour_photos(fashion)),
        ):
            np.savez(source, x=x, y=fashion.labels[: len(x)])
            times = {step: ([], []) for step in steps}
            for side in (0, 1) * 3:
                empty_cache()
                with launched(browser, source if side else None, scratch, PLAIN_APP) as (tab, _):
                    tab.settle()
                    for step, take in steps.items():
                        times[step][side].append(seconds(lambda: take(tab)))  # noqa: B023
            for step, both in times.items():
                yield Result(f"{step}, {title}", "plain Streamlit app", *map(statistics.median, both))
