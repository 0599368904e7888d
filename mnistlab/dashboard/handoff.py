"""How a notebook and its server, two processes, exchange datasets and recipes: files in a private folder."""

import pickle
import secrets
from pathlib import Path

from mnistlab.dataset import Dataset
from mnistlab.errors import SourceError, disk_errors
from mnistlab.prepare.recipe import Recipe


class Handoff:
    """One dataset. Mapped pixels travel as their place on disk."""

    def __init__(self, folder: Path, key: str) -> None:
        self.key = key if key.isalnum() else "none"
        self._dataset, self._recipe = folder / f"{self.key}.pickle", folder / f"{self.key}.json"

    @classmethod
    def offer(cls, folder: Path, dataset: Dataset) -> "Handoff":
        made = cls(folder, secrets.token_hex(4))
        with disk_errors("pass the dataset to the dashboard"), made._dataset.open("wb") as file:
            pickle.dump(dataset, file, pickle.HIGHEST_PROTOCOL)
        return made

    def withdraw(self) -> None:
        self._dataset.unlink(missing_ok=True)

    def dataset(self) -> Dataset:
        try:
            with self._dataset.open("rb") as file:
                return pickle.load(file)
        except OSError:
            raise SourceError("This dataset is no longer on offer. Run the notebook's cell again.") from None

    def recipe(self) -> Recipe | None:
        return Recipe.load(self._recipe) if self._recipe.exists() else None

    def publish(self, recipe: Recipe) -> None:
        draft = self._recipe.with_suffix(f".{secrets.token_hex(4)}")
        recipe.save(draft)
        draft.replace(self._recipe)
