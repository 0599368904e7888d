"""Reads a dataset that TensorFlow Datasets has prepared."""

import json
import math
import zlib
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from google.protobuf.message import DecodeError

from mnistlab import cache, progress
from mnistlab.errors import HintNeeded
from mnistlab.formats import names
from mnistlab.formats.components import as_text, left_out, settle
from mnistlab.formats.file import File
from mnistlab.formats.hints import Hints
from mnistlab.formats.imaging.picture_stack import each_decoded
from mnistlab.formats.reading import Part, Reading
from mnistlab.formats.tensorflow import protos, tfds_features, tfrecord
from mnistlab.formats.tensorflow.tfds_features import Feature, string_of
from mnistlab.images import Array, chunk_length
from mnistlab.wording import counted, dimensions

INFO = "dataset_info.json"
FEATURES = "features.json"
NO_LABEL = -1

_TEMPLATE = "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}"
_EXAMPLES_AT_ONCE, _CHUNKS_AT_ONCE = 256, 16
_MALFORMED = (ValueError, TypeError, KeyError, AttributeError, IndexError, OverflowError, RecursionError)
_AGAIN = "Copy or prepare the dataset again."


class _Info(NamedTuple):
    about: dict[str, str]
    shards: dict[str, list[tuple[str, int]]]
    """For each split, its files with the number of examples in each."""
    supervised: list[str]


def shard_name(dataset: str, split: str, index: int, count: int, template: str = _TEMPLATE) -> str:
    values = {"DATASET": dataset, "SPLIT": split, "FILEFORMAT": "tfrecord"}
    values |= {
        "SHARD_INDEX": f"{index:05}",
        "NUM_SHARDS": f"{count:05}",
        "SHARD_X_OF_Y": f"{index:05}-of-{count:05}",
    }
    for key, value in values.items():
        template = template.replace(f"{{{key}}}", value)
    return template


def read_folder(marker: File, files: list[File], hints: Hints, reading: Reading) -> None:
    """Add to `reading` the dataset whose features.json is `marker`."""
    root = marker.name.removesuffix(marker.basename)
    present = {file.name.removeprefix(root): file for file in files if file.name.startswith(root)}
    if INFO not in present:
        raise marker.error(f"has no {INFO} beside it. Give the whole folder.")
    info = _info(present[INFO])
    try:
        features = {one.name: one for one in tfds_features.parse(json.loads(marker.read()))}
    except _MALFORMED as error:
        raise marker.error(f"does not describe TFDS features ({error!r}). {_AGAIN}") from None
    image, label = _roles(features, info.supervised, hints, marker)
    columns = [one for one in features.values() if _is_column(one) and one not in (image, label)]
    reading.notes += left_out([name for name, one in features.items() if one not in (image, label, *columns)])
    reading.about = info.about
    if label and (listed := present.get(f"{label.name.replace('/', '-')}.labels.txt")):
        lines = [line.strip() for line in listed.read().decode("utf-8-sig", "replace").split("\n")]
        reading.class_names = dict(enumerate(filter(None, lines)))
        if len(reading.class_names) != label.classes:
            raise listed.error(f"names {len(reading.class_names)} classes, not {label.classes}. {_AGAIN}")

    for split, listed_shards in info.shards.items():
        if missing := [name for name, _ in listed_shards if name not in present]:
            raise present[INFO].error(f"lists {missing[0]}, which is missing. {_AGAIN}")
        shards = [(present[name], count) for name, count in listed_shards]
        arrays = _decoded(shards, image, [*filter(None, [label]), *columns], hints)
        if "images" not in arrays:
            reading.notes.append(f"The {split} split is empty; it is left out.")
            continue
        labels = arrays.get(f":{label.name}") if label else None
        if label and labels is None:
            raise marker.error(
                f"has text in {label.name!r} that is too long for labels. Give the hint labels."
            )
        if label and label.kind == "ClassLabel" and np.all(labels == NO_LABEL):
            labels = None
        table = {one.name: arrays[f":{one.name}"].reshape(-1) for one in columns if f":{one.name}" in arrays}
        usual = names.split_in(split) if len(names.words(split)) == 1 else None
        title = usual if usual and usual not in info.shards else split
        reading.parts.append(Part(shards[0][0].name, arrays["images"], labels, table, title))


def _info(file: File) -> _Info:
    try:
        document = json.loads(file.read())
        if (kind := document.get("fileFormat") or "tfrecord") != "tfrecord":
            raise file.error(f"says the files are {kind}. Prepare the dataset with file_format='tfrecord'.")
        shards = {}
        for split in document["splits"]:
            lengths, template = split.get("shardLengths", []), split.get("filepathTemplate") or _TEMPLATE
            shards[str(split["name"])] = [
                (shard_name(document["name"], split["name"], index, len(lengths), template), int(length))
                for index, length in enumerate(lengths)
            ]
        keys = document.get("supervisedKeys", {})
        supervised = [item.get("featureKey") for item in keys.get("tuple", {}).get("items", [])]
        about = {key: document.get(key) for key in ("name", "description", "citation")}
        about["homepage"] = next(iter(document.get("location", {}).get("urls", [])), None)
        about["licence"] = document.get("redistributionInfo", {}).get("license")
    except _MALFORMED as error:
        raise file.error(f"does not describe a TFDS dataset ({error!r}). {_AGAIN}") from None
    known = {key: str(text).strip() for key, text in about.items() if text}
    return _Info(known, shards, supervised or [keys.get("input"), keys.get("output")])


