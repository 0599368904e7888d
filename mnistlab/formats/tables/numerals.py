"""Rows of numbers as text, both ways, a block at a time."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mnistlab.images import Array

_ZERO, _NEWLINE, _RETURN = b"0\n\r"
_TRIED_FIRST = 256
LONGEST_CELL = 1000


def single_digits(block: memoryview, delimiter: bytes, width: int) -> Array | None:
    """The rows of a block whose lines are all `width` single digits, as binarized images are; else None."""
    used = 2 * width - 1
    ending = bytes(block[used : used + 4]).partition(b"\n")
    length = used + len(ending[0]) + 1
    if not ending[1] or ending[0].strip() or len(block) % length:
        return None
    count = len(block) // length
    lines = np.ndarray((count, length), np.uint8, block)
    # As one 16-bit number, a digit with its delimiter lies within 9 of a zero with its delimiter.
    pairs = np.ndarray((count, width - 1), "<u2", block, strides=(length, 2))
    digits = np.empty((count, width), np.uint16)
    np.subtract(pairs, np.uint16(_ZERO + 256 * ord(delimiter)), out=digits[:, :-1])
    digits[:, -1] = lines[:, used - 1] - _ZERO
    if digits.max() > 9 or (lines[:, used:] != lines[0, used:]).any():
        return None
    return digits.astype(np.uint8)


def parse_rows(rows: list[bytes], delimiter: bytes, width: int) -> Array | None:
    """The numbers in rows of `width` values, or None if a row has another length or holds anything else."""
    parsed = parse_lines(b"\n".join([*rows, b""]), delimiter, width, range(width))
    return parsed and parsed[0]


def parse_lines(
    text: bytes | memoryview, delimiter: bytes, width: int, numeric: range
) -> tuple[Array, Array] | None:
    """The numbers in the `numeric` columns, and the other cells as they are, line by line.

    None unless all lines have `width` cells and end alike, in LF or CR LF, and those cells hold numbers.
    """
    raw = np.frombuffer(text, np.uint8)  # NumPy, unlike the methods of bytes, lets other threads run.
    if not len(raw):
        return np.empty((0, len(numeric)), np.uint8), np.empty(0, "S1")
    if (ends := _cell_ends(raw, delimiter, width)) is None:
        return None
    (count, full_width), ends = ends.shape, ends.ravel()
    aside = full_width * np.arange(count)[:, None] + np.r_[: numeric.start, numeric.stop : full_width]
    kept = aside[:, : width - len(numeric)].ravel()
    starts = np.where(kept, ends[kept - 1] + 1, 0)
    lengths = ends[kept] - starts
    if (longest := lengths.max(initial=1)) > LONGEST_CELL:
        return None
    places = np.arange(longest)
    others = (raw.take(starts[:, None] + places, mode="clip") * (places < lengths[:, None])).view(
        f"S{longest}"
    )[:, 0]
    other_text = others.tobytes().translate(None, b"\0")
    if b"\r" in other_text or len(other_text) != lengths.sum():
        return None
    first = bytes(text[ends[numeric.start] : ends[numeric.stop - 1]]).replace(delimiter, b"")
    values = None if b"." in first else _small_integers(raw, ends, aside, other_text)
    if values is None:
        if delimiter != b"," and (is_comma := raw == ord(",")).any():
            raw = raw ^ (is_comma * np.uint8(ord(",") ^ ord(".")))
        values = parse_cells(raw, ends, aside, is_padded=b" " in first or b"\t" in first)
    return None if values is None else (values.reshape(count, -1)[:, numeric.start : numeric.stop], others)


def parse_cells(raw: Array, ends: Array, skipped: ArrayLike = (), is_padded: bool = False) -> Array | None:
    """The float64 before each one-byte separator at `ends`. None if a cell, unless `skipped`, is no number."""
    import pyarrow as pa
    import pyarrow.compute as pc

    # Arrow's strings lie end to end, so each separator becomes a string of its own, marked as missing.
    offsets = np.zeros(2 * len(ends) + 1, np.int32)
    offsets[1::2] = ends
    np.add(offsets[1::2], 1, out=offsets[2::2])
    is_cell = np.ones(len(ends), "<u2")
    is_cell[np.asarray(skipped, np.int64)] = 0
    present = np.packbits(is_cell.view(np.uint8), bitorder="little")
    cells = pa.StringArray.from_buffers(2 * len(ends), *map(pa.py_buffer, (offsets, raw, present)))
    cells = pc.ascii_trim(cells, " \t") if is_padded else cells
    try:
        cells[:_TRIED_FIRST].cast(pa.float64())  # Arrow goes on past a fault, and each one is slow.
        numbers = cells.cast(pa.float64()).buffers()[1]  # `to_numpy` would import pandas.
    except pa.ArrowInvalid:
        return None
    return np.frombuffer(numbers, np.float64, 2 * len(ends))[::2]


def format_rows(pieces: list[Array], delimiter: bytes) -> bytes:
    """A line for each row of the matrices, set side by side. Every number reads back exactly."""
    cells = [_spelled(piece, delimiter).view(np.uint8).reshape(len(piece), -1) for piece in pieces]
    text = np.concatenate(cells, axis=1)
    text[:, -1] = _NEWLINE
    return text.tobytes().translate(None, b"\0")


def _cell_ends(raw: Array, delimiter: bytes, width: int) -> Array | None:
    """Where each cell of each line ends. Between CR and LF lies one more, empty cell."""
    is_end = raw == _NEWLINE
    count, returns = np.count_nonzero(is_end), 0
    is_end |= raw == ord(delimiter)
    if raw[-2:].tobytes() == b"\r\n":
        returns = int(np.count_nonzero(is_return := raw == _RETURN))
        is_end |= is_return
    ends: Array = np.flatnonzero(is_end)
    if raw[-1] != _NEWLINE or returns not in (0, count) or len(ends) != count * width + returns:
        return None
    ends = ends.reshape(count, -1)
    last = ends[:, -1]
    return ends if (raw[last] == _NEWLINE).all() and (not returns or is_return[last - 1].all()) else None


def _small_integers(raw: Array, ends: Array, skipped: Array, skipped_text: bytes) -> Array | None:
    """Numbers of up to three digits, computed for every byte at once."""
    digits = np.empty(3 + len(raw), np.uint8)
    digits[:3] = 10
    np.subtract(raw, np.uint8(_ZERO), out=digits[3:])
    is_digit = digits < 10
    if len(raw) - np.count_nonzero(is_digit) != len(ends) + len(skipped_text.translate(None, b"0123456789")):
        return None
    steps = np.full(len(ends), ends[0] + 1, np.int32)
    np.subtract(ends[1:], ends[:-1], out=steps[1:], casting="unsafe")
    steps[skipped] = 2
    if steps.min() < 2 or steps.max() > 4:
        return None
    digits *= is_digit
    values = (digits[:-3] * is_digit[1:-2] * np.uint8(10) + digits[1:-2]).astype(np.uint16)
    values *= 10
    values += digits[2:-1]
    return values.take(ends, mode="clip")


def _coded(values: Array) -> tuple[Any, Array]:
    """The distinct values as an Arrow array, and each one's place among them. Hashing beats `np.unique`."""
    import pyarrow as pa

    buffers = [None, pa.py_buffer(values.data)]  # `pa.array` would import pandas.
    coded = pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), values.size, buffers).dictionary_encode()
    return coded.dictionary, np.from_dlpack(coded.indices)


