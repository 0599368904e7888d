"""Decisions: a person's corrections to one dataset, as plain data that a recipe carries."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mnistlab.dataset import Dataset
from mnistlab.errors import SettingError
from mnistlab.images import Rows
from mnistlab.prepare import checks
from mnistlab.wording import counted, listing


@dataclass(frozen=True)
class Decisions:
    """Rows to drop, to relabel and to keep in one split. They apply only to the data they were made on."""

    fingerprint: str
    drop: tuple[int, ...] = ()
    relabel: Mapping[int, int] = field(default_factory=dict)
    together: tuple[tuple[int, ...], ...] = ()

    def __post_init__(self) -> None:
        row, label = checks.whole(0), checks.whole()
        try:
            plain = {
                "fingerprint": checks.text(self.fingerprint),
                "drop": tuple(sorted(set(checks.several(row)(self.drop)))),
                # JSON has only text for keys.
                "relabel": dict(
                    sorted(
                        (row(int(key) if isinstance(key, str) else key), label(new))
                        for key, new in self.relabel.items()
                    )
                ),
                "together": checks.several(checks.several(row))(self.together),
            }
        except (ValueError, AttributeError) as error:
            raise SettingError(f"Decisions take row numbers and labels; this needs to be {error}.") from None
        vars(self).update(plain)

    @classmethod
    def on(
        cls,
        dataset: Dataset,
        *,
        drop: Iterable[int] = (),
        relabel: Mapping[int, int | str] | None = None,
        together: Iterable[Iterable[int]] = (),
    ) -> "Decisions":
        """Decisions about rows of `dataset`. New labels may be class names."""
        try:
            labels = {
                row: dataset.label_of(new) if isinstance(new, str) else new
                for row, new in (relabel or {}).items()
            }
            made = cls(dataset.whole.fingerprint, tuple(drop), labels, tuple(map(tuple, together)))
        except (TypeError, AttributeError):
            raise SettingError(
                "Give drop as a list of rows, relabel as {row: label}, and together as lists of rows."
            ) from None
        made.check(dataset)
        return made

    def __bool__(self) -> bool:
        return bool(self.drop or self.relabel or self.together)

    def __or__(self, later: "Decisions") -> "Decisions":
        return Decisions.joined([self, later])

    @classmethod
    def joined(cls, parts: Sequence["Decisions"]) -> "Decisions":
        """Several as one. Where they give a row two labels, the later wins."""
        if len({part.fingerprint for part in parts}) != 1:
            raise SettingError("These decisions were made on different datasets, so they cannot be joined.")
        return cls(
            parts[0].fingerprint,
            tuple(row for part in parts for row in part.drop),
            {row: label for part in parts for row, label in part.relabel.items()},
            tuple(dict.fromkeys(group for part in parts for group in part.together)),
        )

    @property
    def summary(self) -> str:
        parts = [
            f"{counted(len(self.drop), 'image')} dropped" if self.drop else "",
            f"{counted(len(self.relabel), 'image')} relabelled" if self.relabel else "",
            f"{counted(len(self.together), 'group')} kept together" if self.together else "",
        ]
        return ", ".join(filter(None, parts)) or "no changes"

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value}

    def check(self, dataset: Dataset) -> None:
        """Refuse data other than that which the decisions were made on."""
        whole = dataset.whole
        if whole.fingerprint != self.fingerprint:
            raise SettingError(
                f"The recipe's decisions were made on other data (fingerprint {self.fingerprint[:12]}, "
                f"not {whole.fingerprint[:12]}). Open that data, or remove the decisions from the recipe."
            )
        whole.take([*self.drop, *self.relabel, *(row for group in self.together for row in group)])
        if unlabelled := [row for row in self.relabel if not whole.labelled[row]]:
            raise SettingError(
                f"Row {listing(unlabelled)} is in a split without labels, so it cannot be relabelled."
            )

    def relabelled(self, dataset: Dataset) -> Rows | None:
        """The label of every row of the source, with the corrections made."""
        if dataset.whole.labels is None:
            return None
        labels = np.asarray(dataset.whole.labels)
        if self.relabel:
            labels = labels.copy()
            labels[list(self.relabel)] = list(self.relabel.values())
        return labels
