"""The controls of the recipe: those for pixels on Preprocess, and those for rows on Export."""

from functools import partial
from typing import Any

import streamlit as st

from mnistlab.dashboard import frame
from mnistlab.dashboard.controls import among, bound, guarded, setting
from mnistlab.dashboard.workspace import PROPOSED_SPLIT, Workspace
from mnistlab.dataset import SPLIT_ORDER
from mnistlab.errors import SettingError
from mnistlab.prepare.checks import DTYPES
from mnistlab.prepare.recipe import ORIENTATIONS, PRESETS
from mnistlab.views.pictures import class_titles

_PRESET_TITLES = {
    "keras": "Keras",
    "pytorch": "PyTorch",
    "sklearn": "scikit-learn",
    "tiny-dnn": "tiny-dnn (LeNet)",
    "arrayfire": "ArrayFire",
    "mnist-like": "MNIST-like",
}
_SCALINGS = {
    "none": "None",
    "unit": "0 to 1",
    "signed": "−1 to 1",
    "standard": "Standardize",
    "other": "Other",
}
_SCALES = {"none": None, "unit": (0, 1), "signed": (-1, 1), "standard": None, "other": (0, 255)}
_LAYOUTS = {
    "stored": "As stored",
    "channels_first": "Channels first (PyTorch)",
    "channels_last": "Channels last (Keras)",
    "flat": "Flat (scikit-learn)",
    "samples_last": "Samples last (ArrayFire)",
}
_FITS = {"contain": "Fit inside", "cover": "Crop to fill", "stretch": "Stretch", "mnist": "Like MNIST"}
_METHODS = {"stratified": "Stratified", "random": "Plain random", "bernoulli": "Bernoulli"}


def _line() -> Any:
    return st.container(horizontal=True, wrap=False, vertical_alignment="bottom")


def presets(here: Workspace) -> None:
    def apply(name: str) -> None:
        here.settings = here.settings.with_preset(name)

    def reset() -> None:
        here.settings = here.settings.without_transforms()

    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        st.caption("Presets", width="content")
        for name in PRESETS:
            kind: Any = "primary" if here.settings.follows(name) else "secondary"
            st.button(_PRESET_TITLES[name], on_click=guarded(apply), args=[name], type=kind, size="small")
        st.button("Reset", on_click=reset, type="tertiary", size="small")


def pixels(here: Workspace) -> None:
    now = here.settings
    x, y = now.pad
    with _line():
        # While the two are equal, the first sets both: most people want an even border.
        bound(
            st.number_input,
            "Padding",
            x,
            lambda new: here.edit(pad=(new, new if x == y else y)),
            step=1,
            help="Pixels added left and right",
        )
        bound(st.number_input, "Above, below", y, lambda new: here.edit(pad=(x, new)), step=1)
        setting(st.number_input, "Border value", "fill", step=1.0, format="%g", placeholder="darkest")
    scaling = (
        "standard"
        if now.standardize
        else next((name for name, span in _SCALES.items() if span == now.scale), "other")
    )

    def rescale(name: str) -> None:
        here.edit(scale=_SCALES[name], standardize=name == "standard")

    bound(
        st.segmented_control, "Scaling", scaling, rescale, required=True, width="stretch", **among(_SCALINGS)
    )
    if scaling == "other" and now.scale:
        low, high = map(float, now.scale)
        with _line():
            bound(
                st.number_input, "From", low, lambda new: here.edit(scale=(new, high)), step=0.5, format="%g"
            )
            bound(st.number_input, "To", high, lambda new: here.edit(scale=(low, new)), step=0.5, format="%g")
    with _line():
        setting(st.selectbox, "Layout", "layout", **among(_LAYOUTS))
        types = {"": "Automatic"} | {name: name for name in DTYPES}
        setting(st.selectbox, "Type", "dtype", width=130, **among(types))
    _shaping(here)


