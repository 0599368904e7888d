"""manifest.json: what an export is, how it was made, and each file's checksum."""

import json
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mnistlab.errors import SourceError
from mnistlab.formats.file import File
from mnistlab.formats.writing import Written

FILE_NAME = "manifest.json"
MARKER = "mnistlab_manifest"
VERSION = 1

_PIXEL_TYPES = {np.dtype(code).name: np.dtype(code) for code in np.typecodes["AllInteger"] + "efdg"}


class SplitEntry(NamedTuple):
    count: int  # type: ignore[assignment]
    labelled: bool
    paths: tuple[str, ...]
    """The beginnings of the names of its files."""

    def among(self, files: list[File]) -> list[File]:
        return [file for file in files if file.name.startswith(self.paths)]


@dataclass(frozen=True)
class Manifest:
    """The parts of a manifest that mnistlab reads back, checked."""

    format: str
    options: dict[str, Any]
    recipe: dict[str, Any]
    fingerprint: str
    source_range: tuple[float, float]
    hints: dict[str, Any]
    about: dict[str, str]
    image_shape: tuple[int, ...]
    layout: str
    dtype: np.dtype[Any]
    one_hot: bool
    value_range: tuple[float, float]
    class_names: dict[int, str]
    splits: dict[str, SplitEntry]
    files: dict[str, Written]

    @classmethod
    def parse(cls, content: bytes, shown: str) -> "Manifest":
        try:
            document = json.loads(content)
            if document[MARKER] > VERSION:
                raise SourceError(f"{shown} was written by a newer mnistlab. Upgrade to open it.")
            source, output = document["source"], document["output"]
            low, high = output["value_range"]
            if not -math.inf < low < high < math.inf:
                raise ValueError("value_range")
            return cls(
                format=str(document["format"]),
                options=dict(document["options"].items()),
                recipe=dict(document["recipe"].items()),
                fingerprint=str(source["fingerprint"]),
                source_range=(float(source["value_range"][0]), float(source["value_range"][1])),
                hints=dict(source["hints"].items()),
                about={key: str(source[key]) for key in ("name", "homepage", "licence", "citation")},
                image_shape=tuple(map(int, output["image_shape"])),
                layout=str(output["layout"]),
                dtype=_PIXEL_TYPES[output["dtype"]],
                one_hot=bool(output["one_hot"]),
                value_range=(float(low), float(high)),
                class_names={int(label): str(name) for label, name in document["class_names"].items()},
                splits={
                    name: SplitEntry(
                        int(split["count"]), bool(split["labelled"]), tuple(map(str, split["paths"]))
                    )
                    for name, split in document["splits"].items()
                },
                files={
                    name: Written(int(file["bytes"]), str(file["sha256"]))
                    for name, file in document["files"].items()
                },
            )
        except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError) as error:
            raise SourceError(
                f"{shown} is not a whole mnistlab manifest ({error!r}). Copy or export it again."
            ) from None