def _is_column(feature: Feature) -> bool:
    return feature.kind == "Text" or (feature.is_numeric and feature.shape in ((), (1,)))


def _roles(
    features: dict[str, Feature], supervised: list[str], hints: Hints, marker: File
) -> tuple[Feature, Feature | None]:
    def choose(hint: str, possible: list[str], likely: list[str], position: int) -> Feature | None:
        preferred = [name for name in likely if name in supervised[position : position + 1]]
        usual = [name for name in likely if name == hint.removesuffix("s")]
        name = settle(hint, hints, possible, preferred or usual or likely, marker.shown)
        return None if name is None else features[name]

    # TFDS hides a float image's bytes in the four channels of a PNG.
    pictures = [n for n, one in features.items() if one.kind == "Image" and one.dtype in ("uint8", "uint16")]
    tensors = [name for name, one in features.items() if one.is_numeric and 1 <= len(one.shape) <= 3]
    if (image := choose("images", pictures + tensors, pictures or tensors, 0)) is None:
        raise marker.error("has no Image feature of whole numbers, and no Tensor of pixels.")
    possible = [
        name
        for name, one in features.items()
        if one is not image and (one.kind == "Text" or (one.is_numeric and len(one.shape) <= 1))
    ]
    classes = [name for name in possible if features[name].kind == "ClassLabel"]
    named = [name for name in possible if names.role_in(name) == "labels" or name in supervised[1:2]]
    return image, choose("labels", possible, classes or named, 1)


def _decoded(
    shards: list[tuple[File, int]], image: Feature, others: list[Feature], hints: Hints
) -> dict[str, Array]:
    """A split's 'images', and each other feature as ':name'."""

    def build(shelf: cache.Shelf) -> None:
        texts: defaultdict[str, list[bytes]] = defaultdict(list)
        kinds: set[tuple[Any, ...]] = set()
        with progress.step("Decoding images", sum(count for _, count in shards)):
            for (file, count), records in zip(
                shards, tfrecord.records([file for file, _ in shards]), strict=True
            ):
                try:
                    for chunk in _examples(file, records, count, [image, *others]):
                        shelf.append("images", _images(file, image, chunk[image.name], hints, kinds))
                        for one in others:
                            if one.kind == "Text":
                                texts[one.name] += map(string_of, chunk[one.name])
                            else:
                                shelf.append(f":{one.name}", one.numbers(chunk[one.name]))
                except (ValueError, KeyError, DecodeError, zlib.error) as error:
                    raise file.error(
                        f"has an example that does not fit {FEATURES} ({error}). {_AGAIN}"
                    ) from None
        for name, values in texts.items():
            if (text := as_text(values)) is not None:
                shelf.append(f":{name}", text)

    key = ["tfds", [[file.identity, count] for file, count in shards], image, others, hints.size]
    return cache.entry(key, build).arrays


def _examples(
    file: File, records: tfrecord.Records, count: int, features: list[Feature]
) -> Iterator[dict[str, list[Any]]]:
    """Some examples at a time, by feature. KeyError for a feature that one of them lacks."""
    if len(records.starts) != count:
        raise file.error(
            f"holds {counted(len(records.starts), 'example')}, but {INFO} says {count:,}. {_AGAIN}"
        )
    payloads, keys = records.payloads(), {one.name: one.name.encode() for one in features}
    widest = max(1, *(math.prod(one.shape) for one in features))
    length = min(_EXAMPLES_AT_ONCE, _CHUNKS_AT_ONCE * chunk_length([widest]))
    while parsed := list(map(protos.Example.FromString, islice(payloads, length))):
        examples = [{pair.key: pair.value for pair in example.features.pairs} for example in parsed]
        yield {name: [example[key] for example in examples] for name, key in keys.items()}


def _images(
    file: File, feature: Feature, values: list[Any], hints: Hints, kinds: set[tuple[Any, ...]]
) -> Array:
    """`kinds` collects the shapes and types seen in the split, of which there may be only one."""
    if feature.kind != "Image":
        progress.advance(len(values))
        return feature.numbers(values)
    pictures = []
    for one in each_decoded(values, string_of, hints.size):
        if isinstance(one, ValueError):
            raise one
        pictures.append(np.dstack([one] * 3) if one.ndim == 2 and feature.shape[2:] == (3,) else one)
    kinds |= {(one.shape, one.dtype) for one in pictures}
    if len(kinds) > 1:
        shapes = sorted((shape for shape, _ in kinds), key=math.prod)
        raise HintNeeded(
            f"The pictures in {file.shown} differ in size or depth, from {dimensions(shapes[0])} to "
            f"{dimensions(shapes[-1])}. Give the hint size (--size HEIGHT,WIDTH).",
            "size",
        )
    return np.array(pictures)
