"""The decisions that a person makes in the dashboard, saved step by step outside the cache."""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import platformdirs

from mnistlab.dataset import Dataset
from mnistlab.errors import MnistlabError
from mnistlab.prepare.decisions import Decisions

VERSION = 1

_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS steps (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    fingerprint TEXT NOT NULL,
    samples INTEGER NOT NULL,
    title TEXT NOT NULL,
    decisions TEXT NOT NULL,
    starts_afresh INTEGER NOT NULL,
    undone INTEGER NOT NULL DEFAULT 0
);
PRAGMA user_version = {VERSION};
"""


class Step(NamedTuple):
    id: int
    title: str


def path() -> Path:
    """MNISTLAB_DATA moves it."""
    return (
        Path(os.environ.get("MNISTLAB_DATA") or platformdirs.user_data_path("mnistlab")) / "decisions.sqlite"
    )


class Journal:
    """One dataset's steps. Steps are only ever added or marked undone, so several tabs can share them."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset.whole
        self._joined: tuple[list[Step], Decisions | None] = ([], None)

    def steps(self) -> list[Step]:
        """The steps in force, oldest first."""
        if not path().exists():
            return []
        with _database() as database:
            # Looking at the size first spares most datasets from being hashed just to be opened.
            if not database.execute("SELECT 1 FROM steps WHERE samples = ?", [len(self._dataset)]).fetchone():
                return []
            query = "SELECT id, title FROM steps WHERE fingerprint = ? AND NOT undone ORDER BY id"
            return [Step(*line) for line in database.execute(query, [self._dataset.fingerprint]).fetchall()]

    def decisions(self) -> Decisions | None:
        """All steps as one."""
        if (steps := self.steps()) != self._joined[0]:
            parts = [Decisions(self._dataset.fingerprint)]
            with _database() as database:
                for step in steps:
                    query = "SELECT decisions, starts_afresh FROM steps WHERE id = ?"
                    content, starts_afresh = database.execute(query, [step.id]).fetchone()
                    parts = [*([] if starts_afresh else parts), Decisions(**json.loads(content))]
            self._joined = steps, Decisions.joined(parts) or None
        return self._joined[1]

    def record(self, title: str, decisions: Decisions, *, starts_afresh: bool = False) -> None:
        """Save a step. `starts_afresh` sets the earlier ones aside until this one is undone."""
        decisions.check(self._dataset)
        values = [
            decisions.fingerprint,
            len(self._dataset),
            title,
            json.dumps(decisions.to_dict()),
            starts_afresh,
        ]
        with _database() as database:
            database.execute("INSERT INTO steps VALUES (NULL, ?, ?, ?, ?, ?, 0)", values)

    def undo(self, step_id: int) -> None:
        with _database() as database:
            query = "UPDATE steps SET undone = 1 WHERE id = ? AND fingerprint = ?"
            database.execute(query, [step_id, self._dataset.fingerprint])


def saved_decisions(dataset: Dataset) -> Decisions | None:
    """What was decided about this dataset in the dashboard, for `Recipe(decisions=...)`."""
    return Journal(dataset).decisions()


@contextmanager
def _database() -> Iterator[sqlite3.Connection]:
    try:
        path().parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path(), timeout=30, isolation_level=None)) as database:
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if version > VERSION:
                raise MnistlabError(f"{path()} was written by a newer mnistlab. Upgrade to use it.")
            if version == 0:
                database.executescript(_SCHEMA)
            yield database
    except (OSError, sqlite3.Error) as error:
        raise MnistlabError(
            f"Could not use the saved decisions in {path()}: {error}. Free some space, or set MNISTLAB_DATA."
        ) from error
