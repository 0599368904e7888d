"""Saved minibatches: as a sequence of batches, and as the files of a dataset for `load`."""

import operator
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from mnistlab import parallel
from mnistlab.errors import HintNeeded, SettingError, SourceError, disk_errors
from mnistlab.formats import names, nd4j
from mnistlab.formats.file import File
from mnistlab.formats.minibatches import DEFAULT_PATTERN, numbered, refuse_gaps
from mnistlab.formats.nd4j import Batch
from mnistlab.wording import counted, listing

_LAST_NUMBER = re.compile(r"(.*?)([0-9]{1,18})([^0-9.]*(?:\.[A-Za-z]\w*)*)", re.DOTALL)


class Minibatches:
    """The batches in a folder. Each is read when it is asked for, and every iteration starts afresh."""

    def __init__(self, paths: list[Path], preprocess: Callable[[Batch], Any] | None) -> None:
        self.paths, self._preprocess = paths, preprocess

    def __len__(self) -> int:
        return len(self.paths)

    def __repr__(self) -> str:
        return f"<Minibatches: {counted(len(self), 'batch', 'batches')}>"

    def __getitem__(self, key: int | slice) -> Any:
        if isinstance(key, slice):
            return Minibatches(self.paths[key], self._preprocess)
        if not -len(self) <= operator.index(key) < len(self):
            raise _NoSuchBatch(f"There is no batch {key}: the folder has {len(self):,}, numbered from 0.")
        return self._prepared(_read(self.paths[key]))

    def __iter__(self) -> Iterator[Any]:
        # Only reading runs ahead: a preprocessor may keep state, so it sees batches in order, on this thread.
        return map(self._prepared, parallel.threaded(_read, self.paths))

    def _prepared(self, batch: Batch) -> Any:
        result = self._preprocess(batch) if self._preprocess else None
        return batch if result is None else result


class _NoSuchBatch(SettingError, IndexError):
    pass


def minibatches(
    folder: str | os.PathLike[str],
    pattern: str = DEFAULT_PATTERN,
    preprocess: Callable[[Batch], Any] | None = None,
) -> Minibatches:
    """The DL4J DataSet or MultiDataSet files in a folder, in order of number.

    Each batch has lists of arrays: `features`, `labels`, `features_masks` and `labels_masks`.
    `preprocess` is given each batch; it changes it in place, or returns what to use instead.
    """
    if not isinstance(folder, str | os.PathLike) or not (preprocess is None or callable(preprocess)):
        raise SettingError("minibatches() takes a folder's path, a pattern, and a function of one batch.")
    place = Path(os.path.expanduser(folder)).absolute()
    if not os.path.isdir(place):
        raise SourceError(f"{folder} does not exist, or is not a folder. Check the path.")
    with disk_errors(f"list {folder}"), os.scandir(place) as entries:
        present = sorted(entry.name for entry in entries if not entry.is_dir())
    if not (found := numbered(present, pattern)):
        seen = f"It holds {listing(present, 4)}: check the pattern." if present else "Give a split's folder."
        raise SourceError(f"{folder} has no file named like {pattern}. {seen}")
    refuse_gaps(found, pattern, str(folder))
    return Minibatches([place / name for name in found.values()], preprocess)


def _read(path: Path) -> Batch:
    with disk_errors(f"read {path}"):
        batch = nd4j.parse(path.read_bytes(), str(path))
    for arrays in vars(batch).values():
        arrays[:] = [None if one is None else one.astype(one.dtype.newbyteorder("="), "C") for one in arrays]
    return batch


def batch_files(found: list[File], others: list[File], pattern: str | None, notes: list[str]) -> list[File]:
    """Of the ND4J files found in a source, the batches, without strays and without gaps.

    One of the `others` that is named as a batch is a damaged batch: it is kept, for the reader to refuse.
    """
    containers = [file for file in found if not nd4j.is_bare_array(file.head)]
    if not containers:
        return found
    runs: defaultdict[tuple[str, str | None], list[File]] = defaultdict(list)
    folders: defaultdict[str, dict[str, File]] = defaultdict(dict)
    for file in [*others, *found]:
        folders[file.folder][file.basename] = file
    for file in containers:
        runs[file.folder, None if pattern else names.split_in(file.name)].append(file)
    kept = []
    for (folder, _), run in runs.items():
        shown = os.path.dirname(run[0].shown) or "."
        if (mine := pattern or _pattern_of([file.basename for file in run], shown)) is None:
            kept += run
            continue
        batches = numbered(folders[folder], mine)
        if len(batches) > 1:
            refuse_gaps(batches, mine, shown)
        kept += [folders[folder][name] for name in batches.values()]
    if not kept:
        present = listing((file.basename for file in containers), 4)
        raise HintNeeded(
            f"No file is named like {pattern}; there are {present}. Correct the hint pattern.", "pattern"
        )
    if strays := set(found).difference(kept):
        notes.append(f"Left out, as not named like the batches: {listing(sorted(f.name for f in strays))}.")
    return kept


def _pattern_of(file_names: list[str], folder: str) -> str | None:
    """The pattern that a run of batches follows, or None for a single file without a number."""
    series: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for match in filter(None, map(_LAST_NUMBER.fullmatch, file_names)):
        series[match[1].replace("%", "%%"), match[3].replace("%", "%%")].append(match[2])
    lengths = {}
    for (before, after), numbers in series.items():
        lowest = min(numbers, key=lambda digits: (int(digits), len(digits)))
        lengths[f"{before}%{f'0{len(lowest)}' if lowest != str(int(lowest)) else ''}d{after}"] = len(numbers)
    if DEFAULT_PATTERN in lengths:
        return DEFAULT_PATTERN
    likely = [pattern for pattern, length in lengths.items() if length > 1] or list(lengths)
    if len(likely) == 1 or len(file_names) == 1:
        return next(iter(likely), None)
    raise HintNeeded(
        f"The batches in {folder} follow no single pattern: {listing(file_names, 4)}. "
        f"List the files, or give the hint pattern (--pattern): {listing(likely) or DEFAULT_PATTERN}.",
        "pattern",
        likely,
    )
