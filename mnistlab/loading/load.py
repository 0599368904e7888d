"""`load`: a name, a file, a folder, an archive or a list of files becomes a Dataset."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mnistlab import parallel, progress
from mnistlab.dataset import Dataset, Info
from mnistlab.errors import SettingError
from mnistlab.formats.file import File
from mnistlab.formats.hints import Hints
from mnistlab.formats.reading import Reading
from mnistlab.loading import sample
from mnistlab.loading.assemble import assemble
from mnistlab.loading.exported import read_export
from mnistlab.loading.labels import number_labels
from mnistlab.loading.pairing import pair
from mnistlab.loading.survey import EXPORT, Group, Survey
from mnistlab.loading.walk import files_in

PathLike = str | os.PathLike[str]


def load(source: PathLike | Sequence[PathLike] = sample.NAME, **hints: Any) -> Dataset:
    """Open a dataset: "sample", a catalogue name, a file, folder or archive, or a list of files.

    Hints settle what the files do not: dataset, shape, transpose, channels, size, value_range,
    label_column, images, labels, pattern and shard_order.
    """
    sources = [source] if isinstance(source, str | os.PathLike) else source
    if (
        not isinstance(sources, Sequence)
        or not sources
        or not all(isinstance(s, str | os.PathLike) for s in sources)
    ):
        raise SettingError("load() takes a name, a path or a list of paths. For arrays, use from_arrays().")
    return load_within(sources, Hints.of(hints))


def load_within(sources: Sequence[PathLike], hints: Hints, allowed: Sequence[Path] | None = None) -> Dataset:
    """`load`, reading only inside the `allowed` folders if they are given."""
    spelled = tuple(map(os.fspath, sources))
    if list(sources) == [sample.NAME]:
        [file] = files_in([sample.path()])
        return assemble(
            sample.read(file), hints, Info(source=spelled, format="csv"), [file.identity, hints.given()]
        )
    paths = [Path(os.path.expanduser(source)) for source in spelled]
    files = files_in(paths, allowed)
    survey = Survey()
    survey.add(files)
    named = set(map(str, paths))
    group = survey.choose(hints.dataset, [file for file in files if file.shown in named])
    reading = _read(group, hints)
    reading.notes += survey.notes
    info = Info(name=_name(paths, group), source=spelled, format=group.reader.name)
    return assemble(
        reading, hints, info, [[[file.name, file.identity] for file in group.files], hints.given()]
    )


def _read(group: Group, hints: Hints) -> Reading:
    if group.reader is EXPORT:
        return read_export(group.files)
    if group.reader.scope == "file":
        with progress.step("Unpacking", len(group.files)):
            for _ in parallel.threaded(File.content, group.files):
                progress.advance(1)
    reading: Reading = group.reader.load().read(group.files, hints)
    pair(reading, hints, {file.name for file in group.files})
    number_labels(reading)
    return reading


def _name(paths: list[Path], group: Group) -> str:
    """What to call a dataset that the catalogue does not know."""
    own = group.key.rpartition("/")[2]
    if own and (len(paths) > 1 or group.reader.scope == "file"):
        return own
    place = Path(os.path.abspath(paths[0]))
    return re.sub(r"(\.\w{1,7}){1,2}$", "", place.name if len(paths) == 1 else "") or own or "dataset"
