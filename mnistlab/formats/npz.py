"""NPZ: a ZIP of NPY files. It is read as any archive is; this module writes it."""

import zipfile
from functools import partial
from typing import BinaryIO, cast

from mnistlab.formats import npy
from mnistlab.formats.writing import Job, Sink, Task

_FILE = "dataset.npz"

read = npy.read


def tasks(job: Job) -> list[Task]:
    return [Task(partial(_write, job), sum(map(len, job.splits.values())))]


def locate(job: Job, split: str) -> list[str]:
    return [f"{_FILE}/{name}" for name in npy.locate(job, split)]


def snippet(job: Job) -> str:
    names = (name for samples in job.splits.values() for name in npy.array_names(samples))
    lines = "\n".join(f'{name} = data["{name}"]' for name in names)
    return f'import numpy as np\n\ndata = np.load("{_FILE}")\n{lines}'


def _write(job: Job, sink: Sink) -> None:
    with sink.open(_FILE) as stream, zipfile.ZipFile(stream, "w") as archive:
        for samples in job.splits.values():
            for name, write in npy.array_writers(samples, job.layout):
                with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                    write(cast(BinaryIO, member))
