"""`load`: a name, a file, a folder, an archive or a list of files becomes a Dataset."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from mnistlab import parallel, progress
from mnistlab.dataset import Dataset, Info
from mnistlab.errors import SettingError, SourceError
from mnistlab.formats.file import File, identity_of
from mnistlab.formats.hints import Hints
from mnistlab.formats.reading import Reading
from mnistlab.loading import catalogue, emnist, known, sample
from mnistlab.loading.assemble import assemble
from mnistlab.loading.download import fetch
from mnistlab.loading.labels import number_labels
from mnistlab.loading.pairing import pair
from mnistlab.loading.survey import EXPORT, Group, Survey
from mnistlab.loading.unpack import Budget, unpacked
from mnistlab.loading.walk import files_in
from mnistlab.wording import listing

PathLike = str | os.PathLike[str]

_MOST_PUBLISHED_FILES = 100
_WORTH_A_THREAD = 2**20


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
    if len(sources) == 1 and isinstance(name := sources[0], str) and _is_meant_as_name(name):
        return load_named(name, hints)
    spelled = tuple(os.fspath(source) for source in sources)
    paths = [Path(os.path.expanduser(source)) for source in spelled]
    files = files_in(paths, allowed)
    named = set(map(str, paths))
    given = [file for file in files if file.shown in named]
    group, survey = _chosen(files, hints.dataset, given)
    if group.reader.name == "minibatches" and not set(group.files).issubset(given):
        from mnistlab.loading.minibatches import batch_files

        group.files = batch_files(group.files, survey.others, hints.pattern, survey.notes)
    reading = _read(group, hints)
    reading.notes += survey.notes
    if sources == [spelled[0]] and catalogue.find(spelled[0]):
        reading.notes.append(f"{spelled[0]} is read from this folder, not from the catalogue.")
    if group.reader is not EXPORT:
        _recognise(reading, group, hints, files, survey.others, allowed)
    info = Info(
        name=_name(paths, group),
        source=spelled,
        format=group.reader.name,
        paths=tuple(map(Path.resolve, paths)),
    )
    return assemble(reading, hints, info, _identity(group, hints))


def load_named(name: str, hints: Hints) -> Dataset:
    """The sample or a dataset of the catalogue, even if a file has that name. Downloads what is missing."""
    if name == sample.NAME:
        [file] = files_in([sample.path()])
        info = Info(source=(name,), format="csv")
        return assemble(sample.read(file), hints, info, [file.identity, hints.given()])
    if (entry := catalogue.find(name)) is None:
        close = catalogue.resembling(name)
        advice = f"Did you mean {listing(close)}?" if close else f"It has {listing(catalogue.entries(), 50)}."
        raise SourceError(f"{name} does not exist here, and the catalogue has no such dataset. {advice}")
    files = files_in(fetch(entry))
    if entry.archive:
        members = unpacked(files[0], Budget(files[0])) or []
        files = [member for member in members if member.basename.startswith(f"{entry.name}-")]
    group, survey = _chosen(files, hints.dataset, files)
    reading = _read(group, hints)
    reading.value_range = entry.value_range
    if entry.archive == emnist.ARCHIVE:
        emnist.turn_upright(reading, hints)
        emnist.name_classes(reading, entry, survey.others)
    known.describe(reading, entry)
    info = Info(source=(entry.name,), format=group.reader.name)
    return assemble(reading, hints, info, _identity(group, hints))


def _is_meant_as_name(text: str) -> bool:
    """Whether it is a dataset's name, or nearly one, rather than a path."""
    if text == sample.NAME:
        return True
    if os.path.lexists(text):
        return False
    return bool(catalogue.find(text) or (re.fullmatch(r"[\w -]{1,40}", text) and catalogue.resembling(text)))


def _chosen(files: list[File], wanted: str | None, given: list[File]) -> tuple[Group, Survey]:
    # A mapping file is a small table of numbers, which must not pass for a dataset.
    mappings = [file for file in files if emnist.is_mapping(file)]
    survey = Survey(others=mappings.copy())
    survey.add([file for file in files if file not in mappings])
    return survey.choose(wanted, [file for file in given if file not in mappings]), survey


def _identity(group: Group, hints: Hints) -> object:
    return [identity_of(group.files), hints.given()]


def _recognise(
    reading: Reading,
    group: Group,
    hints: Hints,
    on_disk: list[File],
    others: list[File],
    allowed: Sequence[Path] | None,
) -> None:
    """If the catalogue knows this dataset, add what it says."""
    # What is unpacked from a file has an identity that begins with that file's.
    origins = {file.identity[: len(on_disk[0].identity)] for file in group.files[:_MOST_PUBLISHED_FILES]}
    sources = [file for file in on_disk if file.identity in origins]
    variant = emnist.variant_of(group.files, reading)
    entry = variant or known.recognise(reading, sources)
    if entry is None:
        return
    if entry.archive == emnist.ARCHIVE:
        if variant or group.reader.name == "idx":  # Whoever saved it in another form may have turned it.
            emnist.turn_upright(reading, hints)
        with suppress(SourceError):
            others = others + files_in(
                [Path(sources[0].shown).with_name(emnist.mapping_name(entry))], allowed
            )
        emnist.name_classes(reading, entry, others)
    known.describe(reading, entry)


def _read(group: Group, hints: Hints) -> Reading:
    if group.reader is EXPORT:
        from mnistlab.loading.exported import read_export

        return read_export(group.files)
    if group.reader.scope == "file":
        large = [file for file in group.files if file.identity[0] > _WORTH_A_THREAD]
        with progress.step("Unpacking", len(large)):
            for _ in parallel.threaded(File.content, large):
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
