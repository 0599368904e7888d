"""Decodes a Parquet table that has a column for each pixel.

Reading all columns side by side would hold hundreds of buffers of int64, as pandas saves bytes. So a few columns
at a time are narrowed into a temporary file, and the images are put together from there.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from tempfile import TemporaryFile
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from mnistlab import cache, parallel, progress
from mnistlab.formats.arrow_columns import is_number, is_scalar, lacking, opened, values_of
from mnistlab.formats.file import Bytes, File, gather
from mnistlab.formats.hints import Hints
from mnistlab.formats.shelving import NUMBER_FORMS, exactly, shelve
from mnistlab.formats.tables.columns import Layout, find_layout
from mnistlab.images import Array

_BAND = 16
_BLOCK_ROWS = 2**16
_PIECE_VALUES = 2**21
_SAMPLED_ROWS = 256
_TURNED_BYTES = 2**20
_WRITTEN_AT_ONCE = 2**20


class _Place(NamedTuple):
    """Where a block of one column's values lies in the temporary file."""

    length: int
    dtype: np.dtype[Any]
    start: int


def store_wide(file: File, source: Any, hints: Hints, usual: str, shelf: cache.Shelf) -> Layout:
    """Work out which columns of `source`, a ParquetFile, are pixels, and store those."""
    schema, count = source.schema_arrow, source.metadata.num_rows
    names, types = schema.names, schema.types
    numeric = {names[at]: at for at, kind in enumerate(types) if is_number(kind)}
    with progress.step(f"Decoding {file.basename}", len(numeric) * count):
        content, places, with_gaps = _decoded(partial(opened, file, source.metadata), numeric)
    if {sum(block.length for block in blocks) for blocks in places.values()} - {count}:
        raise pa.ArrowInvalid("its columns differ in length")
    layout = find_layout(file.shown, names, _sample(content, places, len(names)), hints, usual)
    layout.extras = {column: name for column, name in layout.extras.items() if is_scalar(types[column])}
    if with_gaps.intersection(layout.pixels):
        raise lacking(file, "pixel value")

    def pieces() -> Iterator[tuple[Array, None]]:
        for block in zip(*(places[column] for column in layout.pixels), strict=True):
            spans = parallel.spans(block[0].length, _PIECE_VALUES // len(block) + 1)
            yield from parallel.threaded(partial(_as_rows, content, _by_type(block)), spans)

    kinds = {types[column] for column in layout.pixels}
    common = np.result_type(*(values_of(pa.nulls(0, kind)).dtype for kind in kinds))
    shelve(shelf, "pixels", pieces, (NUMBER_FORMS[0], partial(np.asarray, dtype=common)))
    return layout


def _decoded(
    reopen: Callable[[], Any], numeric: dict[str, int]
) -> tuple[Bytes, dict[int, list[_Place]], set[int]]:
    """The temporary file, the blocks of each of these columns in it, and the columns that have gaps."""
    places: dict[int, list[_Place]] = {column: [] for column in numeric.values()}
    with_gaps: set[int] = set()
    names, lock = list(numeric), threading.Lock()
    sources: defaultdict[int, Any] = defaultdict(reopen)

    def decode(band: slice) -> None:
        source = sources[threading.get_ident()]
        for batch in source.iter_batches(_BLOCK_ROWS, columns=names[band], use_threads=False):
            columns = batch.select(names[band]).columns
            narrowed = list(map(_narrowed, columns))
            with lock:
                for name, column, values in zip(names[band], columns, narrowed, strict=True):
                    places[numeric[name]].append(_Place(len(values), values.dtype, spill.tell()))
                    spill.write(values.data)
                    if column.null_count:
                        with_gaps.add(numeric[name])
            progress.advance(len(batch) * len(columns))

    with TemporaryFile(buffering=_WRITTEN_AT_ONCE, dir=cache.folder()) as spill:
        parallel.each(decode, parallel.spans(len(names), _BAND))
        spill.write(b"\0")  # An empty file cannot be mapped.
        spill.flush()
        return np.asarray(np.memmap(spill, mode="r")), places, with_gaps


def _narrowed(column: Any) -> Array:
    values = values_of(column)
    if len(values) and not float(values[len(values) // 2]).is_integer():  # Spares a pass over fractions.
        return values
    return values if (small := exactly(np.uint8, values)) is None else small


def _sample(content: Bytes, places: dict[int, list[_Place]], width: int) -> Array:
    """Rows from all over the first block, with NaN for text."""
    firsts = (np.ndarray(length, dtype, content, start) for (length, dtype, start), *_ in places.values())
    numbers = [values[:: max(1, len(values) // _SAMPLED_ROWS)] for values in firsts]
    sample = np.full((len(numbers[0]) if numbers else 1, width), np.nan)
    sample[:, list(places)] = np.nan_to_num(numbers).T
    return sample


def _by_type(block: Sequence[_Place]) -> dict[np.dtype[Any], Array]:
    """The positions of the columns of each type, above their starts."""
    found = defaultdict(list)
    for position, place in enumerate(block):
        found[place.dtype].append((position, place.start))
    return {dtype: np.array(pairs).T for dtype, pairs in found.items()}


def _as_rows(content: Bytes, columns: dict[np.dtype[Any], Array], span: slice) -> tuple[Array, None]:
    width = sum(one.shape[1] for one in columns.values())
    rows = np.empty((span.stop - span.start, width), np.result_type(*columns))
    for part in parallel.spans(len(rows), _TURNED_BYTES // rows[0].nbytes + 1):
        turned: Array = np.empty((width, part.stop - part.start), rows.dtype)
        for dtype, (positions, starts) in columns.items():
            first, length = (span.start + part.start) * dtype.itemsize, turned.shape[1] * dtype.itemsize
            turned[positions] = gather(content, starts + first, length).view(dtype)
        rows[part] = turned.T
    progress.advance(len(rows))
    return rows, None
