"""A Parquet file through Arrow: what kind each column is, and its values."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from mnistlab.errors import SourceError
from mnistlab.formats.file import File
from mnistlab.images import Array


def opened(file: File, metadata: Any = None) -> Any:
    """A ParquetFile, for one thread. `metadata` spares reading that again."""
    content = pa.BufferReader(pa.py_buffer(file.content().data))
    return pq.ParquetFile(content, metadata=metadata, pre_buffer=False, page_checksum_verification=True)


def values_of(column: Any) -> Array:
    if not is_number(column.type):
        return np.array(["" if value is None else str(value) for value in column.to_pylist()], str)
    if column.null_count or pa.types.is_boolean(column.type):
        return column.to_numpy(zero_copy_only=False).astype(np.float64)
    return np.from_dlpack(column)  # `to_numpy` would import pandas.


def is_number(kind: Any) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)


def is_scalar(kind: Any) -> bool:
    return not (pa.types.is_nested(kind) or is_list(kind) or is_encoded(kind))


def is_list(kind: Any) -> bool:
    return hasattr(getattr(kind, "storage_type", kind), "value_field")


def is_encoded(kind: Any) -> bool:
    if pa.types.is_struct(kind):
        return kind.get_field_index("bytes") >= 0 and is_encoded(kind.field("bytes").type)
    return pa.types.is_binary(kind) or pa.types.is_large_binary(kind) or pa.types.is_binary_view(kind)


def lacking(file: File, what: str) -> SourceError:
    return file.error(f"has rows with no {what}. Remove them or fill them in.")