def _spelled(values: Array, delimiter: bytes) -> Array:
    """Each value as text of one length: its digits, zero bytes, then the delimiter."""
    if values.dtype == np.uint8:
        return _digits(np.arange(256), delimiter).take(values)
    if values.dtype.kind in "iu" and values.min() >= 0:
        return _digits(values, delimiter)
    import pyarrow.compute as pc

    # The short spelling of a float32 would be read back as another float64.
    distinct, codes = _coded(
        np.ascontiguousarray(values, np.float64 if values.dtype.kind == "f" else np.int64)
    )
    texts = distinct.cast("string")
    width = pc.max(pc.binary_length(texts)).as_py() + 1
    padded = pc.ascii_rpad(texts, width=width, padding="\0").buffers()[2]
    table = np.frombuffer(padded, np.uint8, len(texts) * width).copy()
    table[width - 1 :: width] = ord(delimiter)
    return table.view(f"V{width}").take(codes)


def _digits(values: Array, delimiter: bytes) -> Array:
    """`_spelled` for whole numbers from 0, which may all differ."""
    rest = values.astype(np.min_scalar_type(largest := values.max()))
    text = np.full((*values.shape, len(str(largest)) + 1), ord(delimiter), np.uint8)
    for place in range(2, text.shape[-1] + 1):
        higher = rest // 10
        text[..., -place] = (rest - higher * 10 + _ZERO) * (place == 2 or rest > 0)
        rest = higher
    return text.view(f"V{text.shape[-1]}")[..., 0]
