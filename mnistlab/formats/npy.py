"""NPY: one NumPy array a file. The members of an NPZ archive are read here too."""

import math
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from tokenize import TokenError
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy_format

from mnistlab.formats.file import File
from mnistlab.formats.hints import Hints
from mnistlab.formats.reading import Reading
from mnistlab.formats.writing import Job, Sink, Task
from mnistlab.images import Array
from mnistlab.samples import Samples


def read(files: list[File], hints: Hints) -> Reading:
    reading = Reading()
    for file in files:
        if not file.head.startswith(npy_format.MAGIC_PREFIX):
            from mnistlab.formats.tables.label_lists import labels_in

            reading.arrays[file.name] = labels_in(file, hints)["labels"]
        elif (array := _array(file)) is None:
            reading.notes.append(
                f"{file.name} holds Python objects, which are not safe to load; it is left out."
            )
        else:
            reading.arrays[file.name.removesuffix(".npy")] = array
    return reading


def _array(file: File) -> Array | None:
    stream = file.open()
    try:
        is_first = npy_format.read_magic(stream) == (1, 0)
        read_header = npy_format.read_array_header_1_0 if is_first else npy_format.read_array_header_2_0
        with warnings.catch_warnings(action="ignore"):  # NumPy remarks on files from Python 2.
            shape, fortran_order, dtype = read_header(stream)
        if dtype.hasobject:
            return None
        content, wanted = file.content()[stream.tell() :], math.prod(shape) * dtype.itemsize
        if len(content) < wanted:
            raise file.error(f"is cut short: {len(content):,} of {wanted:,} bytes are there. Copy it again.")
        return np.ndarray(shape, dtype, content, order="F" if fortran_order else "C")
    except (ValueError, TypeError, SyntaxError, TokenError) as error:
        raise file.error(f"has a damaged NumPy header ({error}). Save or copy it again.") from error


def tasks(job: Job) -> list[Task]:
    return [Task(partial(_write_split, samples, job.layout), len(samples)) for samples in job.splits.values()]


def locate(job: Job, split: str) -> list[str]:
    return [f"{name}.npy" for name in array_names(job.splits[split])]


def snippet(job: Job) -> str:
    names = (name for samples in job.splits.values() for name in array_names(samples))
    return "import numpy as np\n\n" + "\n".join(f'{name} = np.load("{name}.npy")' for name in names)


def array_names(samples: Samples) -> list[str]:
    return [f"{axis}_{samples.split}" for axis in ("x" if samples.labels is None else "xy")]


def array_writers(samples: Samples, layout: str) -> Iterator[tuple[str, Callable[[BinaryIO], None]]]:
    """The file name of each array of a split, with a function that streams it."""
    chunks = (images for _, images in samples.stream()), (part.y() for part in samples.cut())
    for name, pieces in zip(array_names(samples), chunks, strict=False):
        yield f"{name}.npy", partial(_write_array, len(samples), pieces, layout == "samples_last")


def _write_split(samples: Samples, layout: str, sink: Sink) -> None:
    for name, write in array_writers(samples, layout):
        with sink.open(name) as stream:
            write(stream)


def _write_array(count: int, chunks: Iterable[Any], transposed: bool, stream: BinaryIO) -> None:
    for index, chunk in enumerate(chunks):
        if index == 0:
            # The bytes of a C-order array are those of its transpose in column-major order.
            shape = (count, *chunk.shape[1:])[:: -1 if transposed else 1]
            header = {"descr": chunk.dtype.str, "fortran_order": transposed, "shape": shape}
            npy_format.write_array_header_1_0(stream, header)
        stream.write(chunk.reshape(-1).view(np.uint8).data)
