"""`export`: a Plan becomes a folder or a ZIP, whole or not at all."""

import json
import os
import shutil
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from mnistlab import parallel, progress
from mnistlab.errors import ExportError, SettingError, disk_errors, require
from mnistlab.formats import manifest, registry
from mnistlab.formats.tables.numerals import format_rows
from mnistlab.formats.writing import Job, Sink, Task, Written
from mnistlab.output import describe
from mnistlab.output.destination import check_destination, put_in_place
from mnistlab.prepare import checks
from mnistlab.prepare.plan import Plan
from mnistlab.scratch import scratch_folder
from mnistlab.wording import byte_size, listing

INDEX = "index.csv"
_INDEX_ROWS_AT_ONCE = 2**15
_COPY_BLOCK = 2**22


@dataclass(frozen=True)
class Export:
    """A finished export."""

    path: Path
    plan: Plan
    manifest: Mapping[str, Any]
    snippet: str
    """Python that loads it, run in its folder."""

    @property
    def nbytes(self) -> int:
        return sum(file["bytes"] for file in self.manifest["files"].values())

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return f"<Export {self.path}: {self.manifest['format']}, {byte_size(self.nbytes)}>"

    def _repr_html_(self) -> str:
        from mnistlab.views.cards import export_card

        return export_card(self)


def export(
    plan: Plan,
    out: str | os.PathLike[str],
    format: str = "npz",
    *,
    force: bool = False,
    client: Any = None,
    **options: Any,
) -> Export:
    """Write a plan to the folder `out`, or to one ZIP if `out` ends in .zip.

    `force` replaces an earlier export, and nothing else. `client`, a Dask client, does the work on a
    cluster. `options` are the format's own: compression, batch_size, pattern.
    """
    job, tasks = prepare_job(plan, format, options)
    if not isinstance(out, str | os.PathLike) or not os.fspath(out):
        raise SettingError("Give the export a place: a folder, or a file ending in .zip.")
    target = Path(os.path.abspath(os.path.expanduser(out)))
    is_zip = target.suffix.lower() == ".zip"
    with parallel.on_cluster(client), disk_errors(f"write {out}"):
        plan.dataset.images.check_reachable()
        target = target.resolve()
        check_destination(target, plan.dataset, force)
        with scratch_folder(target.parent) as work:
            _check_room(work, plan, job, is_zip)
            folder = work / "export"
            folder.mkdir()
            document = _write_folder(folder, plan, job, tasks)
            check_destination(target, plan.dataset, force)
            put_in_place(_zipped(folder, document) if is_zip else folder, target)
    return Export(Path(out), plan, document, describe.snippet(job))


def prepare_job(plan: Plan, format: str, options: Mapping[str, Any]) -> tuple[Job, list[Task]]:
    """Everything short of writing. It refuses what the format cannot hold."""
    require(plan, Plan, "export")
    writer = registry.writer(format)
    if plan.recipe.layout == "samples_last" and not writer.samples_last:
        raise ExportError(
            f"{format} cannot hold samples on the last axis. Change the layout, or export as npz or npy."
        )
    if plan.dtype.itemsize > 8 and format not in ("npz", "npy"):
        raise ExportError(
            f"{format} cannot hold {plan.dtype} pixels. Set dtype to float64, or export as npz."
        )
    job = Job(
        name=plan.dataset.info.name,
        format=format,
        splits={name: plan.samples(name) for name in plan.splits},
        image_shape=plan.pipeline.image_shape,
        layout=plan.recipe.layout,
        value_range=plan.value_range,
        class_names=plan.class_names,
        options=_checked_options(writer, options),
    )
    return job, writer.load().tasks(job)


def _checked_options(writer: registry.Writer, given: Mapping[str, Any]) -> dict[str, Any]:
    options = {
        name: about[0] if isinstance(about, tuple) else about for name, about in writer.options.items()
    }
    for name, value in given.items():
        if value is None:
            continue
        if name not in options:
            raise SettingError(
                f"{writer.name} has no option {name!r}. Its options are: {listing(options) or 'none'}."
            )
        about = writer.options[name]
        if isinstance(about, tuple):
            value, check = str(value).lower(), checks.one_of(*about)
        else:
            check = checks.whole(min(about, 1)) if isinstance(about, int) else checks.text
        options[name] = checks.checked(f"For {writer.name}, {name}", value, check)
    return options


def _check_room(work: Path, plan: Plan, job: Job, is_zip: bool) -> None:
    value_bytes = registry.writer(job.format).value_bytes
    needed = plan.nbytes / plan.dtype.itemsize * value_bytes if value_bytes else plan.nbytes
    needed *= (1 if job.options.get("compression", "none") == "none" else 0.1) * (2 if is_zip else 1)
    if needed > (free := shutil.disk_usage(work).free):
        raise ExportError(
            f"The export needs at least {byte_size(needed)}, and the disk has {byte_size(free)} free. "
            "Free some space, write elsewhere, or choose a smaller dtype."
        )


def _write_folder(folder: Path, plan: Plan, job: Job, tasks: list[Task]) -> dict[str, Any]:
    fingerprint = plan.dataset.fingerprint
    written: dict[str, Written] = {}
    sink = Sink(folder)
    with (
        parallel.thread_pool(1) as aside,
        progress.step(f"Writing {job.format}", sum(task.samples for task in tasks)),
    ):
        indexing = aside.submit(_write_index, sink, job)
        for task, files in zip(tasks, parallel.distributed(partial(_run, folder), tasks), strict=True):
            written |= files
            progress.advance(task.samples if parallel.is_remote() else 0)
        indexing.result()
    sink.put("README.md", describe.readme(plan, job).encode())
    document = describe.manifest_of(plan, job, fingerprint, written | sink.written)
    sink.put(manifest.FILE_NAME, json.dumps(document, indent=1).encode() + b"\n")
    return document


def _run(folder: Path, task: Task) -> dict[str, Written]:
    sink = Sink(folder)
    task.write(sink)
    return sink.written


def _write_index(sink: Sink, job: Job) -> None:
    with sink.open(INDEX) as stream:
        stream.write(b"split,row,label\n")
        for name, samples in job.splits.items():
            for part in samples.cut(_INDEX_ROWS_AT_ONCE):
                columns = [values[:, None] for values in (part.rows, part.labels) if values is not None]
                start, end = f"{name},".encode(), b",\n" if part.labels is None else b"\n"
                lines = format_rows(columns, b",")[:-1].replace(b"\n", end + start)
                stream.write(start + lines + end)


def _zipped(folder: Path, document: Mapping[str, Any]) -> Path:
    """Uncompressed and undated, so that the same export gives the same ZIP. Files are removed as they go in."""
    path = folder.with_suffix(".zip")
    total = sum(file["bytes"] for file in document["files"].values())
    with zipfile.ZipFile(path, "w") as archive, progress.step("Packing the ZIP", total):
        for entry in sorted(folder.rglob("*")):
            member = zipfile.ZipInfo(entry.relative_to(folder).as_posix() + ("/" if entry.is_dir() else ""))
            member.external_attr = (0o40755 if entry.is_dir() else 0o100644) << 16
            if entry.is_dir():
                archive.writestr(member, b"")
                continue
            member.file_size = entry.stat().st_size
            with entry.open("rb") as source, archive.open(member, "w") as packed:
                while block := source.read(min(_COPY_BLOCK, member.file_size + 1)):
                    progress.advance(packed.write(block))
            entry.unlink()
    return path
