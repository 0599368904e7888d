"""Reads one folder written by `tf.data.Dataset.save`."""

import math
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from mnistlab import cache, parallel, progress
from mnistlab.errors import SourceError
from mnistlab.formats import names
from mnistlab.formats.components import left_out, settle
from mnistlab.formats.file import File, gather
from mnistlab.formats.hints import Hints
from mnistlab.formats.reading import MAX_IMAGE_VALUES, Part, Reading
from mnistlab.formats.tensorflow import protos, tensors, tfrecord
from mnistlab.formats.tensorflow.tensors import DTYPES, STRING, Component, Unsuitable
from mnistlab.formats.tensorflow.tfrecord import Records
from mnistlab.images import Array, Rows, chunk_length
from mnistlab.wording import counted, dimensions, listing

METADATA = "snapshot.metadata"
SPEC = "dataset_spec.pb"
VERSION = 2

_SMALLEST_FLAT_SIDE = 16


def read_save(marker: File, files: list[File], hints: Hints, reading: Reading) -> None:
    """Add to `reading` the save whose metadata is `marker`."""
    root, shown = marker.name.removesuffix(marker.basename), marker.shown[: -len(marker.basename) - 1] or "."
    spec = next((file for file in files if file.name == root + SPEC), None)
    try:
        metadata = _metadata(marker)
        run = re.escape(root + metadata.run_id.decode("utf-8", "replace"))
        matches = ((re.fullmatch(run + r"/(\d{1,20})\.shard/(\d{1,20})\.snapshot", f.name), f) for f in files)
        # TensorFlow orders shards as text, and the files of a shard by number.
        listed = sorted(
            ((match[1], int(match[2]), file) for match, file in matches if match), key=lambda x: x[:2]
        )
        shards = [(shard, file) for shard, _, file in listed]
        if not shards:
            raise Unsuitable(f"has no shards beside its {METADATA}. Give the whole folder, or copy it again.")
        identities = [marker.identity, spec and spec.identity, [[s, file.identity] for s, file in shards]]
        arrays, facts = cache.entry(
            ["tfdata", identities, hints.given()],
            lambda shelf: _Save(metadata, spec, shards, hints, shown).store(shelf),
        )
    except Unsuitable as problem:
        raise SourceError(f"{shown} {problem}") from None
    except DecodeError:
        raise SourceError(f"{shown} is damaged, or not from tf.data.Dataset.save. Save it again.") from None
    if place := facts["in_place"]:
        images = np.ndarray(buffer=tfrecord.plain_bytes([shards[0][1]])[0], **place)
    else:
        images = arrays["images"]
    columns = {name[1:]: values for name, values in arrays.items() if name.startswith(":")}
    reading.parts.append(Part(root.rstrip("/") or "the save", images, arrays.get("labels"), columns))
    reading.notes += facts["notes"]


def _metadata(marker: File) -> Any:
    metadata = protos.Snapshot.FromString(marker.head)
    if metadata.version != VERSION:
        raise Unsuitable(
            f"has a {METADATA} that is damaged, or not from tf.data.Dataset.save. Save it again."
        )
    if not metadata.finalized:
        raise Unsuitable("is an unfinished save: it is still running, or was interrupted. Save it again.")
    if not metadata.elements:
        raise Unsuitable("holds no images: the dataset was empty when it was saved.")
    return metadata


