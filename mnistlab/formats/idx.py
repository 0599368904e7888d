"""IDX, MNIST's own format: a type, big-endian sizes, then big-endian values in C order."""

import math
import struct
from collections.abc import Iterable
from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np
from isal import igzip

from mnistlab.errors import ExportError
from mnistlab.formats.file import File
from mnistlab.formats.hints import Hints
from mnistlab.formats.reading import Reading
from mnistlab.formats.writing import Job, Sink, Task
from mnistlab.images import Array
from mnistlab.samples import Samples
from mnistlab.wording import dimensions

_TYPES = {0x08: ">u1", 0x09: ">i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_CODES = {np.dtype(dtype): code for code, dtype in _TYPES.items()}


def read(files: list[File], hints: Hints) -> Reading:
    return Reading(arrays={file.name: _array(file) for file in files})


def _array(file: File) -> Array:
    content = file.content()
    dtype, rank = np.dtype(_TYPES[file.head[2]]), file.head[3]
    start = 4 + 4 * rank
    if len(content) < start:
        raise file.error("is cut short inside its header. Download or copy it again.")
    shape = struct.unpack_from(f">{rank}I", file.head, 4)
    wanted, present = math.prod(shape) * dtype.itemsize, len(content) - start
    if present != wanted:
        fault = "is cut short" if present < wanted else "is longer than it should be"
        raise file.error(
            f"{fault}: its header promises {dimensions(shape)} values ({wanted:,} bytes), "
            f"but {present:,} bytes follow. Download or copy it again."
        )
    if not wanted:
        raise file.error(f"holds no values: its header says {dimensions(shape)}.")
    return content[start:].view(dtype).reshape(shape)


def tasks(job: Job) -> list[Task]:
    found = []
    for samples in job.splits.values():
        if samples.dtype.newbyteorder(">") not in _CODES:
            raise ExportError(
                f"IDX cannot hold {samples.dtype} pixels. Set dtype to float32, or export as npz."
            )
        if samples.labels is not None and np.abs(samples.labels).max() >= 2**31:
            raise ExportError("IDX cannot hold labels beyond 32 bits. Set renumber.")
        found.append(Task(partial(_write_split, samples, _file_names(job, samples.split)), len(samples)))
    return found


def locate(job: Job, split: str) -> list[str]:
    return [name.removesuffix(".gz") for name in _file_names(job, split)]


def snippet(job: Job) -> str:
    opener, imports = (
        ("gzip.open", "import gzip\n\n") if job.options["compression"] == "gzip" else ("open", "")
    )
    lines = [
        f"{axis}_{split} = read_idx({name!r})"
        for split in job.splits
        for axis, name in zip("xy", _file_names(job, split), strict=False)
    ]
    return f"""{imports}import numpy as np

def read_idx(path):
    with {opener}(path, "rb") as file:
        _, _, code, rank = file.read(4)
        shape = np.frombuffer(file.read(4 * rank), ">u4")
        dtype = np.dtype({_TYPES}[code])
        return np.frombuffer(file.read(), dtype).reshape(shape).astype(dtype.newbyteorder("="))

""" + "\n".join(lines)


def _file_names(job: Job, split: str) -> list[str]:
    samples = job.splits[split]
    stem = "t10k" if split == "test" and "t10k" not in job.splits else split
    suffix = "-ubyte.gz" if job.options["compression"] == "gzip" else "-ubyte"
    names = [f"{stem}-images-idx{len(samples.shape)}{suffix}"]
    if samples.labels is not None:
        names.append(f"{stem}-labels-idx{2 if samples.one_hot_width else 1}{suffix}")
    return names


def _write_split(samples: Samples, names: list[str], sink: Sink) -> None:
    _write(sink, names[0], samples.shape, samples.dtype, (images for _, images in samples.stream()))
    if samples.labels is not None:
        small = samples.labels.min() >= 0 and samples.labels.max() <= 255
        shape = (len(samples), samples.one_hot_width) if samples.one_hot_width else (len(samples),)
        dtype = np.dtype("u1" if small or samples.one_hot_width else "i4")
        _write(sink, names[1], shape, dtype, (part.y() for part in samples.cut()))


def _write(
    sink: Sink, name: str, shape: tuple[int, ...], dtype: np.dtype[Any], chunks: Iterable[Any]
) -> None:
    stored = dtype.newbyteorder(">")
    with sink.open(name) as plain:
        packing = (
            igzip.IGzipFile("", "wb", fileobj=plain, mtime=0) if name.endswith(".gz") else nullcontext(plain)
        )
        with packing as stream:
            stream.write(struct.pack(f">HBB{len(shape)}I", 0, _CODES[stored], len(shape), *shape))
            for chunk in chunks:
                stream.write(chunk.astype(stored, copy=False).reshape(-1).view(np.uint8).data)
