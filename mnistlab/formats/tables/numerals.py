"""Rows of numbers as text, both ways, a block at a time."""

import numpy as np

from mnistlab.images import Array

_ZERO, _NEWLINE = ord("0"), ord("\n")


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
    if not rows:
        return np.empty((0, width), np.uint8)
    text = b"\n".join([b"\n\n", *rows, b""])
    if b"." not in rows[0] and (small := _small_integers(text, delimiter, len(rows), width)) is not None:
        return small
    raw = np.frombuffer(text, np.uint8)[3:]  # NumPy, unlike the methods of bytes, lets other threads run.
    is_delimiter = raw == ord(delimiter)
    ends = np.cumsum([len(row) + 1 for row in rows])
    if (np.flatnonzero(is_delimiter).searchsorted(ends) != (width - 1) * np.arange(1, len(rows) + 1)).any():
        return None
    column = raw ^ (is_delimiter * np.uint8(ord(delimiter) ^ _NEWLINE))
    if delimiter != b"," and b"," in text:
        column[column == ord(",")] = ord(".")
    values = parse_column(column.data)
    return None if values is None else values.reshape(-1, width)


def parse_column(text: bytes | memoryview) -> Array | None:
    """One number a line, as float64, or None if a line holds anything else."""
    import pyarrow as pa
    from pyarrow import csv

    try:
        table = csv.read_csv(
            pa.BufferReader(text),
            csv.ReadOptions(use_threads=False, block_size=len(text) + 1, column_names=["value"]),
            csv.ParseOptions(quote_char=False, ignore_empty_lines=False),
            csv.ConvertOptions(column_types={"value": pa.float64()}, null_values=[]),
        )
    except pa.ArrowInvalid:
        return None
    return np.from_dlpack(table["value"].combine_chunks())  # `to_numpy` would import pandas.


def format_rows(pieces: list[Array], delimiter: bytes) -> bytes:
    """A line for each row of the matrices, set side by side. Every number reads back exactly."""
    cells = [_spelled(piece, delimiter).view(np.uint8).reshape(len(piece), -1) for piece in pieces]
    text = np.concatenate(cells, axis=1)
    text[:, -1] = _NEWLINE
    return text.tobytes().translate(None, b"\0")


def _small_integers(text: bytes, delimiter: bytes, count: int, width: int) -> Array | None:
    """Numbers of up to three digits, computed for every byte at once. `text` begins with three newlines."""
    raw = np.frombuffer(text, np.uint8)
    digits = raw - np.uint8(_ZERO)
    is_digit = digits < 10
    ends = np.flatnonzero(~is_digit[3:])
    if len(ends) != count * width or np.count_nonzero(raw == ord(delimiter)) != count * (width - 1):
        return None
    two = is_digit[1:] & is_digit[:-1]
    has_gap, has_four = not (is_digit[3:] | is_digit[2:-1]).all(), (two[2:] & two[:-2]).any()
    if has_gap or has_four or (raw[3:][ends[width - 1 :: width]] != _NEWLINE).any():
        return None
    digits *= is_digit
    values = (digits[:-3] * is_digit[1:-2] * np.uint8(10) + digits[1:-2]).astype(np.uint16)
    values *= 10
    values += digits[2:-1]
    return values.take(ends).reshape(count, width)


def _spelled(values: Array, delimiter: bytes) -> Array:
    """Each value as text of one length: its digits, zero bytes, then the delimiter."""
    if values.dtype == np.uint8:
        distinct, codes = np.arange(256), values
    else:
        distinct = np.unique(values)
        codes = distinct.searchsorted(values)
    # The short spelling of a float32 would be read back as another float64.
    texts = [repr(value).removesuffix(".0").encode() for value in distinct.tolist()]
    longest = max(map(len, texts))
    return np.array([text.ljust(longest, b"\0") + delimiter for text in texts]).take(codes)
