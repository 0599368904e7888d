"""The datasets that can be fetched by name. The facts are in catalogue.json.

A dataset takes what it does not say from its family. Addresses, sizes and checksums are those that torchvision,
TensorFlow Datasets (TFDS), Keras and medmnist give; a size that none of them gives, and that was not measured, is
left out. A version is that of the loader named beside it. Signatures are taken from real files: see known.py.
"""

import json
import re
from functools import cache as remembered
from pathlib import Path
from typing import Any, NamedTuple

from mnistlab import cache


class Download(NamedTuple):
    """One published file."""

    name: str
    checksum: str
    """'sha256:...' or 'md5:...', whichever its publishers give."""
    size: int | None = None


class Signature(NamedTuple):
    """How a split begins, as far as that is known."""

    labels: list[int]
    images: str = ""
    """`known.digest` of the first images."""
    writers: list[int] | None = None


class Entry(NamedTuple):
    """A dataset of the catalogue. Every one has 28×28 images."""

    name: str
    title: str
    description: str
    homepage: str
    version: str
    licence: str
    citation: str
    counts: dict[str, int]
    """The published size of each split."""
    class_names: dict[int, str]
    files: tuple[Download, ...]
    mirrors: tuple[str, ...]
    """Addresses with '{file}' in them, best first."""
    signatures: dict[str, Signature]
    value_range: tuple[float, float]
    archive: str = ""
    """Set where several entries come in one archive: the name under which they share it."""

    @property
    def download_bytes(self) -> int | None:
        """None where the publishers give no size."""
        sizes = [file.size for file in self.files if file.size]
        return sum(sizes) if len(sizes) == len(self.files) else None

    @property
    def folder(self) -> Path:
        """Where its files are kept."""
        return cache.downloads() / (self.archive or self.name)

    def is_downloaded(self) -> bool:
        """Whether its files are there. They are verified when it is loaded."""
        return all((self.folder / file.name).is_file() for file in self.files)


@remembered
def entries() -> dict[str, Entry]:
    """Every entry by name, in the order to show them."""
    document = json.loads(Path(__file__).with_suffix(".json").read_bytes())
    return {
        name: _entry(name, document["family"].get(facts.pop("family", ""), {}) | facts)
        for name, facts in document["dataset"].items()
    }


def find(name: str) -> Entry | None:
    """The entry of this name, also as others spell it: 'Fashion_MNIST', 'emnist/letters'."""
    return entries().get(re.sub(r"[_ ]|(?<=^emnist)/", "-", name.lower()))


def resembling(name: str) -> list[str]:
    """The names that a mistyped or partial one may mean."""
    from difflib import get_close_matches

    family = [other for other in entries() if other.startswith(f"{name.lower()}-")]
    return family or get_close_matches(name.lower(), entries(), cutoff=0.75)


def _entry(name: str, facts: dict[str, Any]) -> Entry:
    built: dict[str, Any] = {
        "class_names": dict(enumerate(facts.pop("classes", ()), facts.pop("first_label", 0))),
        "files": tuple(Download(**file) for file in facts["files"]),
        "mirrors": tuple(facts["mirrors"]),
        "signatures": {split: Signature(**start) for split, start in facts.get("signatures", {}).items()},
        "value_range": tuple(facts.get("value_range", (0, 255))),
    }
    return Entry(name, **facts | built)
