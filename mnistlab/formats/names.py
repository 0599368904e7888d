"""What the words in file, folder and array names say about splits and roles."""

import re
from functools import lru_cache
from typing import Any

SHARD = re.compile(r"(?P<split>.+)-\d{5}-of-(?P<total>\d{5})(-[0-9a-f]+)?\.parquet")
"""As Hugging Face names the files of a split."""
SHARD_WORDS = {"batch", "part", "shard", "chunk", "of"}

_SPLITS = {
    **dict.fromkeys(("train", "training", "tra", "trn", "tr"), "train"),
    **dict.fromkeys(("validation", "valid", "val"), "validation"),
    **dict.fromkeys(("test", "testing", "t10k", "tes", "tst", "te"), "test"),
}
_ROLES = {
    **dict.fromkeys(("x", "image", "images", "img", "imgs", "fea", "feature", "features"), "images"),
    **dict.fromkeys(("pixels", "input", "inputs"), "images"),
    **dict.fromkeys(("y", "label", "labels", "lbl", "lbls", "gnd", "target", "targets"), "labels"),
    **dict.fromkeys(("class", "classes"), "labels"),
}
_FILLER_WORDS = {
    "data",
    "dataset",
    "set",
    "arr",
    "idx",
    "ubyte",
    "byte",
    "short",
    "int",
    "float",
    "double",
    "gz",
}
_KNOWN = {*_SPLITS, *_ROLES, "data", "set"}
_LONGEST_KNOWN = max(map(len, _KNOWN))
_NUMBER = re.compile(r"([0-9]{1,30})")
_ARCHIVE_ENDING = re.compile(r"\.(zip|tar|tgz)(?=/|$)", re.IGNORECASE)


def words(name: str) -> list[str]:
    """The lower-case words and numbers in a name: 'trainX_2' and 'trainx-2' give train, x, 2."""
    return list(_words(name))


@lru_cache(2**12)  # Each of a folder's thousands of files asks about the same folders.
def _words(name: str) -> tuple[str, ...]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    spaced = re.sub(r"\.t$", ".test", spaced)  # LIBSVM's collection calls its test files so.
    found = re.findall(r"t10k|\d+|[^\W\d_]+", re.sub(r"(?<=idx)\d|(?<=\d)k? ?x ?(?=\d)", " ", spaced))
    return tuple(part for word in found for part in _taken_apart(word))


def _taken_apart(word: str) -> tuple[str, ...]:
    """Two known words that run together, the first as long as it can be; or else the word."""
    cuts = () if word in _KNOWN or word.isdigit() else range(min(len(word), _LONGEST_KNOWN), 0, -1)
    return next(
        ((word[:at], word[at:]) for at in cuts if word[:at] in _KNOWN and word[at:] in _KNOWN), (word,)
    )


@lru_cache(2**12)
def split_in(name: str) -> str | None:
    """The split that a path names. The innermost part that names exactly one decides."""
    for part in reversed(name.split("/")):
        splits = {_SPLITS[word] for word in words(part) if word in _SPLITS}
        if len(splits) == 1:
            return splits.pop()
    return None


def role_in(name: str) -> str | None:
    """'images' or 'labels', as an array's name or else its file's name says."""
    for part in reversed(name.split("/")[-2:]):
        roles = {_ROLES[word] for word in words(part) if word in _ROLES}
        if len(roles) == 1:
            return roles.pop()
    return None


def own_words(name: str) -> list[str]:
    """The words of a name that say neither split, role nor format."""
    return [word for word in words(name) if not (word in _SPLITS or word in _ROLES or word in _FILLER_WORDS)]


def without_archive_endings(folder: str) -> str:
    """'train.zip/cat' is the folder 'train/cat'."""
    return _ARCHIVE_ENDING.sub("", folder)


def class_folder(folder: str) -> str:
    """The folder that stands for a picture's class or split: 'train/cat/images' gives 'train/cat'."""
    return re.sub(r"(?i)(?<=.)/(images|imgs)$", "", without_archive_endings(folder))


def natural_order(name: str) -> list[str | int]:
    """A sort key under which 'batch-2' comes before 'batch-10'."""
    parts: list[Any] = _NUMBER.split(name)
    parts[1::2] = map(int, parts[1::2])
    return parts


def safe_split_name(name: object) -> str:
    """A split's name that can also be part of a file name and of a Python name."""
    return "".join(letter if f"x{letter}".isidentifier() else "_" for letter in str(name)[:40]) or "other"
