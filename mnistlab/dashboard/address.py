"""Browse's filters in the address, so that a view can be bookmarked."""

from collections.abc import Sequence
from contextlib import suppress

import streamlit as st

import mnistlab
from mnistlab.dashboard.workspace import Workspace
from mnistlab.views.browsing import ORDERS, Filter, first_filter, orders_for


def read_filter(here: Workspace) -> None:
    """When a tab begins, take its filters from the address. What does not fit the dataset is ignored."""
    if not st.session_state.pop("follows_address", False):
        return
    given, dataset = st.query_params, here.dataset
    finding, order = given.get("finding"), given.get("order")
    if finding or (order in ORDERS and order not in orders_for(dataset, None)):
        from mnistlab.quality.audit import FINDINGS

        finding = finding if finding in FINDINGS else None
        here.audit = here.audit or mnistlab.audit(dataset)
    here.grid.filter = Filter(
        split=given.get("split") if given.get("split") in dataset.splits else None,
        classes=tuple(label for label in dataset.class_counts if str(label) in given.get_all("class")),
        finding=finding,
        order=order if order and order in orders_for(dataset, here.audit) else first_filter(dataset).order,
    )
    with suppress(ValueError):
        here.refilter(seed=abs(int(given.get("seed", 0))))


def write_filter(here: Workspace) -> None:
    wanted = here.grid.filter
    usual = here.remembered("first filter", None, lambda: first_filter(here.dataset))
    values: dict[str, Sequence[object]] = {
        "split": [wanted.split],
        "class": list(map(str, wanted.classes)),
        "finding": [wanted.finding],
        "order": [wanted.order != usual.order and wanted.order],
        "seed": [wanted.order == "shuffled" and str(wanted.seed)],
    }
    for name, listed in values.items():
        texts = [value for value in listed if isinstance(value, str)]
        if texts != st.query_params.get_all(name):
            if texts:
                st.query_params[name] = texts
            else:
                del st.query_params[name]
