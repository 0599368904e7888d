"""Folders of numbered DataSet or MultiDataSet files, one for each batch, as DL4J saves them."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from mnistlab import cache, parallel, progress
from mnistlab.errors import ExportError, HintNeeded, SettingError, SourceError
from mnistlab.formats import names, nd4j
from mnistlab.formats.batching import class_count, shares, whole_batches
from mnistlab.formats.components import settle
from mnistlab.formats.file import File
from mnistlab.formats.hints import Hints
from mnistlab.formats.manifest import Manifest, SplitEntry
from mnistlab.formats.reading import Part, Reading
from mnistlab.formats.writing import Job, Sink, Task
from mnistlab.images import Array
from mnistlab.samples import Samples
from mnistlab.wording import dimensions

DEFAULT_PATTERN = "dataset-%d.bin"

_PLAIN = r'(?:[^%/\\:*?"<>|\x00-\x1f\ud800-\udfff]|%%){0,100}'
_PATTERN = re.compile(rf"(?!\.)({_PLAIN})%(?:0[1-9])?d({_PLAIN})")
_LARGEST_BATCH = 2**31 - 1
_MOST_MAPPED = 8
_PIECE_BYTES = 2**22
_TASKS_A_SHARE = 8
"""Small tasks keep every core busy, and cost nothing where each batch is a file anyway."""


def matcher(pattern: object) -> re.Pattern[str]:
    """Finds the number in a file's name. SettingError unless the pattern names a file in its own folder."""
    if not isinstance(pattern, str) or not (match := _PATTERN.fullmatch(pattern)):
        raise SettingError(
            f"The pattern {pattern!r} must be a plain file name with one %d (or %05d) for the batch's "
            f"number, such as {DEFAULT_PATTERN!r}."
        )
    before, after = (re.escape(text.replace("%%", "%")) for text in match.groups())
    return re.compile(f"{before}([0-9]{{1,18}}){after}")


def numbered(file_names: Iterable[str], pattern: str) -> dict[int, str]:
    """The names that the pattern gives, by number and in order."""
    matches = filter(None, map(matcher(pattern).fullmatch, file_names))
    return dict(sorted((int(match[1]), match[0]) for match in matches if pattern % int(match[1]) == match[0]))


def refuse_gaps(numbers: Iterable[int], pattern: str, folder: str) -> None:
    """The numbers, in order, must run from 0 without a gap."""
    for expected, number in enumerate(numbers):
        if number != expected:
            missing = pattern % expected + (f" to {pattern % (number - 1)}" if number > expected + 1 else "")
            raise SourceError(
                f"There is a gap in the batches in {folder}: {pattern % number} is there, but not {missing}. "
                "Restore what is missing, or number the files from 0."
            )


def read(files: list[File], hints: Hints, dtype: str | None = None) -> Reading:
    """Join the batches of each folder and split. `dtype` is the type that an export's pixels had."""
    reading, runs = Reading(), defaultdict(list)
    for file in sorted(files, key=lambda file: names.natural_order(file.name)):
        if nd4j.is_bare_array(file.head):
            reading.arrays[file.name] = nd4j.parse(file.content().data, file.shown).features[0]
        else:
            runs[file.folder, names.split_in(file.name)].append(file)
    for run in runs.values():
        key = ["minibatches", [file.identity for file in run], hints.given(), dtype]
        arrays, notes = cache.entry(key, partial(_join, run, hints, dtype))
        reading.parts.append(Part(run[0].name, arrays["images"], arrays.get("labels")))
        reading.notes += notes
    return reading


