"""The tensors of a tf.data save: their declared structure, and where their values lie in the records."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from mnistlab.formats.components import as_text
from mnistlab.formats.file import gather
from mnistlab.formats.tensorflow import protos
from mnistlab.formats.tensorflow.tfrecord import Records
from mnistlab.images import Array, Rows

STRING = 7
DTYPES: dict[int, np.dtype[Any]] = {
    code: np.dtype(name)
    for code, name in {
        **{1: "<f4", 2: "<f8", 3: "<i4", 4: "u1", 5: "<i2", 6: "i1", 9: "<i8"},
        **{10: "?", 17: "<u2", 19: "<f2", 22: "<u4", 23: "<u8"},
    }.items()
}
CODES = {dtype: code for code, dtype in DTYPES.items()}

Shape = tuple[int, ...]


class Unsuitable(Exception):
    """Completes a sentence that begins with the name of the save."""


class Component(NamedTuple):
    """One tensor of each element."""

    name: str
    code: int
    shape: Shape
    """In the first element."""
    is_open: bool
    """Whether the size of its first axis may vary."""

    @property
    def size(self) -> int:
        return math.prod(self.shape)


def declared(structure: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[str, Any]]:
    """The name and spec of each tensor in a structure, in the order of the records."""
    if structure.HasField("tensor"):
        yield ".".join(path) or "0", structure.tensor
        return
    if not structure.ListFields():
        raise Unsuitable("holds sparse, ragged or nested data. Save plain tensors.")
    pairs = [*sorted(structure.dict.pairs, key=lambda pair: pair.key), *structure.named_tuple.pairs]
    children = [(pair.key.decode("utf-8", "replace"), pair.value) for pair in pairs]
    for key, child in children or enumerate([*structure.tuple.items, *structure.list.items]):
        yield from declared(child, (*path, str(key)))


def shape_of(tensor: Any) -> Shape:
    return tuple(dimension.size for dimension in tensor.shape.dimensions)


def described(dtype: np.dtype[Any], shape: Shape) -> dict[str, Any]:
    """The fields that a tensor and a tensor's spec share."""
    return {"dtype": CODES[dtype], "shape": {"dimensions": [{"size": size} for size in shape]}}


def prefix_of(values: Array) -> bytes:
    """What comes before these values in their record."""
    tensor = protos.Tensor(**described(values.dtype, values.shape), content=values.tobytes())
    return tensor.SerializeToString()[: -values.nbytes]


def places(records: Records, component: Component, batched: bool) -> tuple[Rows, Rows]:
    """The byte at which each sample of a numeric component begins, and the samples in each record."""
    sample_bytes = math.prod(component.shape[batched:]) * DTYPES[component.code].itemsize
    firsts, counts = np.empty((2, len(records.starts)), np.int64)
    # Records of one length almost always begin alike, so only one of them is parsed.
    order = np.argsort(records.lengths, kind="stable")
    for same in np.split(order, np.flatnonzero(np.diff(records.lengths[order])) + 1):
        payload = next(records.pick(same[:1]).payloads())
        tensor = protos.Tensor.FromString(payload)
        count, values = _count(tensor, component, batched), tensor.content
        skip = len(payload) - len(values)
        if len(values) != count * sample_bytes or payload[skip:].tobytes() != values or skip > 512:
            raise Unsuitable(f"has a damaged tensor in {component.name!r}. Save it again.")
        prefixes = gather(records.content, records.starts[same], skip)
        if (prefixes != prefixes[0]).any():
            raise _uneven(component)
        firsts[same], counts[same] = records.starts[same] + skip, count
    return np.repeat(firsts, counts) + positions_within(counts) * sample_bytes, counts


def numbers(records: Records, component: Component, batched: bool) -> tuple[Array, Rows]:
    """A numeric component with a row for each sample, and the samples in each record."""
    starts, counts = places(records, component, batched)
    size, dtype = math.prod(component.shape[batched:]), DTYPES[component.code]
    if not len(starts):
        return np.empty((0, size), dtype), counts
    return gather(records.content, starts, size * dtype.itemsize).view(dtype), counts


def strings(records: Records, component: Component, batched: bool) -> tuple[Array | None, Rows]:
    """A component with one string a sample, or None if they are long; and the samples in each record."""
    found, counts = [], []
    for payload in records.payloads():
        tensor = protos.Tensor.FromString(payload)
        counts.append(_count(tensor, component, batched))
        found += _split_strings(tensor.content, counts[-1])
        if as_text(found[-1:]) is None:
            return None, np.array(counts)
    text = as_text(found)
    return None if text is None else text.reshape(-1, 1), np.array(counts)


def positions_within(counts: Rows) -> Rows:
    """0..count-1 for each count, joined."""
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)


def _count(tensor: Any, component: Component, batched: bool) -> int:
    shape = shape_of(tensor)
    same_rank = len(shape) == len(component.shape) and min(shape, default=0) >= 0
    if tensor.dtype != component.code or not same_rank or shape[batched:] != component.shape[batched:]:
        raise _uneven(component)
    return shape[0] if batched else 1


def _uneven(component: Component) -> Unsuitable:
    return Unsuitable(f"has values of different sizes in {component.name!r}. Resize them, and save again.")


def _split_strings(content: bytes, count: int) -> list[bytes]:
    """All the lengths come first, as varints, and then all the text."""
    lengths: list[int] = []
    position = 0
    while len(lengths) < count and position < len(content):
        length = 0
        for index, byte in enumerate(content[position : position + 5]):
            length |= (byte & 0x7F) << 7 * index
            position += 1
            if byte < 0x80:
                break
        lengths.append(length)
    if len(lengths) != count or position + sum(lengths) != len(content):
        raise Unsuitable("has a damaged tensor of strings. Save it again.")
    return [content[position : (position := position + length)] for length in lengths]