class _Save:
    def __init__(
        self, metadata: Any, spec: File | None, shards: list[tuple[str, File]], hints: Hints, shown: str
    ) -> None:
        self.hints, self.shown = hints, shown
        declared = list(tensors.declared(protos.Structure.FromString(spec.read()))) if spec else []
        self.width = len(metadata.dtypes) or len(declared)
        if not self.width or (spec and len(declared) != self.width):
            raise Unsuitable(f"has a {SPEC} that is missing or does not match its {METADATA}. Save it again.")
        found = list(
            zip([shard for shard, _ in shards], tfrecord.records([file for _, file in shards]), strict=True)
        )
        sizes = [len(records.starts) for _, records in found]
        if sum(sizes) != metadata.elements * self.width or any(size % self.width for size in sizes):
            raise Unsuitable(
                f"should hold {counted(metadata.elements, 'element')}, but its files hold "
                f"{sum(size // self.width for size in sizes):,}. One is missing or cut: copy it again."
            )
        self.is_one_file = len(found) == 1
        self.shards = [shard for shard, records in found if len(records.starts)]
        self.files = [records for _, records in found if len(records.starts)]
        self.components = [self._component(index, declared) for index in range(self.width)]
        if len({component.name for component in self.components}) < self.width:
            raise Unsuitable(f"has two values of one name in its {SPEC}. Save it again.")

    def store(self, shelf: cache.Shelf) -> dict[str, Any]:
        """Shelve labels, columns (named ':name') and, unless they can be used where they lie, images."""
        image = self._image()
        batched = self._is_batched(image)
        shape, dtype = image.shape[batched:], DTYPES[image.code]
        if not 0 < math.prod(shape) <= MAX_IMAGE_VALUES or len(shape) > 3:
            raise Unsuitable(
                f"holds samples of {dimensions(shape)}. Images up to 512×512 in colour are read."
            )
        located = [tensors.places(records, image, batched) for records in self._records(image)]
        starts, counts = map(np.concatenate, zip(*located, strict=True))
        if not len(starts):
            raise Unsuitable("holds no images: its batches are empty.")
        owners = np.repeat(np.arange(len(located)), [len(some) for some, _ in located])
        order = self._order(counts)

        others = [component for component in self.components if component is not image]
        small = {one.name: one for one in others if self._is_small(one, image, batched)}
        label = self._label(image, list(small))
        columns = {}
        for name, one in small.items():
            if name == label or math.prod(one.shape[batched:]) == 1:
                values, sizes = self._values(one, batched)
                if values is not None and not np.array_equal(sizes, counts):
                    raise Unsuitable(
                        f"has batches whose {name!r} and images differ in number. Save it again."
                    )
                if name == label and values is None:
                    raise Unsuitable(f"has no usable labels in {name!r}. Give the hint label_column='none'.")
                if values is not None and name == label:
                    shelf.append("labels", values[order])
                elif values is not None:
                    columns[name] = values[order, 0]
        # A negative shard's folder is named as unsigned.
        numbers = np.array([int(shard) % 2**64 for shard in self.shards], np.uint64).view(np.int64)
        for name, array in ({"shard": numbers[owners[order]]} | columns).items():
            shelf.append(f":{name}", array)

        notes = left_out([one.name for one in others if one.name != label and one.name not in columns])
        if label is None and columns and self.hints.label_column != "none":
            notes.append(f"No value is named as the label. The hint labels can choose: {listing(columns)}.")
        if len(set(self.shards)) > 1 and not self.hints.shard_order:
            notes.append("Shards are joined round robin; shard_order='sequential' puts one after another.")
        steps = np.diff(starts)
        if self.is_one_file and len(steps) and (steps == steps[0]).all():
            strides = [int(steps[0]), *np.empty(shape, dtype).strides]
            place = {"shape": [len(starts), *shape], "dtype": dtype.str, "offset": int(starts[0])}
            return {"notes": notes, "in_place": place | {"strides": strides}}
        for chunk in self._gathered(starts[order], owners[order], math.prod(shape) * dtype.itemsize):
            shelf.append("images", chunk.view(dtype).reshape(-1, *shape))
        return {"notes": notes, "in_place": None}

    def _component(self, index: int, declared: list[tuple[str, Any]]) -> Component:
        mine = [records.pick(slice(index, None, self.width)) for records in self.files]
        first = protos.Tensor.FromString(next(mine[0].payloads()))
        if declared:
            name, is_open = declared[index][0], tensors.shape_of(declared[index][1])[:1] == (-1,)
        else:
            name, is_open = str(index), any((some.lengths != mine[0].lengths[0]).any() for some in mine)
        return Component(name, first.dtype, tensors.shape_of(first), is_open)

    def _records(self, component: Component) -> list[Records]:
        index = self.components.index(component)
        return [records.pick(slice(index, None, self.width)) for records in self.files]

    def _image(self) -> Component:
        possible = {one.name: one for one in self.components if one.code in DTYPES and one.shape}
        most = max((one.size for one in possible.values()), default=0)
        likely = [name for name, one in possible.items() if one.size == most]
        named = [name for name in likely if name == "0" or names.role_in(name) == "images"]
        if (name := settle("images", self.hints, list(possible), named or likely, self.shown)) is None:
            raise Unsuitable("holds no tensor of pixels. Decode the pictures before saving.")
        return possible[name]

    def _label(self, image: Component, possible: list[str]) -> str | None:
        likely = [name for name in possible if names.role_in(name) == "labels"]
        if not likely:  # A tuple: (x, y, weight) as Keras has it, or else the only value left.
            unnamed = [name for name in possible if name.replace(".", "").isdecimal()]
            second = re.sub(r"(^|\.)0$", r"\g<1>1", image.name)
            likely = [second] if second in unnamed else unnamed
        return settle("labels", self.hints, possible, ["label"] if "label" in likely else likely, self.shown)

    def _is_batched(self, image: Component) -> bool:
        """Nothing records it when batches have a fixed size, so go by the shapes."""
        shape, others = image.shape, [one for one in self.components if one is not image]
        if len(shape) not in (2, 3):
            return len(shape) > 3
        aligned = [other for other in others if other.shape[:1] == shape[:1]]
        if aligned != others:  # Single images, unless batches were numbered with enumerate().
            is_no_image = len(shape) == 3 and not {shape[0], shape[2]} & {1, 3}
            return is_no_image or (image.is_open and bool(aligned))
        if image.is_open:
            return True
        if self.hints.shape:
            return image.size != math.prod(self.hints.shape) or (shape[0] == 1 and len(shape) == 3)
        if small := [one for one in others if len(one.shape) == 1 and one.code in DTYPES]:
            # One label for each of n images, unless they are one image's one-hot label of n classes.
            rows = self._values(small[0], False)[0] if shape[0] > 1 else None
            return rows is None or not (np.isin(rows, (0, 1)).all() and (rows.sum(axis=1) == 1).all())
        if any(one.size < image.size for one in others):
            return True
        if len(shape) == 3:
            return shape[0] != 3 and shape[2] not in (1, 3)
        sides = [(math.isqrt(shape[1] // channels), channels) for channels in (1, 3) if shape[1] > 0]
        is_flat = any(
            side >= _SMALLEST_FLAT_SIDE and side * side * channels == shape[1] for side, channels in sides
        )
        return is_flat and shape[0] != shape[1]

    def _is_small(self, one: Component, image: Component, batched: bool) -> bool:
        """Whether it can be a label or a column. An autoencoder's second copy of the image is neither."""
        shape = one.shape[batched:]
        if (batched and one.shape[:1] != image.shape[:1]) or len(shape) > 1 or math.prod(shape) < 1:
            return False
        if math.prod(shape) == 1:
            return one.code == STRING or one.code in DTYPES
        return one.code in DTYPES and (shape != image.shape[batched:] or one.name == self.hints.labels)

    def _values(self, one: Component, batched: bool) -> tuple[Array | None, Rows]:
        """A row for each sample, or None if they are long texts; and the samples in each element."""
        read = tensors.strings if one.code == STRING else tensors.numbers
        rows, counts = zip(*(read(records, one, batched) for records in self._records(one)), strict=True)
        return None if any(some is None for some in rows) else np.concatenate(rows), np.concatenate(counts)

    def _order(self, counts: Rows) -> Rows | slice:
        """Samples as TensorFlow yields them when it has a core for each shard."""
        if self.hints.shard_order == "sequential" or len(set(self.shards)) == 1:
            return slice(None)
        elements = dict.fromkeys(self.shards, 0)
        for shard, records in zip(self.shards, self.files, strict=True):
            elements[shard] += len(records.starts) // self.width
        turns = tensors.positions_within(np.array(list(elements.values())))
        return np.argsort(np.repeat(turns, counts), kind="stable")

    def _gathered(self, starts: Rows, owners: Rows, length: int) -> Iterator[Array]:
        with progress.step("Reading images", len(starts)):
            for span in parallel.spans(len(starts), 8 * chunk_length([length])):
                chunk = np.empty((span.stop - span.start, length), np.uint8)
                for owner in np.unique(owners[span]):
                    mine = owners[span] == owner
                    chunk[mine] = gather(self.files[owner].content, starts[span][mine], length)
                yield chunk
                progress.advance(len(chunk))
