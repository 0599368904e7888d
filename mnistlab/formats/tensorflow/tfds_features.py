"""The features of a TensorFlow Datasets folder: features.json, and their values in an Example."""

import math
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from mnistlab.formats.reading import MAX_IMAGE_VALUES
from mnistlab.images import Array

_WORTH_AN_ARRAY = 100
"""Protobuf hands over fewer numbers than this sooner as a list."""
_PACKAGE = "tensorflow_datasets.core.features"
_DECLARATIONS = {
    "FeaturesDict": ("features_dict", "featuresDict"),
    "Image": ("image_feature", "image"),
    "ClassLabel": ("class_label_feature", "classLabel"),
    "Tensor": ("tensor_feature", "tensor"),
}
_NUMBERS = (
    "bool",
    *(f"{u}int{n}" for u in ("", "u") for n in (8, 16, 32, 64)),
    "float16",
    "float32",
    "float64",
)


class Feature(NamedTuple):
    name: str
    kind: str
    """Image, ClassLabel, Tensor, Text, or a kind that is not read."""
    shape: tuple[int, ...] = ()
    """-1 where a size varies."""
    dtype: str = "int64"
    encoding: str = "none"
    classes: int = 0

    @property
    def is_numeric(self) -> bool:
        """Whether `numbers` can read it."""
        is_fixed = min(self.shape, default=1) > 0 and math.prod(self.shape) <= MAX_IMAGE_VALUES
        return self.kind in ("ClassLabel", "Tensor") and self.dtype in _NUMBERS and is_fixed

    def numbers(self, values: list[Any]) -> Array:
        """The values of this feature in some Examples, as an array. ValueError if they do not fit it."""
        dtype, size = np.dtype(self.dtype).newbyteorder("<"), math.prod(self.shape)
        if self.encoding == "none":
            is_float = dtype.kind == "f"
            rows = [(value.floats if is_float else value.integers).values for value in values]
            rows = [row[:] for row in rows] if size < _WORTH_AN_ARRAY else rows
            with np.errstate(all="ignore"):
                array = np.array(rows, np.float32 if is_float else np.int64).astype(dtype)
        else:
            pieces = [string_of(value) for value in values]
            if self.encoding == "zlib":
                pieces = [
                    zlib.decompressobj().decompress(piece, size * dtype.itemsize + 1) for piece in pieces
                ]
            array = np.array([np.frombuffer(piece, dtype) for piece in pieces])
        if array.shape != (len(values), size):
            raise ValueError(f"{self.name!r} does not have the shape {self.shape}")
        return array.reshape(-1, *self.shape)


def string_of(value: Any) -> bytes:
    """The one string in a value. ValueError if there is not exactly one."""
    [content] = value.strings.values
    return content


def parse(node: Any, path: tuple[str, ...] = ()) -> Iterator[Feature]:
    """The features in features.json, as today's TFDS or an older one writes it."""
    kind = node.get("pythonClassName", node.get("type")).rpartition(".")[2]
    kind = "Tensor" if kind == "Scalar" else kind
    name = "/".join(path)
    if kind not in _DECLARATIONS:
        yield Feature(name, kind)
        return
    body = node.get(_DECLARATIONS[kind][1], node.get("content", {}))
    if kind == "FeaturesDict":
        for key, child in body.get("features", body).items():
            yield from parse(child, (*path, key))
    elif kind == "ClassLabel":
        yield Feature(name, kind, classes=int(body.get("numClasses", body.get("num_classes")) or 0))
    else:
        sizes = body.get("shape", {})
        sizes = sizes.get("dimensions", []) if isinstance(sizes, dict) else sizes
        shape = tuple(-1 if size is None else int(size) for size in sizes)
        dtype = str(body["dtype"])
        kind = "Text" if dtype in ("string", "object", "str") and not shape else kind
        yield Feature(name, kind, shape, dtype, str(body.get("encoding") or "none"))


def declare(features: list[Feature]) -> dict[str, Any]:
    """features.json for these features."""

    def node(kind: str, body: dict[str, Any]) -> dict[str, Any]:
        module, key = _DECLARATIONS[kind]
        return {"pythonClassName": f"{_PACKAGE}.{module}.{kind}", key: body}

    def body(feature: Feature) -> dict[str, Any]:
        if feature.kind == "ClassLabel":
            return {"numClasses": str(feature.classes)}
        coding = {"encodingFormat": "png"} if feature.kind == "Image" else {"encoding": feature.encoding}
        return {"dtype": feature.dtype, "shape": {"dimensions": list(map(str, feature.shape))}} | coding

    return node("FeaturesDict", {"features": {one.name: node(one.kind, body(one)) for one in features}})
