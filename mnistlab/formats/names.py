"""What the words in file, folder and array names say about splits and roles."""

import re

SPLIT_ORDER = ("train", "validation", "test")

_SPLITS = {
    **dict.fromkeys(("train", "training", "tra", "trn"), "train"),
    **dict.fromkeys(("validation", "valid", "val"), "validation"),
    **dict.fromkeys(("test", "testing", "t10k", "tes", "tst"), "test"),
}
_IMAGE_WORDS = {
    "x",
    "image",
    "images",
    "img",
    "imgs",
    "fea",
    "feature",
    "features",
    "pixels",
    "input",
    "inputs",
}
_LABEL_WORDS = {"y", "label", "labels", "lbl", "lbls", "gnd", "target", "targets", "class", "classes"}
_FILLER_WORDS = {"data", "dataset", "set", "arr", "idx", "ubyte", "byte", "short", "int", "float", "double"}
SHARD_WORDS = {"batch", "part", "shard", "chunk", "of"}

_KNOWN = "|".join(sorted({*_SPLITS, *_IMAGE_WORDS, *_LABEL_WORDS, "data", "set"}, key=len, reverse=True))


def words(name: str) -> list[str]:
    """The lower-case words and numbers in a name: 'trainX_2' and 'trainx-2' give train, x, 2."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    found = []
    for word in re.findall(r"t10k|\d+|[^\W\d_]+", re.sub(r"(?<=idx)\d|(?<=\d)x(?=\d)", " ", spaced)):
        joined = re.fullmatch(f"({_KNOWN})|({_KNOWN})({_KNOWN})", word)
        found += [part for part in joined.groups() if part] if joined else [word]
    return found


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
        found = set(words(part))
        if bool(found & _LABEL_WORDS) != bool(found & _IMAGE_WORDS):
            return "labels" if found & _LABEL_WORDS else "images"
    return None


def own_words(name: str) -> list[str]:
    """The words of a name that say neither split, role nor format."""
    common = _SPLITS.keys() | _IMAGE_WORDS | _LABEL_WORDS | _FILLER_WORDS
    return [word for word in words(name) if word not in common]


def natural_order(name: str) -> list[str | int]:
    """A sort key under which 'batch-2' comes before 'batch-10'."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]{1,30})", name))]


def safe_split_name(name: object) -> str:
    """A split's name that can also be part of a file name and of a Python name."""
    return "".join(letter if f"x{letter}".isidentifier() else "_" for letter in str(name)[:40]) or "other"