def _join(run: list[File], hints: Hints, dtype: str | None, shelf: cache.Shelf) -> list[str]:
    def parsed(file: File) -> nd4j.Batch:
        # A mapping holds a file descriptor, and there may be more batches than those.
        return nd4j.parse(file.content().data if len(run) <= _MOST_MAPPED else file.read(), file.shown)

    first = _chosen(parsed(run[0]), hints, run[0])
    form, stored = _form(*first), dtype or first[0].dtype.newbyteorder("=")

    def decoded(span: slice) -> tuple[Array, Array | None, bool]:
        files, batches = run[span], list(map(parsed, run[span]))
        pairs = [_chosen(batch, hints, file) for batch, file in zip(batches, files, strict=True)]
        for file, pair in zip(files, pairs, strict=True):
            if _form(*pair) != form:
                raise file.error(
                    f"holds {_in_words(*pair)}, but {run[0].basename} holds {_in_words(*first)}. "
                    "Open them separately."
                )
        images, labels = zip(*pairs, strict=True)
        with np.errstate(invalid="ignore"):
            joined = np.concatenate(images, dtype=stored, casting="unsafe") if images[1:] else images[0]
        progress.advance(len(files))
        return joined, None if first[1] is None else _classes(labels, files), any(map(_has_more, batches))

    largest = max(first[0].nbytes, *(file.identity[0] for file in run))
    has_more = False
    with progress.step("Reading batches", len(run)), np.errstate(invalid="ignore"):
        for images, labels, more in parallel.threaded(
            decoded, parallel.spans(len(run), 1 + _PIECE_BYTES // largest)
        ):
            for span in parallel.spans(len(images), 2**12):
                shelf.append("images", images[span].astype(stored, copy=False))
            if labels is not None:
                shelf.append("labels", labels)
            has_more |= more
            progress.advance()
    return ["The batches have further inputs, outputs or masks: mnistlab.minibatches reads all."] * has_more


def _has_more(batch: nd4j.Batch) -> bool:
    return bool(batch.features[1:] or batch.labels[1:] or batch.features_masks or batch.labels_masks)


def _form(images: Array, labels: Array | None) -> object:
    return images.dtype.kind, images.itemsize, images.shape[1:], None if labels is None else labels[0].size


def _in_words(images: Array, labels: Array | None) -> str:
    beside = "no labels" if labels is None else f"{labels[0].size} label values"
    return f"{images.dtype.name} {dimensions(images.shape[1:])} images with {beside}"


def _chosen(batch: nd4j.Batch, hints: Hints, file: File) -> tuple[Array, Array | None]:
    """The first input and output, or those whose position the hints images and labels give."""

    def pick(hint: str, arrays: list[Array]) -> Array | None:
        positions = list(map(str, range(len(arrays))))
        position = settle(hint, hints, positions, positions[:1], file.shown)
        return None if position is None else arrays[int(position)]

    images, labels = pick("images", batch.features), pick("labels", batch.labels)
    if images is None or images.ndim < 2 or not images.size:
        raise file.error("holds no images: its features are empty, or have fewer than two axes.")
    if labels is None or labels is images:  # An autoencoder's labels are its features.
        return images, None
    if labels.shape[:1] != images.shape[:1] or not labels.size:
        raise file.error(
            f"has {len(images):,} images but labels of {dimensions(labels.shape)}. Save it again."
        )
    return images, labels


def _classes(labels: Sequence[Array], files: list[File]) -> Array:
    """The labels of several files: one-hot rows as their class; a single column as it is."""
    with np.errstate(invalid="ignore"):
        rows = np.concatenate([one.reshape(len(one), -1) for one in labels])
        if rows.shape[1] == 1:
            return rows.astype(np.float64)
        classes = rows.argmax(axis=1)
        wrong = np.flatnonzero(rows != (classes[:, None] == np.arange(rows.shape[1]))) // rows.shape[1]
    if not wrong.size:
        return classes
    file = files[np.cumsum(list(map(len, labels))).searchsorted(wrong[0], "right")]
    raise HintNeeded(
        f"The labels in {file.shown} are not one-hot. To open the images alone, give the hint "
        "label_column='none' (--label-column none).",
        "label_column",
        ["none"],
    )


def read_back(files: list[File], hints: Hints, manifest: Manifest, split: SplitEntry) -> Reading:
    reading = read(split.among(files), replace(hints, label_column=None), manifest.dtype.name)
    if manifest.layout == "stored":
        reading.understood["channels"] = "first"  # As `_as_features` wrote them.
    return reading


def tasks(job: Job) -> list[Task]:
    size, pattern = job.options["batch_size"], job.options["pattern"]
    matcher(pattern)
    classes, found = class_count(job), []
    for samples in job.splits.values():
        width = samples.one_hot_width or max(classes, 2)  # A single column would read as a binary label.
        if min(size, len(samples)) * max(math.prod(samples.shape[1:]), width) > _LARGEST_BATCH:
            raise ExportError(f"A batch of {size:,} has more values than ND4J can count. Lower batch_size.")
        write = partial(_write, job.format == "multi-minibatches", job.layout, size, pattern, width)
        start = 0
        for share in shares(samples, size, _TASKS_A_SHARE):
            found.append(Task(partial(write, start // size, share), len(share)))
            start += len(share)
    return found


def locate(job: Job, split: str) -> list[str]:
    return [f"{split}/"]


def snippet(job: Job) -> str:
    pattern, first = job.options["pattern"], next(iter(job.splits))
    java = f'new ExistingMiniBatchDataSetIterator(new File("{first}"), "{pattern}")'
    if job.format != "minibatches":
        java = f'multiDataSet.load(new File("{first}", String.format("{pattern}", i)))'
    lines = "\n".join(
        f'batches_{split} = mnistlab.minibatches("{split}", {pattern!r})' for split in job.splits
    )
    return f"import mnistlab\n\n{lines}\n\n# In DL4J:\n#   {java}"


def _write(
    multi: bool, layout: str, size: int, pattern: str, width: int, number: int, samples: Samples, sink: Sink
) -> None:
    sink.folder(samples.split)
    for part, images in samples.stream(whole_batches(samples, size)):
        features = _as_features(images, layout)
        for span in parallel.spans(len(part), size):
            one_hot = None
            if part.labels is not None:
                one_hot = (part.labels[span, None] == np.arange(width)).astype(">f4")
            sink.put(f"{part.split}/{pattern % number}", nd4j.encode(features[span], one_hot, multi))
            number += 1


def _as_features(images: Array, layout: str) -> Array:
    """DL4J trains on floats, as flat rows or with channels first. It takes three axes for a time series."""
    if layout == "stored":
        images = images.reshape(len(images), -1) if images.ndim == 3 else np.moveaxis(images, -1, 1)
    if images.dtype.kind == "f":
        return images
    if images.itemsize == 8 and max(int(images.max()), -int(images.min())) > 2**53:
        raise ExportError("These pixels are too large for a float to hold exactly. Export as npz.")
    return images.astype(np.result_type(images.dtype, np.float32).newbyteorder(">"), "C")
