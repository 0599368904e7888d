"""The pages in Chromium, against a plain Streamlit app that shows and exports the same."""

import statistics
from functools import partial

from bench_dashboard import launched
from browser import chromium
from harness import FASHION, Result, empty_cache, on_unusual_inputs, saved, seconds, titled

import mnistlab

PLAIN_APP = """
import io
import numpy as np, pandas as pd, plotly.express as px, streamlit as st
from sklearn.model_selection import train_test_split

arrays = st.cache_resource(lambda: dict(np.load("source.npz")))()
x, y = arrays["x"], arrays.get("y", np.zeros(len(arrays["x"]), int))

def prepared(images):
    pad = st.session_state.get("pad", 0)
    return np.pad(images, [(0, 0), (pad, pad), (pad, pad), (0, 0)][: images.ndim])

def first():
    st.button("Ready")

def labels():
    st.plotly_chart(px.bar(pd.Series(y).value_counts()))
    for image in (np.mean, np.std):
        st.image([image(x[y == label], 0).astype(x.dtype) for label in np.unique(y)[:50]], clamp=True)
    st.plotly_chart(px.bar(np.bincount(x.ravel()) if x.dtype == "uint8" else np.histogram(x, 64)[0]))

def preprocess():
    st.session_state.pad = st.number_input("Padding", 0)
    for column, images in zip(st.columns(2), (x[:10], prepared(x[:10]))):
        column.plotly_chart(px.imshow(images[0]), key=str(id(column)))
        column.image(list(images), clamp=True)

def export():
    x_train, x_test, y_train, y_test = train_test_split(x, y, test_size=0.2, stratify=y, random_state=0)
    st.table({"train": np.bincount(y_train)[:50], "test": np.bincount(y_test)[:50]})

    def content():
        np.savez(file := io.BytesIO(), prepared(x_train), prepared(x_test), y_train, y_test)
        return file.getvalue()

    st.download_button("Export", content, "dataset.npz")

st.html('<p class="heading">Plain</p>')
pages = [st.Page(page, title=page.__name__.title()) for page in (first, labels, preprocess, export)]
st.navigation(pages, position="top").run()
"""


def run(scratch):
    few = mnistlab.load(FASHION)[:500]
    with chromium() as browser:
        yield from titled(compare(browser, scratch, few.images[:], few.labels), "500 images")
        yield from on_unusual_inputs(partial(compare, browser), scratch)


def compare(browser, folder, x, y):
    source = saved(folder / "source.npz", x, y)
    steps = {
        "Open Labels": lambda tab: tab.go("Labels"),
        "Open Preprocess and pad": lambda tab: tab.go("Preprocess").enter("Padding", 2),
        "Open Export and download": lambda tab: tab.go("Export").export(folder / "got"),
    }
    times = {step: ([], []) for step in steps}
    for side in (0, 1) * 3:
        empty_cache()
        with launched(browser, source if side else None, folder, PLAIN_APP) as (tab, _):
            tab.settle()
            for step, take in steps.items():
                times[step][side].append(seconds(partial(take, tab)))
                assert not tab.page.get_by_test_id("stException").count(), tab.text
    for step, both in times.items():
        yield Result(step, "plain Streamlit app", *map(statistics.median, both))