def _shaping(here: Workspace) -> None:
    now = here.settings

    def resize(height: int | None, width: int | None) -> None:
        here.edit(
            size=(height, width) if height and width else None, fit=now.fit if height and width else None
        )

    height, width = now.size or (None, None)
    with _line():
        side: dict[str, Any] = {"step": 1, "placeholder": "as is"}
        bound(
            st.number_input,
            "Resize: height",
            height,
            lambda new: resize(new, new if height == width else width),
            **side,
        )
        bound(st.number_input, "Width", width, lambda new: resize(height or new, new), **side)
        setting(st.selectbox, "Fit", "fit", disabled=not now.size, **among(_FITS))
    with _line():
        turns = {"": "As stored"} | {name: name.replace("_", " ").capitalize() for name in ORIENTATIONS}
        setting(st.selectbox, "Orientation", "orient", **among(turns))
        setting(
            st.selectbox, "Invert", "invert", **among({False: "No", True: "Yes", "auto": "If ink is dark"})
        )
        setting(
            st.number_input,
            "Binarize above",
            "binarize",
            step=0.05,
            format="%g",
            placeholder="off",
            help="A share of the value range, such as 0.5",
        )
    if len(here.dataset.image_shape) == 3:
        setting(st.toggle, "Turn colour into grey", "grey")


def splits(here: Workspace) -> None:
    now, dataset = here.settings, here.dataset

    def choose(is_new: bool) -> None:
        here.edit(split=PROPOSED_SPLIT if is_new else None, validation=None)

    kinds = {False: "Keep the source's splits", True: "Deal new splits"}
    bound(
        st.segmented_control,
        "Splits",
        bool(now.split),
        choose,
        required=True,
        width="stretch",
        label_visibility="collapsed",
        **among(kinds),
    )
    with _line():
        _shares(here)
        setting(st.number_input, "Seed", "seed", step=1)
    with st.expander(
        "Method, folds and groups", expanded=bool(now.fold or now.group_by or now.method != "stratified")
    ):
        with _line():
            setting(st.selectbox, "Method", "method", **among(_METHODS))
            if dataset.whole.columns:
                setting(
                    st.selectbox,
                    "Keep together by",
                    "group_by",
                    **among({"": "Nothing"} | {name: name for name in dataset.whole.columns}),
                )
        index, count = now.fold or (0, None)
        with _line():
            bound(
                st.number_input,
                "Folds",
                count,
                lambda new: here.edit(fold=new and (min(index, new - 1), new)),
                step=1,
                placeholder="none",
            )
            bound(
                st.number_input,
                "Validation fold, from 0",
                index,
                lambda new: here.edit(fold=(new, count)),
                step=1,
                disabled=not count,
            )


def _shares(here: Workspace) -> None:
    shares = here.settings.split or {}
    percent: dict[str, Any] = {"step": 5.0, "format": "%g"}
    if not shares or here.settings.validation or not shares.keys() <= set(SPLIT_ORDER):
        frame.small_print([f"{name} {share:.0%}" for name, share in shares.items()])
        dealt = shares or here.dataset.splits
        bound(
            st.number_input,
            "Validation, % of train",
            round(100.0 * (here.settings.validation or 0), 6),
            lambda new: here.edit(validation=new / 100 or None),
            disabled="train" not in dealt or "validation" in dealt,
            **percent,
        )
        return

    def reshare(name: str, value: float) -> None:
        others = {other: shares.get(other, 0) for other in ("validation", "test")} | {
            name: round(value / 100, 8)
        }
        if (rest := round(1 - sum(others.values()), 8)) <= 0:
            raise SettingError("Validation and test would take everything. Leave a share for train.")
        here.edit(split={"train": rest} | {other: share for other, share in others.items() if share})

    for name in ("test", "validation"):
        value = round(100.0 * shares.get(name, 0), 6)
        bound(
            st.number_input,
            f"{name.capitalize()} %",
            value,
            partial(reshare, name),
            **percent,
        )


def labels(here: Workspace) -> None:
    dataset = here.dataset
    with _line():
        if dataset.class_counts:
            chosen = [dataset.label_of(one) for one in here.settings.classes or ()]
            titles = among(class_titles(dataset.class_names))
            bound(
                st.multiselect,
                "Classes",
                chosen,
                lambda new: here.edit(classes=new or None),
                placeholder="All",
                key="kept classes",
                **titles,
            )
        title = "At most, per class" if dataset.class_counts else "At most, in all"
        setting(st.number_input, title, "max_per_class", step=10, placeholder="all", width=160)
    if dataset.class_counts:
        with _line():
            setting(st.toggle, "One-hot labels", "one_hot")
            setting(st.toggle, "Renumber from 0", "renumber")
