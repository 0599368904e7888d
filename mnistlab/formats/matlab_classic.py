"""The arrays in a MATLAB file of version 5 to 7, one variable at a time.

Inflating and plain matrices are handled here, which takes half of SciPy's time. It reads all other variables.
"""

import io
import math
import struct
import warnings
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from isal import isal_zlib

from mnistlab.errors import MnistlabError
from mnistlab.formats.file import File
from mnistlab.images import Array

_HEADER_BYTES = 128
_MATRIX, _COMPRESSED = 14, 15
_NUMBER_TYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8", 12: "i8", 13: "u8"}
_NUMERIC_CLASSES = range(6, 16)


def arrays_in(file: File) -> Iterator[tuple[str, Array]]:
    order = ">" if file.head[126:128] == b"MI" else "<"
    size = values = 0
    try:
        variables = list(_elements(file.content().data, order, _HEADER_BYTES))
    except EOFError as error:
        sizes = f"it needs at least {error.args[0]:,} bytes, but has {len(file.content()):,}"
        raise file.error(f"is cut short: {sizes}. Download or copy it again.") from None
    try:
        for kind, content in variables:
            if kind == _COMPRESSED:
                kind, length = struct.unpack(
                    f"{order}II", isal_zlib.decompressobj().decompress(content[:1024], 8)
                )
                file.check_expansion(size := size + length)
                inflater = isal_zlib.decompressobj()
                content = memoryview(inflater.decompress(content, length + 16))[8:]
                if not inflater.eof or len(content) < length:
                    raise ValueError("a variable does not have its stated length")
            if kind != _MATRIX:
                raise ValueError("it holds something that is no variable")
            _, (_, sides) = islice(_elements(content, order), 2)
            shape = np.frombuffer(sides, f"{order}u4").tolist()
            file.check_expansion(
                values := values + math.prod(shape)
            )  # A sparse matrix is small until filled.
            yield from _variable(file, content, order, shape)
    except MnistlabError:
        raise
    except Exception as error:  # SciPy's reader raises whatever a damaged file happens to cause.
        raise file.error(f"is damaged ({error}). Download or copy it again.") from None


def _elements(content: memoryview, order: str, position: int = 0) -> Iterator[tuple[int, memoryview]]:
    """The type and the bytes of each data element. EOFError gives the length that a cut one needs."""
    while position + 8 <= len(content):
        kind, length = struct.unpack_from(f"{order}II", content, position)
        start = position + 8
        if kind >> 16:  # Up to four bytes share the tag.
            kind, length, start = kind & 0xFFFF, kind >> 16, position + 4
        if start + length > len(content):
            raise EOFError(start + length)
        yield kind, content[start : start + length]
        position = start + length + (0 if kind == _COMPRESSED else -(start + length - position) % 8)


def _variable(file: File, content: memoryview, order: str, shape: list[int]) -> Iterator[tuple[str, Array]]:
    elements = _elements(content, order)
    (_, flags), _, (_, name) = islice(elements, 3)
    if struct.unpack_from(f"{order}I", flags)[0] & 0xFF in _NUMERIC_CLASSES:
        (kind, values), *imaginary = elements
        if name and not imaginary:  # The variable without a name is MATLAB's own.
            array = np.frombuffer(values, order + _NUMBER_TYPES[kind]).reshape(shape, order="F")
            yield from _flattened(str(name, "latin-1"), array)
        return
    from scipy.io import loadmat

    alone = b"".join([file.head[:_HEADER_BYTES], struct.pack(f"{order}II", _MATRIX, len(content)), content])
    with warnings.catch_warnings(action="ignore"):
        variables = loadmat(io.BytesIO(alone))
    for title, value in variables.items():
        if not title.startswith("__"):
            yield from _flattened(title, value)


def _flattened(name: str, value: Any) -> Iterator[tuple[str, Array]]:
    """The arrays in a matrix, a struct or a cell array."""
    value = value.toarray() if hasattr(value, "toarray") else np.asarray(value)
    if not value.size or not value.ndim:
        return
    if value.dtype.names:
        for field in value.dtype.names:
            yield from _flattened(f"{name}/{field}", value[field].item() if value.size == 1 else value[field])
    elif value.dtype.kind in "biufU":
        yield name, value
    elif value.dtype.kind == "O":
        cells = [np.squeeze(cell) for cell in value.flat]
        if len({cell.shape for cell in cells}) == 1 and all(cell.dtype.kind in "biufU" for cell in cells):
            yield name, np.stack(cells)
            if cells[0].ndim >= 2 and value.ndim == 2 and min(value.shape) > 1:
                # A grid of images has a row for each class.
                yield f"{name}_label", np.repeat(np.arange(value.shape[0]), value.shape[1])
