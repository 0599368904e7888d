"""Parquet: wide tables of pixels, and Hugging Face's encoded images. The second is what is written."""

import json
import math
from collections import Counter, defaultdict
from functools import partial
from typing import Any

import numpy as np

from mnistlab import cache
from mnistlab.errors import ExportError
from mnistlab.formats import names
from mnistlab.formats.file import File
from mnistlab.formats.hints import Hints
from mnistlab.formats.reading import MAX_CLASSES, Part, Reading
from mnistlab.formats.tables.columns import Layout, add_table, check_label_hint
from mnistlab.formats.writing import Job, Sink, Task
from mnistlab.samples import Samples

_SHARD_VALUES = 2**26
_NO_LABEL = -1


def read(files: list[File], hints: Hints) -> Reading:
    _check_shards(files)
    reading, are_pictures = Reading(), False
    for file in files:
        usual = reading.understood.get("label_column", "")
        key = ["parquet", file.identity, file.basename, hints.given(), usual]
        arrays, facts = cache.entry(key, partial(_store, file, hints, usual))
        if not facts:
            continue
        add_table(reading, file.name, arrays, Layout(**facts["layout"]))
        if (shard := names.SHARD.fullmatch(file.basename)) and not names.split_in(file.name):
            reading.parts[-1].split = shard["split"]
        classes = dict(enumerate(facts["classes"] or ()))
        if classes and reading.class_names and classes != reading.class_names:
            raise file.error(f"has other class names than {files[0].shown}. Open them separately.")
        reading.class_names = classes or reading.class_names
        are_pictures = facts["are_pictures"]
    check_label_hint(reading, hints)
    if are_pictures:
        _drop_absent_labels(reading.parts)
        _match_channels(reading.parts)
        reading.value_range = (0, 255) if reading.parts[0].images.dtype == np.uint8 else None
    return reading


def tasks(job: Job) -> list[Task]:
    from mnistlab.formats.imaging.pixels import require_pictures

    require_pictures(job)
    classes, found = _class_list(job), []
    for split, samples in job.splits.items():
        shards = samples.cut(max(1, _SHARD_VALUES // math.prod(job.image_shape)))
        for index, shard in enumerate(shards):
            name = f"data/{split}-{index:05}-of-{len(shards):05}.parquet"
            found.append(Task(partial(_write, shard, name, classes), len(shard)))
    return found


def locate(job: Job, split: str) -> list[str]:
    return [f"data/{split}-"]


def snippet(job: Job) -> str:
    files = "".join(f'        "{split}": "data/{split}-*.parquet",\n' for split in job.splits)
    return f"""from datasets import load_dataset

dataset = load_dataset(
    "parquet",
    data_files={{\n{files}    }},
)"""


def _store(file: File, hints: Hints, usual: str, shelf: cache.Shelf) -> object:
    from mnistlab.formats.parquet_reading import store  # Opening again needs no pyarrow.

    return store(file, hints, usual, shelf)


def _check_shards(files: list[File]) -> None:
    """A single shard may be opened alone; several that do not make a whole are a download cut short."""
    found = defaultdict(list)
    for file in files:
        if shard := names.SHARD.fullmatch(file.basename):
            found[file.name.removesuffix(file.basename), shard["split"], int(shard["total"])].append(file)
    for (_, split, total), shards in found.items():
        if len(shards) < total and len(files) > 1:
            raise shards[0].error(
                f"is one of {total} {split} shards, but only {len(shards)} are here. Get the rest."
            )


def _drop_absent_labels(parts: list[Part]) -> None:
    def split_of(part: Part) -> str | None:
        return part.split or names.split_in(part.name)

    labelled = {
        split_of(part) for part in parts if part.labels is not None and (part.labels != _NO_LABEL).any()
    }
    for part in parts:
        if split_of(part) not in labelled:
            part.labels = None


def _match_channels(parts: list[Part]) -> None:
    """A shard of a colour dataset may happen to hold only grey pictures."""
    if any(part.images.ndim == 4 for part in parts):
        for part in parts:
            if part.images.ndim == 3:
                part.images = np.broadcast_to(part.images[..., None], (*part.images.shape, 3))


def _class_list(job: Job) -> list[str] | None:
    """ClassLabel finds a name by its position, and takes no name twice."""
    labels = [samples.labels for samples in job.splits.values() if samples.labels is not None]
    if not labels:
        return None
    if any(samples.one_hot_width for samples in job.splits.values()):
        raise ExportError("A ClassLabel is one number, never one-hot. Turn one_hot off.")
    lowest, highest = min(int(one.min()) for one in labels), max(int(one.max()) for one in labels)
    if lowest < 0 or highest >= MAX_CLASSES:
        raise ExportError(
            f"ClassLabel counts classes from 0, but the labels run from {lowest} to {highest}. Set renumber."
        )
    count = 1 + max([highest, *(label for label in job.class_names if label < MAX_CLASSES)])
    titles = [job.class_names.get(label, str(label)) for label in range(count)]
    uses = Counter(titles)
    return [title if uses[title] == 1 else f"{title} ({label})" for label, title in enumerate(titles)]


def _write(samples: Samples, name: str, classes: list[str] | None, sink: Sink) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    from mnistlab.formats.imaging.pixels import encode_png

    fields = {"image": pa.struct([("bytes", pa.binary()), ("path", pa.string())])}
    features: dict[str, object] = {"image": {"_type": "Image"}}
    if classes is not None:
        fields["label"], features["label"] = pa.int64(), {"names": classes, "_type": "ClassLabel"}
    schema = pa.schema(fields, {"huggingface": json.dumps({"info": {"features": features}})})
    options = {"compression": "none", "use_dictionary": ["label"], "write_statistics": ["label"]}
    sink.folder("data")
    with sink.open(name) as stream, pq.ParquetWriter(stream, schema, **options) as writer:
        for part, images in samples.stream():
            column = partial(_column, len(part))
            labels = np.full(len(part), _NO_LABEL) if part.labels is None else part.labels
            pictures = list(map(encode_png, images))
            offsets = np.cumsum([0, *map(len, pictures)], dtype=np.int32)
            content = [column(pa.binary(), offsets, b"".join(pictures)), pa.nulls(len(part), pa.string())]
            columns = [
                pa.StructArray.from_arrays(content, ["bytes", "path"]),
                column(pa.int64(), np.ascontiguousarray(labels, np.int64)),
            ]
            writer.write_table(pa.Table.from_arrays(columns[: len(fields)], schema=schema))


def _column(length: int, kind: Any, *buffers: Any) -> Any:
    """`pyarrow.array` would import pandas, which takes longer than a small export."""
    import pyarrow as pa

    return pa.Array.from_buffers(kind, length, [None, *map(pa.py_buffer, buffers)])
