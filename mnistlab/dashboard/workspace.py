"""What one browser tab has open. The address names it, so that it survives a reload."""

import copy
import secrets
import threading
import weakref
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeVar

import streamlit as st

import mnistlab
from mnistlab.dashboard import settings
from mnistlab.dashboard.files import Download, Upload
from mnistlab.dashboard.handoff import Handoff
from mnistlab.dataset import Dataset
from mnistlab.errors import MnistlabError
from mnistlab.prepare.decisions import Decisions
from mnistlab.prepare.journal import Journal
from mnistlab.prepare.plan import Plan
from mnistlab.prepare.recipe import Recipe
from mnistlab.views.browsing import Filter, FilteredGrid, first_filter

if TYPE_CHECKING:
    from mnistlab.quality.audit import Audit

Value = TypeVar("Value")

PROPOSED_SPLIT = {"train": 0.8, "test": 0.2}
_KEPT_AFTER_CLOSING = 16


@dataclass(frozen=True)
class Attempt:
    """Something the user asked to open."""

    source: tuple[str, ...]
    hints: Mapping[str, Any]
    upload: Upload | None = None
    is_name: bool = False
    failure: MnistlabError | None = None


class Workspace:
    def __init__(self, dataset: Dataset, handoff: Handoff | None = None) -> None:
        self.id, self.handoff = secrets.token_hex(8), handoff
        self.messages: list[tuple[str, str]] = []
        """Kinds and texts, shown once."""
        self.version = 0
        """Counts the datasets opened. Widgets have it in their keys, so that none outlives its dataset."""
        self._begin(dataset, None)
        if handoff and (earlier := handoff.recipe()):
            self.settings = earlier.replace(decisions=None)

    def _begin(self, dataset: Dataset, upload: Upload | None) -> None:
        self.dataset, self.upload, self.journal = dataset, upload, Journal(dataset)
        self.settings = _proposed(dataset)
        """The recipe, apart from its decisions."""
        self.uses_decisions = True
        self.format, self.options = "npz", dict[str, Any]()
        self.grid = FilteredGrid(dataset)
        self.audit: Audit | None = None
        self.failed: Attempt | None = None
        self.built: tuple[object, Download] | None = None
        self.choices: dict[str, Any] = {}
        """Small choices of single pages."""
        self._plan: Plan | None = None
        self._memory: dict[str, tuple[object, Any]] = {}

    def open(self, dataset: Dataset, upload: Upload | None) -> None:
        changed = {
            "recipe": self.settings != _proposed(self.dataset),
            "filters": self.grid.filter != first_filter(self.dataset),
            "selection": self.grid.selected.any(),
            "audit": self.audit is not None,
        }
        cleared = ", ".join(name for name, was_set in changed.items() if was_set)
        note = f" What belonged to {self.dataset.info.name} was cleared: {cleared}." if cleared else ""
        self._begin(dataset, upload)
        self.version += 1
        self.messages.append(("success", f"Opened {dataset.info.name}.{note}"))

    @property
    def recipe(self) -> Recipe:
        """The one recipe that all pages edit."""
        decisions = self.journal.decisions() if self.uses_decisions else None
        return self.remembered(
            "recipe", (self.settings, decisions), lambda: self.settings.replace(decisions=decisions)
        )

    def edit(self, **changes: Any) -> None:
        self.settings = self.settings.replace(**changes)

    def adopt(self, recipe: Recipe) -> None:
        """Take over someone's recipe. Its decisions become a step that can be undone."""
        Plan(self.dataset, recipe)
        if recipe.decisions and recipe.decisions != self.journal.decisions():
            self.journal.record("Load a recipe's decisions", recipe.decisions, starts_afresh=True)
        self.settings, self.uses_decisions = (
            recipe.replace(decisions=None),
            bool(recipe.decisions) or not self.journal.steps(),
        )

    def decide(self, title: str, **changes: Any) -> None:
        """Save a decision (drop, relabel or together) at once, and have the recipe carry it."""
        self.journal.record(title, Decisions.on(self.dataset, **changes))
        self.uses_decisions = True

    def plan(self) -> Plan:
        recipe = self.recipe
        if self._plan is None or self._plan.recipe is not recipe:
            self._plan = Plan(self.dataset, recipe, self._plan)
        return self._plan

    def refilter(self, **changes: Any) -> None:
        self.grid.filter = replace(self.grid.filter, **changes)

    def look_at(self, wanted: Filter) -> None:
        """Go to Browse with these filters."""
        self.grid.filter = wanted
        st.switch_page("pages/browse.py")

    def remembered(self, name: str, key: object, compute: Callable[[], Value]) -> Value:
        """The last result under `name`, if its `key` was the same."""
        if name not in self._memory or self._memory[name][0] != key:
            self._memory[name] = key, compute()
        return self._memory[name][1]

    def publish(self) -> None:
        """Let the notebook's handle see the recipe."""
        if handoff := self.handoff:
            self.remembered("published", self.recipe, lambda: handoff.publish(self.recipe))

    def forked(self) -> "Workspace":
        """A reloaded or duplicated tab carries on from a copy, so that two tabs never share one."""
        fork = copy.copy(self)
        fork.id, fork.messages, fork.choices, fork._memory = (
            secrets.token_hex(8),
            [],
            dict(self.choices),
            dict(self._memory),
        )
        fork.grid = copy.copy(self.grid)
        fork.grid.selected = self.grid.selected.copy()
        fork._memory.pop("map grid", None)
        return fork


def _proposed(dataset: Dataset) -> Recipe:
    """80/20 where the source has only one split to train on, and enough in it to share."""
    usable = [
        split for split in dataset.splits if not dataset.class_counts or dataset[split][:1].labels is not None
    ]
    is_enough = max(dataset.class_counts.values(), default=len(dataset)) >= 5
    return Recipe(split=PROPOSED_SPLIT) if len(usable) == 1 and is_enough else Recipe()


_by_id: weakref.WeakValueDictionary[str, Workspace] = weakref.WeakValueDictionary()
_recent: deque[Workspace] = deque(maxlen=_KEPT_AFTER_CLOSING)
_lock = threading.Lock()


def current() -> Workspace:
    return st.session_state["workspace"]


def enter() -> Workspace:
    """This tab's workspace, found or made at the start of each run."""
    if "workspace" not in st.session_state:
        earlier = _by_id.get(st.query_params.get("tab", ""))
        st.session_state["workspace"] = earlier.forked() if earlier else _first()
        st.session_state["follows_address"] = True
    workspace = current()
    with _lock:
        _by_id[workspace.id] = workspace
        if workspace in _recent:
            _recent.remove(workspace)
        _recent.append(workspace)
    if st.query_params.get("tab") != workspace.id:
        st.query_params["tab"] = workspace.id
    return workspace


def _first() -> Workspace:
    if folder := settings.current.handoff:
        handoff = Handoff(folder, st.query_params.get("dataset", ""))
        return Workspace(handoff.dataset(), handoff)
    return Workspace(settings.current.dataset or mnistlab.load("sample"))
