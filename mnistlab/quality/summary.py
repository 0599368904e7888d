"""An audit in plain words."""

from typing import TYPE_CHECKING

import numpy as np

from mnistlab.quality.labels import FEWEST_IMAGES, MOST_CLASSES
from mnistlab.quality.similarity import is_comparable
from mnistlab.wording import counted, listing

if TYPE_CHECKING:
    from mnistlab.quality.audit import Audit

_SERIOUS_SHARE = 0.01
_TINY_CLASS = 20
_WEAK_AGREEMENT = 0.8

# For each finding: what one has, what several have, and what to say of none.
_PHRASES = {
    "leaks": (
        "has a copy in another split",
        "have a copy in another split",
        "No image has a copy in another split.",
    ),
    "duplicates": ("has an identical copy", "have an identical copy", "No two images are identical."),
    "near_duplicates": (
        "has an identical or nearly identical copy",
        "have an identical or nearly identical copy",
        "No two images are nearly identical.",
    ),
    "label_conflicts": (
        "has a copy with another label",
        "have a copy with another label",
        "No copies disagree on their label.",
    ),
    "label_suspects": ("may have the wrong label", "may have the wrong label", "No label looks wrong."),
    "blank": ("is blank", "are blank", "No image is blank."),
    "outliers": ("looks unlike the rest", "look unlike the rest", "No image looks out of place."),
}


def sentences(audit: "Audit") -> dict[str, str]:
    """What was found of each kind, or why it could not be looked for."""
    ds = audit.dataset
    said = {
        finding: f"{_clause(finding, count)}." if count else _PHRASES[finding][2]
        for finding, count in audit.counts.items()
    }
    if len(ds.splits) < 2:
        said["leaks"] = "There is only one split, so nothing can leak."
    if not is_comparable(ds):
        said["near_duplicates"] = (
            "These images are too small to compare closely, so only identical ones count."
        )
    if not ds.class_counts:
        said["label_conflicts"] = said["label_suspects"] = "There are no labels to check."
    elif audit.agreement is None:
        many = len(ds.class_counts) > MOST_CLASSES
        said["label_suspects"] = "Labels were not checked: " + (
            f"there are more than {MOST_CLASSES:,} classes."
            if many
            else f"that takes two classes and {FEWEST_IMAGES} images."
        )
    elif _is_weak(audit) and not audit.counts["label_suspects"]:
        said["label_suspects"] = "The predictions are too unsure to single out any label."
    return said


def verdict(audit: "Audit") -> str:
    """Sound, mostly sound, or in need of attention: a finding is serious from 1% of the images."""
    counts = {finding: count for finding, count in audit.counts.items() if count}
    if counts.get("near_duplicates") == counts.get("duplicates"):
        counts.pop("near_duplicates", None)
    serious = [finding for finding, count in counts.items() if count >= _SERIOUS_SHARE * len(audit.dataset)]
    clauses = [_clause(finding, counts[finding]) for finding in (serious or list(counts))[:3]]
    found = " and ".join(filter(None, [", ".join(clauses[:-1]), *clauses[-1:]]))
    if serious:
        return f"The data needs attention: {found}."
    if _is_weak(audit):
        return (
            f"The labels could not be confirmed: predictions agree with only {audit.agreement:.0%} of them."
        )
    if counts:
        return f"The data is mostly sound, but {found}."
    return "The data looks sound: nothing was found."


def notes(audit: "Audit") -> list[str]:
    """What limits this audit."""
    ds, found = audit.dataset, []
    if (studied := np.count_nonzero(audit.features.numbers >= 0)) < len(ds):
        found.append(
            f"Identical and blank images were sought among all {len(ds):,}. "
            f"Everything else covers a random sample of {studied:,}."
        )
    if _is_weak(audit):
        found.append(
            f"Predictions agree with only {audit.agreement:.0%} of the labels, so their check is weak. "
            "Out-of-sample probabilities from a better model can replace them."
        )
    tiny = [ds.class_names[label] for label, count in ds.class_counts.items() if count < _TINY_CLASS]
    if tiny and audit.agreement is not None:
        found.append(
            f"Labels are hard to judge in classes of fewer than {_TINY_CLASS} samples: {listing(tiny)}."
        )
    return found


def _is_weak(audit: "Audit") -> bool:
    return audit.agreement is not None and audit.agreement < _WEAK_AGREEMENT


def _clause(finding: str, count: int) -> str:
    return f"{counted(count, 'image')} {_PHRASES[finding][count != 1]}"
