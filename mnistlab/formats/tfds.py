"""TensorFlow Datasets folders: two JSON files, class names, and shards of Example records."""

import json
import re
from dataclasses import replace
from functools import partial

import numpy as np

from mnistlab.errors import ExportError
from mnistlab.formats.batching import class_count, shares
from mnistlab.formats.file import File
from mnistlab.formats.hints import Hints
from mnistlab.formats.imaging.pixels import encode_png
from mnistlab.formats.manifest import Manifest, SplitEntry
from mnistlab.formats.reading import Reading
from mnistlab.formats.tensorflow import protos, tfds_features, tfrecord
from mnistlab.formats.tensorflow.tfds_features import Feature
from mnistlab.formats.tensorflow.tfds_folder import FEATURES, INFO, NO_LABEL, read_folder, shard_name
from mnistlab.formats.writing import Job, Sink, Task
from mnistlab.samples import Samples


def read(files: list[File], hints: Hints) -> Reading:
    reading = Reading()
    markers = [file for file in files if file.basename.lower() == FEATURES]
    depth = min(marker.name.count("/") for marker in markers)
    for marker in markers:
        if marker.name.count("/") == depth:
            read_folder(marker, files, hints, reading)
    return reading


def read_back(files: list[File], hints: Hints, manifest: Manifest, split: SplitEntry) -> Reading:
    """The splits share their description, so all are read. What is decoded is cached."""
    parts = read(files, replace(hints, label_column=None)).parts
    return Reading([part for part in parts if part.name.startswith(split.paths)])


def tasks(job: Job) -> list[Task]:
    for split in job.splits:
        if split == "all" or not re.fullmatch(r"[\w-]+", split):
            raise ExportError(f"TFDS cannot have a split named {split!r}. Give that split another name.")
    features, name = _features(job), _dataset_name(job)
    cut = {split: shares(samples) for split, samples in job.splits.items()}
    info: dict[str, object] = {
        "name": name,
        "version": "1.0.0",
        "fileFormat": "tfrecord",
        "splits": [{"name": split, "shardLengths": [str(len(one)) for one in cut[split]]} for split in cut],
    }
    texts = {FEATURES: json.dumps(tfds_features.declare(features), indent=2)}
    if len(features) > 1:
        keys = [{"featureKey": feature.name} for feature in (features[0], features[-1])]
        info |= {"supervisedKeys": {"tuple": {"items": keys}}}
        texts["label.labels.txt"] = "\n".join(_class_lines(job, features[1].classes))
    texts[INFO] = json.dumps(info, indent=2)
    return [Task(partial(_write_texts, texts))] + [
        Task(partial(_write_shard, shard_name(name, split, index, len(shards)), shard, features), len(shard))
        for split, shards in cut.items()
        for index, shard in enumerate(shards)
    ]


def locate(job: Job, split: str) -> list[str]:
    return [f"{_dataset_name(job)}-{split}.tfrecord-"]


def snippet(job: Job) -> str:
    lines = ["import tensorflow_datasets as tfds", "", 'builder = tfds.builder_from_directory(".")']
    if any(samples.labels is not None for samples in job.splits.values()):
        lines.append('class_names = builder.info.features["label"].names')
    lines.append("in_order = tfds.ReadConfig(interleave_cycle_length=1)")
    for split, samples in job.splits.items():
        supervised = "" if samples.labels is None else ", as_supervised=True"
        lines.append(f'ds_{split} = builder.as_dataset("{split}"{supervised}, read_config=in_order)')
    return "\n".join(lines)


def _dataset_name(job: Job) -> str:
    """TFDS takes only a lower-case Python name."""
    name = "_".join(re.findall(r"[a-z0-9]+", job.name.lower()))[:60]
    return name if name[:1].isalpha() else f"dataset_{name}".rstrip("_")


def _features(job: Job) -> list[Feature]:
    """The image; then the label, if any; then its one-hot form, if wanted."""
    first = next(iter(job.splits.values()))
    if first.dtype == np.uint8 and job.layout in ("stored", "channels_last"):
        features = [Feature("image", "Image", (*job.image_shape, 1)[:3], "uint8")]
    elif first.dtype != np.uint32:
        features = [Feature("image", "Tensor", first.shape[1:], first.dtype.name, "bytes")]
    else:
        raise ExportError(f"TFDS cannot decode {first.dtype} pixels. Set dtype to float64, or export as npz.")
    if classes := class_count(job):
        features.append(Feature("label", "ClassLabel", classes=classes))
        if width := max(samples.one_hot_width or 0 for samples in job.splits.values()):
            features.append(Feature("one_hot", "Tensor", (width,), "float32", "bytes"))
    return features


def _class_lines(job: Job, count: int) -> list[str]:
    """TFDS wants a different, non-empty line for every label from 0. The manifest keeps the exact names."""
    lines: dict[str, None] = {}
    for label in range(count):
        text = job.class_names.get(label, "unused").encode("utf-8", "replace").decode()
        line = " ".join(text.split()) or str(label)
        while line in lines:
            line += f" ({label})"
        lines[line] = None
    return list(lines)


def _write_texts(texts: dict[str, str], sink: Sink) -> None:
    for name, text in texts.items():
        sink.put(name, f"{text}\n".encode())


def _write_shard(name: str, samples: Samples, features: list[Feature], sink: Sink) -> None:
    example = protos.Example()
    slots = []
    for feature in features:
        value = example.features.pairs.add(key=feature.name.encode()).value
        slots.append(value.integers.values if feature.kind == "ClassLabel" else value.strings.values)
        slots[-1].append(0 if feature.kind == "ClassLabel" else b"")
    encode = encode_png if features[0].kind == "Image" else np.ndarray.tobytes
    with sink.open(name) as stream:
        for part, images in samples.stream():
            labels = [NO_LABEL] * len(part) if part.labels is None else part.labels.tolist()
            columns = [map(encode, images), labels][: len(features)]
            if len(features) == 3:
                one_hot = (
                    np.zeros((len(part), *features[2].shape), "<f4") if part.labels is None else part.y()
                )
                columns.append(map(np.ndarray.tobytes, np.asarray(one_hot)))
            records = []
            for values in zip(*columns, strict=True):
                for slot, content in zip(slots, values, strict=True):
                    slot[0] = content
                records.append(tfrecord.framed(example.SerializeToString()))
            stream.write(b"".join(records))
