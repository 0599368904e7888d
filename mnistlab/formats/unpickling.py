"""An unpickler that builds only arrays and plain containers.

NumPy's own constructors are not handed out: with a crafted type and buffer they reach arbitrary memory.
Stand-ins collect what the file says, and arrays are then made from the bytes with a checked type.
"""

import pickle
import re
from typing import Any

import numpy as np

from mnistlab.errors import MnistlabError
from mnistlab.formats.file import File
from mnistlab.images import Array


class PickledArray:
    """Stands in for an ndarray. `values` is an array, or a list if it held Python objects."""

    values: Array | list[Any]

    def __init__(self, *ignored: object) -> None:
        self.values = []

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        shape, kind, is_fortran, content = state[-4:]
        is_objects = isinstance(content, list)
        self.values = (
            content if is_objects else _from_buffer(content, kind, shape, "F" if is_fortran else "C")
        )


class _Type:
    def __init__(self, code: str, *ignored: object) -> None:
        self.code, self.order = code, "="

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.order = state[1]


class _Record(dict[Any, Any]):
    """Stands in for an OrderedDict or scikit-learn's Bunch."""

    def __setstate__(self, state: object) -> None:
        """Both keep their content as items."""


def _from_buffer(content: Any, kind: _Type, shape: Any, order: Any, axes: Any = None) -> Array:
    code = f"{kind.order}{kind.code}"
    if not re.fullmatch(r"[<>|=][biufSU]\d+", code):
        raise ValueError(f"an array of type {kind.code} holds neither numbers nor text")
    values = np.frombuffer(content.encode("latin-1") if isinstance(content, str) else content, code)
    return values.reshape(shape).transpose(axes) if axes else values.reshape(shape, order=order)


def _scalar(kind: _Type, content: Any) -> object:
    return _from_buffer(content, kind, (), "C").item()


def _encoded(text: str = "", encoding: str = "") -> bytes:
    return text.encode("latin-1")


_STAND_INS = {
    "numpy.ndarray": PickledArray,
    "numpy.dtype": _Type,
    "numpy.core.multiarray._reconstruct": PickledArray,
    "numpy.core.multiarray.scalar": _scalar,
    "numpy.core.numeric._frombuffer": _from_buffer,
    "_codecs.encode": _encoded,
    "__builtin__.bytes": _encoded,
    "collections.OrderedDict": _Record,
    "sklearn.utils._bunch.Bunch": _Record,
}


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: File) -> None:
        super().__init__(file.open(), encoding="latin-1")  # Python 2 wrote an array's bytes as text.
        self._file = file

    def find_class(self, module: str, name: str) -> Any:
        if stand_in := _STAND_INS.get(f"{module.replace('._core', '.core')}.{name}"):
            return stand_in
        raise self._file.error(
            f"is a pickle that asks for {module}.{name}. Only arrays and plain containers are loaded, since "
            "anything else could run code. If you trust it, load it yourself and use mnistlab.from_arrays."
        )


def unpickled(file: File) -> object:
    try:
        return _Unpickler(file).load()
    except MnistlabError:
        raise
    except Exception as error:  # A damaged pickle can raise anything.
        is_cut = isinstance(error, EOFError) or "truncated" in str(error)
        fault = "is cut short" if is_cut else f"is damaged, or not a pickle of arrays ({error!r})"
        raise file.error(f"{fault}. Download or copy it again.") from None
