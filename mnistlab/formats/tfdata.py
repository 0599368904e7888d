"""Folders for `tf.data.Dataset.save` and `load`: one for each split, a TFRecord for each tensor."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from mnistlab.errors import ExportError
from mnistlab.formats.batching import whole_batches
from mnistlab.formats.file import Bytes, File
from mnistlab.formats.hints import Hints
from mnistlab.formats.manifest import Manifest, SplitEntry
from mnistlab.formats.reading import Reading
from mnistlab.formats.tensorflow import protos, snapshot, tensors, tfrecord
from mnistlab.formats.writing import Job, Sink, Task
from mnistlab.images import Array
from mnistlab.samples import Samples

_RUN = "0"
"""TensorFlow draws a random number; a fixed one keeps the export reproducible."""

_LARGEST_TENSOR = 2**31 - 2**10


def read(files: list[File], hints: Hints) -> Reading:
    reading = Reading()
    for marker in files:
        if marker.basename.lower() == snapshot.METADATA:
            snapshot.read_save(marker, files, hints, reading)
    return reading


def read_back(files: list[File], hints: Hints, manifest: Manifest, split: SplitEntry) -> Reading:
    """By position: a one-hot label may be larger than a tiny image."""
    return read(split.among(files), replace(hints, images="0", labels="1"))


def tasks(job: Job) -> list[Task]:
    size = job.options["batch_size"]
    for samples in job.splits.values():
        if samples.dtype not in tensors.CODES:
            raise ExportError(f"TensorFlow has no {samples.dtype} tensors. Set dtype to float32.")
        if samples[:size].nbytes > _LARGEST_TENSOR:
            raise ExportError(f"A batch of {size:,} would pass TensorFlow's limit of 2 GB. Lower batch_size.")
    return [
        Task(partial(_write_split, samples, size, job.options["compression"]), len(samples))
        for samples in job.splits.values()
    ]


def locate(job: Job, split: str) -> list[str]:
    return [f"{split}/"]


def snippet(job: Job) -> str:
    compression = job.options["compression"]
    argument = "" if compression == "none" else f', compression="{compression.upper()}"'
    lines = (f'ds_{split} = tf.data.Dataset.load("{split}"{argument})' for split in job.splits)
    return "import tensorflow as tf\n\n" + "\n".join(lines)


def _write_split(samples: Samples, size: int, compression: str, sink: Sink) -> None:
    folder = f"{samples.split}/{_RUN}/00000000.shard"
    sink.folder(folder)
    with sink.open(f"{folder}/00000000.snapshot") as stream:
        for piece in tfrecord.compressed(_records(samples, size), compression):
            stream.write(piece)
    arrays = _arrays(samples[:1])
    specs = [{"tensor": tensors.described(one.dtype, (-1,) * bool(size) + one.shape[1:])} for one in arrays]
    structure = protos.Structure(**(specs[0] if len(specs) == 1 else {"tuple": {"items": specs}}))
    metadata = protos.Snapshot(
        run_id=_RUN.encode(),
        version=snapshot.VERSION,
        dtypes=[tensors.CODES[one.dtype] for one in arrays],
        elements=-(-len(samples) // (size or 1)),
        finalized=True,
    )
    sink.put(f"{samples.split}/{snapshot.SPEC}", structure.SerializeToString())
    sink.put(f"{samples.split}/{snapshot.METADATA}", metadata.SerializeToString())


def _arrays(part: Samples) -> list[Array]:
    return [array for array in (part.x(), part.y()) if array is not None]


def _records(samples: Samples, size: int) -> Iterator[Bytes]:
    def framed(part: Samples) -> list[Bytes]:
        arrays, full = _arrays(part), len(part) - len(part) % (size or 1)
        if not size:
            return [_elements(arrays)]
        batches = [array[:full].reshape(-1, size, *array.shape[1:]) for array in arrays]
        last = [array[None, full:] for array in arrays]
        return [_elements(some) for some in (batches, last) if some[0].size]

    for _, pieces in samples.stream(whole_batches(samples, size or 1), framed):
        yield from pieces


def _elements(arrays: list[Array]) -> Bytes:
    """The records of elements of one shape, which run along the first axis."""
    return tfrecord.framed_rows(
        [(tensors.prefix_of(one[0, ...]), one.reshape(len(one), -1).view(np.uint8)) for one in arrays]
    )
