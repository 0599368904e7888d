"""Whole-finding remedies, as plain data. Applying one is up to a recipe's decisions."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from mnistlab.images import Array, Rows
from mnistlab.wording import counted

if TYPE_CHECKING:
    from mnistlab.quality.audit import Audit


@dataclass(frozen=True)
class Fix:
    """Row numbers to drop, and row numbers to give another label."""

    title: str
    finding: str
    drop: list[int] = field(default_factory=list)
    relabel: dict[int, int] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<Fix {self.title}: {counted(len(self.drop) + len(self.relabel), 'sample')}>"


def propose(audit: "Audit") -> list[Fix]:
    """The fixes that would change anything. Those for copies never drop from the test split."""
    ds, columns = audit.dataset, audit.columns
    spare = ~ds.in_split("test") if "test" in ds.splits else np.ones(len(ds), bool)

    def dropping(title: str, finding: str, which: Array) -> Fix:
        return Fix(title, finding, drop=np.sort(ds.rows[which]).tolist())

    def repeats(groups: Array) -> Rows:
        # A group whose labels disagree keeps a sample for each, as nothing says which is right.
        members = np.flatnonzero(groups >= 0)
        members = members[np.argsort(-audit.features.split_ranks[members], kind="stable")]
        kinds = groups[members].astype(np.int64) * (len(ds.class_counts) + 1) + audit.given[members]
        extra = np.delete(members, np.unique(kinds, return_index=True)[1])
        return extra[spare[extra]] if len(ds.splits) > 1 else extra

    leaked = audit.copies.with_higher(audit.features.split_ranks, np.ones(len(ds), bool)).positions
    sources, targets = (_split_names(audit, side) for side in leaked.T)
    target = targets[0] if len(targets) == 1 else "held-out"
    suspects = audit.mask("label_suspects")
    suggested = np.asarray(columns["suggested_label"])[suspects]
    conflicts = audit.mask("label_conflicts")
    fixes = [
        dropping(f"Drop {' and '.join(sources)} copies of {target} images", "leaks", leaked[:, 0]),
        dropping("Drop repeats of identical images", "duplicates", repeats(columns["duplicate_group"])),
        dropping(
            "Drop repeats of near-identical images",
            "near_duplicates",
            repeats(columns["near_duplicate_group"]),
        ),
        dropping(
            "Drop copies whose labels disagree",
            "label_conflicts",
            conflicts & spare if len(ds.splits) > 1 else conflicts,
        ),
        Fix(
            "Give suspects their suggested labels",
            "label_suspects",
            relabel=dict(zip(ds.rows[suspects].tolist(), suggested.tolist(), strict=True)),
        ),
        dropping("Drop samples with suspect labels", "label_suspects", suspects),
        dropping("Drop blank images", "blank", audit.mask("blank")),
        dropping("Drop outliers", "outliers", audit.mask("outliers")),
    ]
    return [fix for fix in fixes if fix.drop or fix.relabel]


def _split_names(audit: "Audit", positions: Rows) -> list[str]:
    names = (audit.features.split_order[rank] for rank in np.unique(audit.features.split_ranks[positions]))
    return ["training" if name == "train" else name for name in names]
