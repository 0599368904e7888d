"""From labels as files hold them to int64 labels and class names."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from mnistlab.errors import SourceError
from mnistlab.formats.reading import Part, Reading, is_one_hot
from mnistlab.images import Array
from mnistlab.wording import listing

_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "?"}
_QMNIST_COLUMNS = ("nist_series", "writer", "writer_index", "nist_class", "nist_index", "duplicate", "unused")


def is_qmnist(labels: Array) -> bool:
    """QMNIST's eight columns hold each digit twice: in the fifth, as NIST's code for it."""
    return (
        labels.shape[1:] == (8,)
        and labels.dtype.kind in "iu"
        and np.array_equal(labels[:, 4] - 30, labels[:, 0])
    )


def refuse_broken_text(name: str, values: Array) -> None:
    """NumPy takes any four bytes for a character, and fails only when they are used."""
    if values.dtype.kind == "U":
        codes = np.frombuffer(values.astype(values.dtype.newbyteorder("<")).tobytes(), "<u4")
        if ((codes > 0x10FFFF) | (codes >> 11 == 0x1B)).any():
            raise SourceError(f"{name} is damaged: its text is not Unicode. Save or copy it again.")


def number_labels(reading: Reading) -> None:
    """Make every part's labels one int64 for each image. Text is numbered in sorted order."""
    labelled = [
        (part, _one_column(part, part.labels, reading))
        for part in reading.parts
        if part.labels is not None and len(part.images)
    ]
    texts = [labels.astype(np.dtypes.StringDType()) for _, labels in labelled if labels.dtype.kind in "TU"]
    if texts and not all(_are_whole_numbers(np.unique(text)) for text in texts):
        spelled = [labels.astype(np.dtypes.StringDType()).tolist() for _, labels in labelled]
        # macOS and Windows spell the same accented letter differently.
        tidy = {text: unicodedata.normalize("NFC", text.strip()) for text in set().union(*spelled)}
        reading.class_names = dict(enumerate(sorted(set(tidy.values()))))
        number = {name: label for label, name in reading.class_names.items()}
        for (part, _), words in zip(labelled, spelled, strict=True):
            part.labels = np.array([number[tidy[text]] for text in words], np.int64)
        reading.notes += _look_alikes(number)
        return
    for part, labels in labelled:
        if labels.dtype.kind in "TU":
            labels = labels.astype(np.dtypes.StringDType()).astype(np.float64)
        with np.errstate(invalid="ignore"):
            part.labels = labels.astype(np.int64)
        if (wrong := np.flatnonzero(part.labels != labels)).size:
            raise SourceError(
                f"The labels of {part.name} are not classes: sample {wrong[0]:,} has {labels[wrong[0]]}. "
                "Labels must be whole numbers or text."
            )


def _look_alikes(classes: Iterable[str]) -> list[str]:
    """'A' and 'a' are two letters, but 'Cat' and 'cat.' are probably one class."""
    alike = defaultdict(list)
    for name in classes:
        alike[unicodedata.normalize("NFKC", name).casefold().strip(" .,;:")].append(repr(name))
    found = [" and ".join(names) for plain, names in alike.items() if len(names) > 1 and len(plain) > 1]
    return [f"These look like one class each, but are kept apart: {listing(found)}."] if found else []


def _are_whole_numbers(texts: Array) -> bool:
    """scikit-learn's MNIST has the labels '0' to '9': those are numbers, unless '07' and '7' both occur."""
    spelled = [text.strip() for text in texts.tolist()]
    if not all(text.removeprefix("-").isdecimal() and text.isascii() and len(text) < 16 for text in spelled):
        return False
    return len({int(text) for text in spelled}) == len(set(spelled))


def _spelled(label: object) -> str:
    if isinstance(label, bytes):
        return label.decode("utf-8", "backslashreplace")
    if isinstance(label, float):
        return "" if label != label else repr(float(label)).removesuffix(".0")
    return "" if label is None or type(label).__name__ == "NAType" else str(label)


def _refuse_missing(part: Part, labels: Array) -> None:
    """Among numbers, 'NA' is a missing label; among words it may be a class, such as a syllable."""
    distinct = {text.strip(): text for text in np.unique(labels).tolist()}
    marks = {text for text in distinct if text.lower() in _MISSING}
    rest = distinct.keys() - marks
    if not (rest and all(text.lstrip("-").isdecimal() for text in rest)):
        marks &= {""}
    if marks:
        row = int(np.isin(labels, [distinct[mark] for mark in marks]).argmax())
        raise SourceError(
            f"Sample {row:,} of {part.name} has no label ({str(labels[row])!r}). Remove it or give it one."
        )


def _one_column(part: Part, labels: Array, reading: Reading) -> Array:
    if labels.ndim not in (1, 2) or labels.size < len(labels) or labels.dtype.kind not in "biufOSTU":
        raise SourceError(
            f"The labels of {part.name} are {labels.dtype} {labels.shape}. Give one for each image."
        )
    if len(labels) != len(part.images):
        raise SourceError(
            f"The counts differ: {part.name} has {len(part.images):,} images but {len(labels):,} labels."
        )
    if labels.dtype.kind == "O":
        labels = np.array([_spelled(label) for label in labels.flat], str).reshape(labels.shape)
    elif labels.dtype.kind == "S":
        labels = np.strings.decode(labels, "utf-8", "backslashreplace")
    if labels.dtype.kind in "TU":
        _refuse_missing(part, labels.reshape(len(labels), -1)[:, 0])
    if labels.ndim == 1 or labels.shape[1] == 1:
        return labels.reshape(-1)
    if is_one_hot(labels):
        return labels.argmax(axis=1)
    if labels.dtype.kind not in "iu" or np.isin(labels, (0, 1)).all():
        raise SourceError(
            f"{part.name} has {labels.shape[1]} label values for each image, and they are not one-hot. "
            "Multi-label data is not supported: save one label for each image."
        )
    titles = (
        _QMNIST_COLUMNS if is_qmnist(labels) else [f"label_{column}" for column in range(1, labels.shape[1])]
    )
    part.columns |= {title: labels[:, column].astype(np.int64) for column, title in enumerate(titles, 1)}
    reading.notes.append(
        f"The labels have {labels.shape[1]} columns: the first is the class, the rest are in the table."
    )
    return labels[:, 0]
